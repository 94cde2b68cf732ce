"""What a bad file raises, and the limits past which a file is refused."""

from __future__ import annotations

import contextlib
import pickle
import reprlib
from collections.abc import Iterator
from traceback import clear_frames

MOST_NESTING = 100
FOREIGN_ADVICE = "convert another library's array with rushlight.from_dlpack"


class FileError(RuntimeError, ValueError):
    """A file cannot be read. PyTorch raises the first of these classes, and NumPy the second."""


class PickleError(FileError, pickle.UnpicklingError):
    """A file's pickle is damaged, or asks for something that is not allowed."""


class EndOfFile(FileError, EOFError):
    """There is no object left to read."""


@contextlib.contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the name of a file, or of a part of one, in front of the errors about it."""
    try:
        yield
    except FileError as error:
        error.args = (f"{name}: {error}",)
        raise
    except MemoryError as error:
        clear_frames(error.__traceback__)  # They hold what filled the memory.
        raise MemoryError(f"{name}: {str(error) or 'it does not fit in memory'}") from None


def brief(thing: object) -> str:
    """Show a value from a file, which may be vast."""
    if isinstance(thing, str):
        return repr(thing if len(thing) <= 200 else f"{thing[:200]}...")
    if isinstance(thing, int) and thing.bit_length() > 256:
        return f"a number of {thing.bit_length()} bits"
    if thing is None or isinstance(thing, int | float | bytes):
        return reprlib.repr(thing)
    return f"a {type(thing).__name__}"


def class_of(thing: object) -> str:
    """Name a thing's class, with its module if another library could have one of that name."""
    kind = type(thing)
    is_known = kind.__module__.partition(".")[0] in ("builtins", "rushlight")
    return kind.__qualname__ if is_known else f"{kind.__module__}.{kind.__qualname__}"


def check_nesting(depth: int) -> None:
    if depth > MOST_NESTING:
        raise FileError(f"containers are nested deeper than the limit of {MOST_NESTING}")

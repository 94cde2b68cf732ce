"""The classes and functions that a program vouches for."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

_added: list[Any] = []
_in_blocks: dict[object, list[Any]] = {}


def _named(entry: Any) -> tuple[str, Any]:
    if isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[1], str):
        return entry[1], entry[0]
    if not (hasattr(entry, "__qualname__") and hasattr(entry, "__module__")):
        raise TypeError(
            f"a safe global is a class, a function, or a pair of one and its name, not {entry!r}"
        )
    return f"{entry.__module__}.{entry.__qualname__}", entry


def _checked(entries: Iterable[Any]) -> list[Any]:
    return [entry for entry in entries if _named(entry)]


def listed() -> dict[str, Any]:
    return dict(map(_named, get_safe_globals()))


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `load` rebuild instances of these classes, and hold these classes and functions.

    An entry may also be a pair of one and the dotted name that files know it by.

    >>> import datetime
    >>> rushlight.serialization.add_safe_globals([datetime.date])
    >>> rushlight.serialization.get_safe_globals()
    [<class 'datetime.date'>]
    >>> rushlight.serialization.clear_safe_globals()
    """
    _added[:] = dict.fromkeys([*_added, *_checked(safe_globals)])


def get_safe_globals() -> list[Any]:
    """Return what `add_safe_globals` and the open `safe_globals` blocks have listed.

    >>> with rushlight.serialization.safe_globals([ValueError]):
    ...     rushlight.serialization.get_safe_globals()
    [<class 'ValueError'>]
    """
    lists = [_added, *_in_blocks.copy().values()]
    return list(dict.fromkeys(entry for entries in lists for entry in entries))


def clear_safe_globals() -> None:
    """Forget all that has been listed.

    >>> rushlight.serialization.clear_safe_globals()
    >>> rushlight.serialization.get_safe_globals()
    []
    """
    _added.clear()
    _in_blocks.clear()


@contextlib.contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """Do `add_safe_globals` for the length of a block.

    >>> import datetime, io
    >>> rushlight.save(datetime.date(2024, 2, 29), file := io.BytesIO())
    >>> with rushlight.serialization.safe_globals([datetime.date]):
    ...     rushlight.load(io.BytesIO(file.getvalue()))
    datetime.date(2024, 2, 29)
    """
    _in_blocks[block := object()] = _checked(safe_globals)
    try:
        yield
    finally:
        _in_blocks.pop(block, None)

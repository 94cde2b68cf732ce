"""The bytes of a file that is being read, and tensors made of parts of them."""

from __future__ import annotations

import contextlib
import enum
import io
import math
import os
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._core import dtypes
from .._core.dtypes import Array, DType
from .._prims import Tensor, adopt
from . import filling, memory
from .errors import EndOfFile, FileError, naming
from .mapping import FileMapping, map_file
from .media import InMemory, Medium, is_on_disk, medium_for

# A smaller file is read in about a millisecond, and is then safe from whatever happens to it.
SMALLEST_MAPPED = 4 << 20
_PIECE = 256 << 10


class Access(enum.Enum):
    READ = enum.auto()
    MAP = enum.auto()
    # These map too. A tensor whose bytes cannot be used as they lie is left hollow.
    LIST = enum.auto()
    CONVERT = enum.auto()


class Source:
    """No two tensors may be made of the same bytes."""

    def __init__(self, name: str, medium: Medium, access: Access = Access.READ) -> None:
        self.name, self.access, self._medium = name, access, medium
        self.path: str | None = None
        self.mapping: FileMapping | None = None
        self.shards: list[Source] = []
        self.is_stream = False  # Whether the caller opened it, and may load more from it.
        self.used = 0  # Each format says where its object ends.
        self._ahead: dict[filling.Span, tuple[Array, int]] = {}

    @property
    def known_size(self) -> int | None:
        """The size, unless finding it would mean waiting for the end of a pipe."""
        return self._medium.size if self._medium.is_sized else None

    def size_up_to(self, most: float = math.inf) -> int:
        self._medium.reach(most)
        return int(min(self._medium.size, most))

    def check_holds(self, start: int, nbytes: int, what: str) -> None:
        stop = start + nbytes
        if start < 0 or (stop > self._medium.size and self.size_up_to(stop) < stop):
            raise FileError(
                f"the file is truncated or damaged: {what} needs {nbytes:,} bytes from byte "
                f"{start:,}, but the file has only {self._medium.size:,}"
            )

    def read(self, start: int, nbytes: int, what: str) -> bytearray:
        self.check_holds(start, nbytes, what)
        filling.fill(self._medium, start, memoryview(data := bytearray(nbytes)))
        return data

    def read_on(self, start: int, least: int, what: str) -> bytearray:
        """Return so many bytes, and some more if they are at hand."""
        self.check_holds(start, least, what)
        return self.read(start, max(least, min(self._medium.size - start, _PIECE)), what)

    def read_ahead(self, spans: Sequence[filling.Span], is_summed: bool = False) -> None:
        """Read the data of many tensors, which goes faster than reading each in its turn."""
        if self.mapping is None:
            found = filling.read_spans(self._medium, spans, is_summed)
            self._ahead = dict(zip(spans, found, strict=True))

    def checksum(self, start: int, nbytes: int) -> int | None:
        """Return a span's CRC-32, unless a mapping is meant to spare us reading it."""
        if (start, nbytes) in self._ahead:
            return self._ahead[start, nbytes][1]
        if self.mapping is not None and self.access is not Access.CONVERT:
            return None
        checksum = 0
        for at in range(start, start + nbytes, _PIECE):
            piece = self.read(at, min(_PIECE, start + nbytes - at), "a tensor")
            checksum = zlib.crc32(piece, checksum)
            if self.mapping is not None:
                self.mapping.release(at, len(piece))
        return checksum

    def elements(self, start: int, nbytes: int, dtype: DType, order: str = "little") -> Tensor:
        """Return the bytes of elements of a type, in this machine's byte order."""
        self.check_holds(start, nbytes, "a tensor")
        if self.mapping is not None and nbytes and not _is_swapped(dtype, order):
            if dtype is not dtypes.bool_:
                return self.mapping.tensor(start, nbytes)
            if self.access is Access.MAP and self.mapping.array(start, nbytes).max() <= 1:
                return self.mapping.tensor(start, nbytes)

        def fetch() -> Array:
            found = self._ahead.pop((start, nbytes), None)
            return (found or filling.read_spans(self._medium, [(start, nbytes)], False)[0])[0]

        return self.made(nbytes, fetch, dtype, order)

    def made(self, nbytes: int, fetch: Callable[[], Array], dtype: DType, order: str) -> Tensor:
        """Do `elements` for new memory that a function fills from the file."""
        if self.mapping is not None and self.access is not Access.MAP:
            return memory.hollow(nbytes, lambda: _native(fetch(), dtype, order))
        return adopt(_native(fetch(), dtype, order))

    def release(self) -> None:
        """Take the file out of resident memory. Its tensors must not have been written to."""
        for source in (self, *self.shards):
            if source.mapping is not None:
                source.mapping.release()

    def close(self) -> None:
        self._ahead.clear()
        self._medium.close(self.used)


def _is_swapped(dtype: DType, order: str) -> bool:
    return order != sys.byteorder and dtype.itemsize > 1


def _native(raw: Array, dtype: DType, order: str) -> Array:
    if dtype is dtypes.bool_:  # Kernels count on 0 and 1.
        np.minimum(raw, 1, out=raw)
    elif _is_swapped(dtype, order):
        raw.view(f"u{dtype.to_real().itemsize}").byteswap(inplace=True)
    return raw


@contextlib.contextmanager
def opened(file: Any, access: Access = Access.READ) -> Iterator[Source]:
    """Read from a path or an open file, and name it in the errors."""
    with contextlib.ExitStack() as stack:
        if isinstance(file, str):
            source = _from_own_file(stack.enter_context(open(file, "rb")), file, access)
        else:
            source = _from_stream(file)
        stack.callback(source.close)
        with naming(source.name):
            if not source.size_up_to(1):
                raise EndOfFile(_why_nothing(file))
            yield source


def _from_own_file(file: Any, path: str, access: Access) -> Source:
    mapping = None
    if access is not Access.READ and is_on_disk(file):
        is_small = access is Access.MAP and os.fstat(file.fileno()).st_size < SMALLEST_MAPPED
        mapping = None if is_small else map_file(file.fileno(), path)
    source = Source(path, medium_for(file) if mapping is None else InMemory(mapping), access)
    source.path, source.mapping = path, mapping
    return source


def _from_stream(file: Any) -> Source:
    if isinstance(file, io.TextIOBase):
        raise TypeError("load: the file is open as text; open it with mode 'rb'")
    source = Source(path_of(file) or f"<{type(file).__name__}>", medium_for(file))
    source.path, source.is_stream = path_of(file), True
    return source


def _why_nothing(file: Any) -> str:
    with contextlib.suppress(AttributeError, OSError):  # A path or a pipe has no position.
        if position := file.tell():
            return f"the file is at its end, byte {position:,}; seek(0) to read it again"
    return "the file is empty"


def path_of(file: Any) -> str | None:
    name = getattr(file, "name", None)
    return os.fsdecode(name) if isinstance(name, str | bytes | os.PathLike) else None

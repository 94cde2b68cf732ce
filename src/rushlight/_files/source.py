"""The bytes of a file that is being read, and tensors over parts of them."""

from __future__ import annotations

import io
import os
import stat
import sys
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from .._core import dtypes
from .._core.dtypes import Array, DType
from .._core.native import address_of
from .._prims import Tensor
from .errors import FileError
from .mapping import FileMapping, fetched_bytes

# A smaller file is read in about a millisecond, and is then safe from whatever happens to it.
SMALLEST_MAPPED = 4 << 20
_PIECE = 1 << 20


class Source:
    """A file's bytes, in private memory. No two tensors may be made over the same ones."""

    def __init__(self, name: str, memory: Array, mapping: FileMapping | None = None) -> None:
        self.name, self.memory, self.mapping = name, memory, mapping
        self.size = memory.size
        self.path: str | None = None
        self.may_map = True
        self.shards: list[Source] = []
        # What must be decompressed before it is known to be whole.
        self.unchecked: list[Tensor] = []

    def check_holds(self, start: int, nbytes: int, what: str) -> None:
        if start < 0 or start + nbytes > self.size:
            raise FileError(
                f"the file is truncated or damaged: {what} needs {nbytes:,} bytes from byte "
                f"{start:,}, but the file has only {self.size:,}"
            )

    def read(self, start: int, nbytes: int, what: str) -> bytes:
        self.check_holds(start, nbytes, what)
        return self.memory[start : start + nbytes].tobytes()

    def stream(self, start: int = 0, stop: int | None = None) -> IO[bytes]:
        return _Stream(self.memory[start:stop])  # type: ignore[return-value]

    def elements(self, start: int, nbytes: int, dtype: DType, order: str = "little") -> Tensor:
        """Return bytes that hold elements of a type, copied on first use if they must change."""
        self.check_holds(start, nbytes, "a tensor")
        raw, mapping = self.memory[start : start + nbytes], self.mapping

        def fetch() -> Array:
            memory = make_native(raw, dtype, order)
            if mapping is not None and memory is not raw:
                mapping.release(start, start + nbytes)
            return memory

        return self.derived(nbytes, fetch)

    def derived(self, nbytes: int, fetch: Callable[[], Array]) -> Tensor:
        """Return bytes that `fetch` will make from the file's."""
        flat = fetched_bytes(nbytes, fetch)
        if self.mapping is not None:
            self.mapping.values.add(flat._storage.value)
        return flat

    def release(self) -> None:
        """Take the file out of resident memory. Its tensors must not have been written to."""
        for source in (self, *self.shards):
            if source.mapping is not None:
                source.mapping.release()


class _Stream:
    """Reads memory as a file. `BytesIO` would copy it, and a buffered reader trusts a length."""

    def __init__(self, memory: Array) -> None:
        self._memory, self._position = memory.data, 0

    def read(self, size: int = -1) -> bytes:
        start = self._position
        found = self._memory[start : None if size < 0 else start + size].tobytes()
        self._position += len(found)
        return found

    def readline(self) -> bytes:
        line = io.BytesIO(self._memory[self._position : self._position + 1024]).readline()
        self._position += len(line)
        return line

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, len(self._memory))[whence]
        if position < 0:
            raise OSError("an offset points before the start of the file")
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True


def make_native(raw: Array, dtype: DType, order: str) -> Array:
    """Return the bytes, or a copy of them that is aligned and in this machine's byte order."""
    width = dtype.to_real().itemsize
    if dtype is dtypes.bool_ and raw.max(initial=0) > 1:  # Kernels count on 0 and 1.
        return np.minimum(raw, 1)
    if width > 1 and order != sys.byteorder:
        swapped = np.empty_like(raw)
        np.copyto(swapped.view(f"u{width}"), raw.view(np.dtype(f"u{width}").newbyteorder()))
        return swapped
    return raw.copy() if address_of(raw) % dtype.itemsize else raw


def from_path(path: str, may_map: bool = True) -> Source:
    with open(path, "rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size:
            source = _from_regular_file(file, path, status.st_size, may_map)
        else:
            source = from_file_object(file)
    source.path, source.may_map = path, may_map
    return source


def _from_regular_file(file: io.FileIO, path: str, size: int, may_map: bool) -> Source:
    if may_map and size >= SMALLEST_MAPPED:
        try:
            mapping = FileMapping(file.fileno(), path)
            return Source(path, np.asarray(mapping), mapping)
        except OSError:
            pass  # Some file systems cannot map.
    return Source(path, np.fromfile(file, np.uint8, size))


def from_file_object(file: Any) -> Source:
    """Read what is left of an open file."""
    if isinstance(file, io.TextIOBase):
        raise TypeError("load: the file is open as text; open it with mode 'rb'")
    contents = bytearray()
    while piece := file.read(_PIECE):
        contents += piece
    path = path_of(file)
    source = Source(path or f"<{type(file).__name__}>", np.frombuffer(contents, np.uint8))
    if not contents and (position := _position_in(file)):
        raise FileError(f"{source.name}: the file is at its end, byte {position:,}; seek(0) first")
    source.path = path
    return source


def _position_in(file: Any) -> int:
    try:
        return int(file.tell())
    except (AttributeError, OSError):  # A pipe has none.
        return 0


def path_of(file: Any) -> str | None:
    name = getattr(file, "name", None)
    return os.fsdecode(name) if isinstance(name, str | bytes | os.PathLike) else None

"""Reads any part of a file, whatever kind of object the file is.

Places count from where the file stood when `load` was called.
"""

from __future__ import annotations

import contextlib
import io
import os
import stat
import tempfile
import weakref
from typing import Any

import numpy as np

_PIECE = 1 << 20
_MOST_SPOOLED_IN_MEMORY = 8 << 20
# Their files say that they can seek, but to go back they start again from the beginning.
_DECOMPRESSORS = ("gzip", "bz2", "lzma", "compression")


class Medium:
    is_thread_safe = False
    is_sized = True  # Whether `size` is final.
    size: int  # How many bytes are at hand.

    def read_into(self, start: int, target: memoryview) -> int:
        """Fill some of `target`, and return how much."""
        raise NotImplementedError

    def reach(self, stop: float) -> None:
        """Have this many bytes at hand, if the file has them."""

    def close(self, used: int) -> None:
        """Leave the file just after the bytes that were used."""


class InMemory(Medium):
    is_thread_safe = True

    def __init__(self, contents: Any) -> None:
        self._contents = np.frombuffer(contents, np.uint8)
        self.size = self._contents.size

    def read_into(self, start: int, target: memoryview) -> int:
        part = self._contents[start : start + len(target)]
        np.frombuffer(target, np.uint8, part.size)[:] = part  # NumPy lets other threads run.
        return part.size


class _Seekable(Medium):
    def __init__(self, file: Any) -> None:
        self._file, self._origin = file, file.tell()
        file.seek(0, os.SEEK_END)
        self.size = max(file.tell() - self._origin, 0)

    def read_into(self, start: int, target: memoryview) -> int:
        self._file.seek(self._origin + start)
        data = self._file.read(len(target))
        target[: len(data)] = data
        return len(data)

    def close(self, used: int) -> None:
        self._file.seek(self._origin + used)


class _OnDisk(_Seekable):
    is_thread_safe = True

    def __init__(self, file: Any) -> None:
        file.flush()
        super().__init__(file)
        self._descriptor = file.fileno()

    def read_into(self, start: int, target: memoryview) -> int:
        return os.preadv(self._descriptor, [target], self._origin + start)


class _Buffered(_Seekable):
    is_thread_safe = True

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._contents = InMemory(file.getvalue())  # Unlike `getbuffer`, that never copies.

    def read_into(self, start: int, target: memoryview) -> int:
        return self._contents.read_into(self._origin + start, target)


# What was read past an object's end from a file that can neither peek nor seek, for the next load.
_left_over: weakref.WeakKeyDictionary[Any, bytes] = weakref.WeakKeyDictionary()


class _Spool(Medium):
    """Keeps what a pipe or a decompressor gives, and never waits for more than is asked for."""

    is_sized = False

    def __init__(self, file: Any) -> None:
        self._file, self.size = file, 0
        self._spool = tempfile.SpooledTemporaryFile(_MOST_SPOOLED_IN_MEMORY)  # noqa: SIM115
        self._peeked = 0  # So many of the last bytes at hand are still in the file too.
        with contextlib.suppress(TypeError):  # Not every object can be a weak key.
            self._keep(_left_over.pop(file, b""))

    def _keep(self, data: bytes) -> None:
        self._spool.seek(self.size)
        self.size += self._spool.write(data)

    def reach(self, stop: float) -> None:
        while self.size < stop and not self.is_sized:
            self._skip(self._peeked)
            if hasattr(self._file, "peek") and stop - self.size < io.DEFAULT_BUFFER_SIZE:
                data = self._file.peek(io.DEFAULT_BUFFER_SIZE)
                self._peeked = len(data)
            elif hasattr(self._file, "peek"):
                data = self._file.read(min(stop - self.size, _PIECE))
            else:
                data = getattr(self._file, "read1", self._file.read)(_PIECE)
            self._keep(data or b"")
            self.is_sized = not data

    def _skip(self, nbytes: int) -> None:
        if nbytes > 0:
            self._file.read(nbytes)
        self._peeked = 0

    def read_into(self, start: int, target: memoryview) -> int:
        self._spool.seek(start)
        return self._spool.readinto(target)

    def close(self, used: int) -> None:
        with self._spool:
            self._spool.seek(used)
            if hasattr(self._file, "peek"):
                self._skip(self._peeked - (self.size - used))
            elif used and (rest := self._spool.read()):
                with contextlib.suppress(TypeError):
                    _left_over[self._file] = rest


def is_on_disk(file: Any) -> bool:
    """Say whether a file is a plain one, whose descriptor gives just what `read` does."""
    raw = file.raw if type(file) in (io.BufferedReader, io.BufferedRandom) else file
    if type(raw) is not io.FileIO or not raw.readable():
        return False
    status = os.fstat(raw.fileno())
    return stat.S_ISREG(status.st_mode) and status.st_size > 0


def medium_for(file: Any) -> Medium:
    if type(file) is io.BytesIO:
        return _Buffered(file)
    if is_on_disk(file) and hasattr(os, "preadv"):
        return _OnDisk(file)
    if type(file).__module__.partition(".")[0] not in _DECOMPRESSORS:
        with contextlib.suppress(AttributeError, OSError):
            file.seek(file.tell())
            return _Seekable(file)
    return _Spool(file)

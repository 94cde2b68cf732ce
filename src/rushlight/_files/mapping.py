"""Private mappings of files, and the values whose memory comes from them."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.dtypes import Array, uint8
from .._core.spec import spec_of
from .._lazy.base import Value, holding
from .._lazy.state import lock
from .._prims import Tensor
from .errors import FileError

# Python's own `mmap` keeps a descriptor open for each mapping, and a process has only so many.
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
# Without it, Linux refuses a writable mapping of a file that is larger than memory.
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0


class FetchedValue(Value):
    """A ready value that gets its memory when it is first used."""

    is_reusable = False
    fetch: Callable[[], Array]

    def __getattr__(self, name: str) -> Any:
        if name != "memory":
            raise AttributeError(name)
        self.memory = self.fetch()
        return self.memory

    def forget(self) -> None:
        """Drop the memory, and whatever was written to it. The next use fetches it again."""
        vars(self).pop("memory", None)
        self.address = 0


def fetched_bytes(nbytes: int, fetch: Callable[[], Array]) -> Tensor:
    value = FetchedValue()
    value.nbytes, value.fetch = nbytes, fetch
    return holding(value, spec_of(uint8, (nbytes,)))


def fetch_now(tensor: Tensor) -> Array:
    with lock:
        return tensor._storage.value.memory


class FileMapping:
    """A copy-on-write mapping of a whole file, which lasts as long as any array over it."""

    def __init__(self, descriptor: int, name: str) -> None:
        self.name, self.status = name, os.fstat(descriptor)
        self.values: weakref.WeakSet[Value] = weakref.WeakSet()
        size, access = self.status.st_size, mmap.PROT_READ | mmap.PROT_WRITE
        self.address = _libc.mmap(None, size, access, mmap.MAP_PRIVATE | _NO_RESERVE, descriptor, 0)
        if self.address == -1:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), name)
        # Other threads, and exit handlers, may still read tensors while Python shuts down.
        weakref.finalize(self, _libc.munmap, self.address, size).atexit = False
        self.__array_interface__ = {
            "data": (self.address, False),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }
        with lock:
            _mappings.add(self)

    def release(self, start: int = 0, stop: int | None = None) -> None:
        """Take the whole pages in a range out of resident memory. Writes to them are undone."""
        first = start + -start % mmap.PAGESIZE
        last = (self.status.st_size if stop is None else stop) // mmap.PAGESIZE * mmap.PAGESIZE
        if first < last:
            _libc.madvise(self.address + first, last - first, mmap.MADV_DONTNEED)

    def let_go(self, has_lost_data: bool) -> None:
        """Give the values memory of their own or, if it is too late, make using them an error."""
        message = (
            f"{self.name}: the file was truncated while this tensor was mapped from it; save to "
            "the path rather than to an open file, or load with mmap=False"
        )

        def refuse() -> Array:
            raise FileError(message)

        for value in list(self.values):
            assert isinstance(value, FetchedValue)
            has_own_memory = "memory" in vars(value) and value.memory.flags.owndata
            if has_own_memory or value.is_shared:
                continue
            if has_lost_data:
                value.forget()
            else:
                value.memory = np.array(value.memory)
            value.fetch, value.address = refuse, 0
        self.values.clear()


_mappings: weakref.WeakSet[FileMapping] = weakref.WeakSet()


def detach_from(descriptor: int) -> None:
    """See that no tensor reads from a file that is about to be written in place."""
    status = os.fstat(descriptor)
    with lock:
        for mapping in list(_mappings):
            if os.path.samestat(mapping.status, status):
                mapping.let_go(has_lost_data=status.st_size < mapping.status.st_size)

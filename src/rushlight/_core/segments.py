"""Runs of memory that several processes can map.

A segment has no name in any folder, so the system frees it when its last user is gone, however that
happens, and the size of /dev/shm does not matter.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import mmap
import os
import sys
import threading
import weakref
from collections.abc import Callable
from functools import cache
from typing import Any

from .resources import memory_ceiling

_SMALLEST_CHECKED = 64 << 20  # Reading the system's limits costs little beside filling this.
_MAP_FIXED = 0x10  # On Linux, macOS and the BSDs.
_MAP_FAILED = ctypes.c_void_p(-1).value
_remapping: Any = threading.RLock()

OUT_OF_FILES = (
    "this process may open no more files, and each run of memory that it shares with another takes "
    "one; raise `ulimit -n`, or clone() the tensors that it receives and keeps"
)


class Segment:
    """A mapped segment. Every process knows it by the same `key`.

    It takes over `descriptor`, which is how the memory reaches another process. Windows goes by the
    key alone.
    """

    address: int

    def __init__(self, key: str, nbytes: int, descriptor: int = -1) -> None:
        self.key, self.nbytes, self.descriptor = key, nbytes, descriptor
        self.is_private = False
        if sys.platform == "win32":
            self._view = ctypes.c_char.from_buffer(mmap.mmap(-1, nbytes, tagname=key))
            self.address = ctypes.addressof(self._view)
        else:
            self._close = _when_gone(self, os.close, descriptor)
            _allow_more_files(descriptor)
            self.address = _map(None, nbytes, mmap.MAP_SHARED, descriptor)
            _when_gone(self, _libc().munmap, self.address, nbytes)

    def make_private(self) -> None:
        """Close the descriptor, and keep later writes to this process, a fork's children included.

        Nothing is copied until it is written, so no other process may write to the segment again.
        """
        with _remapping:
            if sys.platform != "win32" and not self.is_private:
                _map(self.address, self.nbytes, mmap.MAP_PRIVATE | _MAP_FIXED, self.descriptor)
                self._close()
            self.is_private = True


def new_segment(nbytes: int) -> Segment:
    """Return a segment whose pages are all reserved, so that touching one cannot give SIGBUS."""
    key, nbytes = f"rushlight-{os.urandom(16).hex()}", max(nbytes, 1)
    if nbytes >= _SMALLEST_CHECKED and nbytes > (ceiling := memory_ceiling()):
        raise MemoryError(f"cannot share {nbytes:,} bytes, with a limit of {ceiling:,}")
    try:
        return Segment(key, nbytes, -1 if sys.platform == "win32" else _reserve(nbytes))
    except OSError as error:
        if error.errno is None:  # A signal's handler raised it, as a `TimeoutError`.
            raise
        cause = OUT_OF_FILES if error.errno == errno.EMFILE else error.strerror
        raise RuntimeError(f"cannot allocate {nbytes:,} bytes of shared memory: {cause}") from None


def _reserve(nbytes: int) -> int:
    """Return the descriptor of a nameless file of zeros."""
    if hasattr(os, "memfd_create"):
        with open(os.memfd_create("rushlight"), "wb", buffering=0) as memory:
            os.posix_fallocate(memory.fileno(), 0, nbytes)
            return os.dup(memory.fileno())
    import tempfile

    with tempfile.TemporaryFile() as file:
        for start in range(0, nbytes, 1 << 20):
            file.write(bytes(min(1 << 20, nbytes - start)))
        file.flush()
        return os.dup(file.fileno())


def _allow_more_files(descriptor: int) -> None:
    """Keep half of the soft limit free, as far as the hard one allows. It often starts at 1,024."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft <= 2 * descriptor:
        wanted = 2 * soft if hard == resource.RLIM_INFINITY else min(2 * soft, hard)
        with contextlib.suppress(ValueError):  # macOS has a lower limit than the one it reports.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _when_gone(segment: Segment, *call: Any) -> Callable[[], object]:
    finalizer = weakref.finalize(segment, *call)
    finalizer.atexit = False  # Tensors are still in use while exit handlers run.
    return finalizer


@cache
def _libc() -> ctypes.CDLL:
    """Python's own `mmap` cannot choose the address, and holds a second descriptor."""
    library, pointer, size = ctypes.CDLL(None, use_errno=True), ctypes.c_void_p, ctypes.c_size_t
    library.mmap.restype = pointer
    library.mmap.argtypes = [pointer, size, *[ctypes.c_int] * 3, ctypes.c_long]
    library.munmap.argtypes = [pointer, size]
    return library


def _map(address: int | None, nbytes: int, flags: int, descriptor: int) -> int:
    access = mmap.PROT_READ | mmap.PROT_WRITE
    found: int = _libc().mmap(address, nbytes, access, flags, descriptor, 0)
    if found == _MAP_FAILED:
        cause = os.strerror(ctypes.get_errno())
        raise MemoryError(f"cannot map {nbytes:,} bytes of shared memory: {cause}")
    return found


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_remapping._at_fork_reinit)

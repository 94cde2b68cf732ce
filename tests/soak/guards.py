"""Puts every buffer beside a page that cannot be touched, so that a stray access ends the process.

A buffer seldom fills its pages, so each program chooses whether buffers touch the guard before them
or the one after. Memory is poisoned while it is free, which shows a read of bytes never written.
"""

import contextlib
import ctypes
import math
import mmap
import sys
import weakref
from collections import defaultdict
from unittest import mock

import numpy as np

from rushlight._backends.cpu import memory
from rushlight._core.native import address_of

POISON = 0x7B  # Huge in every float type.
_PROT_NONE, _PAGE_NOACCESS = 0, 1
_PRIVATE = {} if sys.platform == "win32" else {"flags": mmap.MAP_PRIVATE}
_SYSTEM = (
    ctypes.WinDLL("kernel32") if sys.platform == "win32" else ctypes.CDLL(None, use_errno=True)
)


class Allocator:
    def __init__(self):
        self.at_end = True
        self._idle = defaultdict(list)  # By size, because system calls cost more than a program.
        self._loans = {}

    def _lend(self, shape, dtype, nbytes):
        size = max(1 << (nbytes - 1).bit_length(), mmap.PAGESIZE)
        try:
            pages, first = self._idle[size].pop()
        except IndexError:
            pages, first = _guarded_pages(size)
        start = mmap.PAGESIZE + (size - nbytes if self.at_end else 0)
        array = np.ndarray(shape, dtype, pages, start)
        loan = weakref.ref(array, self._take_back)
        self._loans[id(loan)] = loan, size, (pages, first), first + start, nbytes
        return array, first + start

    def allocate(self, nbytes):
        return self._lend(nbytes, np.uint8, nbytes)[0]

    def empty(self, shape, dtype=float, order="C"):
        if order == "F":
            return self.empty(shape[::-1], dtype).T
        dtype = np.dtype(dtype)
        count = math.prod(shape) if isinstance(shape, tuple | list) else shape
        return self._lend(shape, dtype, int(count) * dtype.itemsize)[0]

    def _take_back(self, loan):
        _, size, region, address, nbytes = self._loans.pop(id(loan))
        ctypes.memset(address, POISON, nbytes)
        self._idle[size].append(region)


def _protect(address):
    page = ctypes.c_void_p(address), ctypes.c_size_t(mmap.PAGESIZE)
    if sys.platform == "win32":
        if not _SYSTEM.VirtualProtect(*page, _PAGE_NOACCESS, ctypes.byref(ctypes.c_uint32())):
            raise ctypes.WinError()
    elif _SYSTEM.mprotect(*page, _PROT_NONE):
        raise OSError(ctypes.get_errno(), "cannot protect a guard page")


def _guarded_pages(size):
    pages = mmap.mmap(-1, size + 2 * mmap.PAGESIZE, **_PRIVATE)
    first = address_of(np.frombuffer(pages, np.uint8))
    ctypes.memset(first + mmap.PAGESIZE, POISON, size)
    for guard in (first, first + mmap.PAGESIZE + size):
        _protect(guard)
    return pages, first


allocator = Allocator()


class _GuardedNumPy:
    """NumPy as the package sees it. Small results, which kernels may read, come from `empty`."""

    empty = staticmethod(allocator.empty)

    def __getattr__(self, name):
        return vars(self).setdefault(name, getattr(np, name))


@contextlib.contextmanager
def guarded():
    """Guard the package's buffers for a while: inputs, results, temporaries and scratch."""
    usual = {"allocate": memory.allocate, "_SMALLEST_POOLED": memory.SMALLEST_POOLED, "np": np}
    replacements = {"allocate": allocator.allocate, "_SMALLEST_POOLED": 0, "np": _GuardedNumPy()}
    modules = [module for name, module in sys.modules.items() if name.startswith("rushlight._")]
    with contextlib.ExitStack() as stack:
        for module in modules:
            for name, replacement in replacements.items():
                if vars(module).get(name) is usual[name]:
                    stack.enter_context(mock.patch.object(module, name, replacement))
        yield

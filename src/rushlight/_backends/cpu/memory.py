"""Host memory. Large buffers are pooled, because faulting in fresh pages costs more than a kernel.

A buffer is a NumPy array, and returns to the pool when that array and all its views are gone.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import sys
import weakref
from typing import Any

import numpy as np

from ..._core import native
from ..._core.dtypes import Array
from ..._core.resources import memory_ceiling
from ..._core.settings import counters

SMALLEST_POOLED = 64 << 10
_SMALLEST_MAPPED = 1 << 20
_HUGE_PAGE = 2 << 20
_SMALLEST_CHECKED = 64 << 20  # Reading the system's limits costs little beside filling this.
MOST_IDLE_BYTES = 1 << 30

_BYTE = np.dtype(np.uint8)
_counters = counters


class _Chunk:
    """Raw memory, in which `size` bytes from `start` are aligned for vectors.

    One with none stands for memory that another library made, which is counted but never reused.
    """

    __slots__ = ("address", "raw", "size", "start", "used")

    def __init__(self, size: int, is_adopted: bool = False) -> None:
        self.size = self.used = size  # What a loan leaves over counts as idle.
        self.raw: Any = None
        if is_adopted:
            return
        alignment = _HUGE_PAGE if size >= _HUGE_PAGE else 64
        if size < _SMALLEST_MAPPED or not hasattr(mmap, "MAP_PRIVATE"):
            self.raw = bytearray(size + alignment)
        else:
            self.raw = mmap.mmap(-1, size + alignment, flags=mmap.MAP_PRIVATE)
        first = native.address_of(np.frombuffer(self.raw, _BYTE))
        self.start = -first % alignment
        self.address = first + self.start
        # Only whole huge pages, or the last one would add up to 2 MB that nothing uses.
        if size >= _HUGE_PAGE:
            with contextlib.suppress(AttributeError, OSError):
                self.raw.madvise(mmap.MADV_HUGEPAGE, self.start, size & -_HUGE_PAGE)


class _Loan(weakref.ref[Array]):
    """Watches the array through which a chunk is in use."""

    __slots__ = ("chunk",)
    chunk: _Chunk


class BufferPool:
    def __init__(self) -> None:
        self.live_bytes = self.idle_bytes = 0
        self.most_idle_bytes = MOST_IDLE_BYTES
        self._idle: dict[int, list[_Chunk]] = {}  # By size, least recently used first.
        self._returned: list[_Loan] = []
        # The callback can run on any thread at any moment, so it only leaves a note.
        self._on_return = self._returned.append
        self._loans: dict[_Chunk, _Loan] = {}
        self.lock = native.Lock()

    def allocate(self, nbytes: int) -> Array:
        """Return `nbytes` uninitialised bytes."""
        _counters.bytes_allocated += nbytes
        if nbytes < SMALLEST_POOLED:
            return native.empty_bytes(nbytes)
        size = nbytes + (-nbytes & ((1 << nbytes.bit_length() - 5) - 1))  # 16 classes to an octave.
        with self.lock:
            try:
                if self._returned:
                    self._collect()
                chunk = self._take(size) if size in self._idle else self._make(size)
                if self.idle_bytes > self.most_idle_bytes:
                    self._shrink_to(self.most_idle_bytes)
                array = native.bytes_at(chunk.raw, chunk.start, chunk.address, nbytes)
                self._lend(chunk, array, size)
            except BaseException:
                self._recount()
                raise
        return array

    def adopt(self, array: Array) -> None:
        """Count another library's new array as a buffer, until it and its views are gone."""
        _counters.bytes_allocated += array.nbytes
        if array.nbytes < SMALLEST_POOLED:
            return
        with self.lock:
            try:
                self._collect()
                # A view keeps only the memory's owner alive, not the array that it was taken from.
                owner = array.base if isinstance(array.base, np.ndarray) else array
                self._lend(_Chunk(array.nbytes, is_adopted=True), owner, array.nbytes)
            except BaseException:
                self._recount()
                raise

    def trim(self, idle_bytes: int) -> None:
        """Give the system back all but this much of the memory that is not in use."""
        with self.lock:
            try:
                self._collect()
                self._shrink_to(idle_bytes)
            except BaseException:
                self._recount()
                raise

    def _lend(self, chunk: _Chunk, array: Array, used: int) -> None:
        loan = _Loan(array, self._on_return)
        loan.chunk, chunk.used = chunk, used
        self._loans[chunk] = loan
        self.live_bytes += used
        self.idle_bytes += chunk.size - used
        if self.live_bytes > _counters.peak_bytes:
            _counters.peak_bytes = self.live_bytes

    def _recount(self) -> None:
        """Start again from the loans, since an interruption may have mislaid a chunk."""
        self._idle = {}
        self._loans = {chunk: loan for chunk, loan in self._loans.items() if loan() is not None}
        self.live_bytes = sum([chunk.used for chunk in self._loans])
        self.idle_bytes = sum([chunk.size for chunk in self._loans]) - self.live_bytes

    def _collect(self) -> None:
        while self._returned:
            loan = self._returned.pop()
            chunk: Any = getattr(loan, "chunk", None)
            if self._loans.get(chunk) is loan:
                self.live_bytes -= chunk.used
                if chunk.raw is None:
                    del self._loans[chunk]
                    continue
                self.idle_bytes += chunk.used
                self._idle.setdefault(chunk.size, []).append(chunk)

    def _take(self, size: int) -> _Chunk:
        chunks = self._idle.pop(size)
        chunk = chunks.pop()
        if chunks:
            self._idle[size] = chunks
        self.idle_bytes -= size
        return chunk

    def _shrink_to(self, idle_bytes: int) -> None:
        while self._idle and self.idle_bytes > idle_bytes:
            del self._loans[self._take(next(iter(self._idle)))]

    def _make(self, size: int) -> _Chunk:
        if size >= _SMALLEST_CHECKED and size > (ceiling := memory_ceiling()):
            raise MemoryError(f"cannot allocate {size:,} bytes, with a limit of {ceiling:,}")
        # Idle buffers may add a quarter, or a little, to the most that was ever in use.
        allowance = _counters.peak_bytes + max(_counters.peak_bytes // 4, 32 << 20)
        room = allowance - self.live_bytes - size
        if self.idle_bytes > room:  # A loop would go on freeing what it needs next.
            larger = [each for each in self._idle if size < each <= 2 * size]
            if larger:
                return self._take(min(larger))
        self._shrink_to(room)
        for _ in range(2):
            try:
                return _Chunk(size)
            except TimeoutError:  # From a signal's handler, though it is an `OSError`.
                raise
            except (MemoryError, OSError, OverflowError):
                self._shrink_to(0)
        raise MemoryError(f"cannot allocate {size:,} bytes, with {self.live_bytes:,} in use")


buffer_pool = BufferPool()
allocate = buffer_pool.allocate

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=buffer_pool.lock.acquire,
        after_in_parent=buffer_pool.lock.release,
        after_in_child=buffer_pool.lock._at_fork_reinit,
    )


def has_room(nbytes: int) -> bool:
    """Say whether the system would grant this much more memory now."""
    private: Any = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
    try:
        mmap.mmap(-1, nbytes, **private).close()
    except OSError as error:
        if error.errno is None:  # A signal's handler raised it, as a `TimeoutError`.
            raise
        return False
    return True


def require_room(nbytes: int, purpose: str) -> None:
    """Raise unless there is room. LLVM would end the process if it ran out of memory."""
    if not has_room(nbytes):
        buffer_pool.trim(0)
        if not has_room(nbytes):
            raise MemoryError(f"cannot allocate {nbytes:,} bytes to {purpose}")


def trim_heap() -> None:
    """Have glibc give back its free pages. Compiling leaves many, between allocations that stay."""
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(ctypes.c_size_t(0))

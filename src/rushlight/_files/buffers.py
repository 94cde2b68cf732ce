"""Memory for the tensors of a file, each of which gives its own back to the system when dropped.

The buffer pool would keep it instead. Faulting in small pages costs more than reading does, so
middling buffers lie side by side in huge ones.
"""

from __future__ import annotations

import contextlib
import mmap
import weakref
from collections.abc import Iterator, Sequence

import numpy as np

from .._core.dtypes import Array
from .._core.native import address_of
from .._core.resources import memory_ceiling

_ALIGNMENT = 64
_SMALLEST_ALIGNED = 4 << 10
_SMALLEST_IN_ARENA, _SMALLEST_ARENA, _USUAL_ARENA = 32 << 10, 4 << 20, 64 << 20


def check_room(nbytes: int) -> None:
    """Refuse what Linux would grant, and then kill the process for using."""
    if nbytes >= _USUAL_ARENA and nbytes > (ceiling := memory_ceiling()):
        raise MemoryError(
            f"its tensors take {nbytes:,} bytes, and the limit is {ceiling:,}; try mmap=True"
        )


def new_buffer(nbytes: int) -> Array:
    if nbytes < _SMALLEST_ALIGNED:
        return np.empty(nbytes, np.uint8)
    memory = np.empty(nbytes + _ALIGNMENT, np.uint8)
    return memory[-address_of(memory) % _ALIGNMENT :][:nbytes]


def _advise(arena: mmap.mmap, advice: int, start: int, stop: int) -> None:
    """Apply to the whole pages in a range."""
    start, stop = start + -start % mmap.PAGESIZE, stop - stop % mmap.PAGESIZE
    with contextlib.suppress(OSError):
        arena.madvise(advice, start, max(stop - start, 0))


def _arena_buffers(arena: mmap.mmap, sizes: Sequence[int]) -> Iterator[Array]:
    start = 0
    for nbytes in sizes:
        buffer = np.frombuffer(arena, np.uint8, nbytes, start)
        # Other threads, and exit handlers, may still read tensors while Python shuts down.
        weakref.finalize(
            buffer, _advise, arena, mmap.MADV_DONTNEED, start, start + nbytes
        ).atexit = False
        yield buffer
        start += nbytes + -nbytes % _ALIGNMENT


def _groups(sizes: Sequence[int]) -> Iterator[tuple[list[int], int]]:
    """Yield the numbers of the buffers that share each arena, and its size."""
    group: list[int] = []
    total = 0
    for number, nbytes in enumerate(sizes):
        if _SMALLEST_IN_ARENA <= nbytes < _USUAL_ARENA:
            group.append(number)
            total += nbytes + -nbytes % _ALIGNMENT
        if total >= _USUAL_ARENA:
            yield group, total
            group, total = [], 0
    if total >= _SMALLEST_ARENA:
        yield group, total


@contextlib.contextmanager
def to_fill(sizes: Sequence[int]) -> Iterator[list[Array]]:
    """Yield a buffer of each size, for the block to fill."""
    check_room(sum(sizes))
    arenas: list[mmap.mmap] = []
    placed: dict[int, Array] = {}
    for group, total in _groups(sizes) if hasattr(mmap, "MADV_HUGEPAGE") else ():
        try:
            arenas.append(arena := mmap.mmap(-1, total, mmap.MAP_PRIVATE))
        except OSError:
            raise MemoryError from None
        _advise(arena, mmap.MADV_HUGEPAGE, 0, total)
        placed.update(zip(group, _arena_buffers(arena, [sizes[n] for n in group]), strict=True))
    yield [placed[n] if n in placed else new_buffer(nbytes) for n, nbytes in enumerate(sizes)]
    for arena in arenas:  # Or Linux would later fill in the gaps that dropped buffers leave.
        _advise(arena, mmap.MADV_NOHUGEPAGE, 0, len(arena))

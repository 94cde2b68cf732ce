"""Keeps what a contiguous mask selects: one routine counts each chunk, and another writes them."""

from __future__ import annotations

from .._core import dtypes
from .._core.dtypes import DType, bool_, int64, uint16
from .builder import Builder, Value, minimum
from .reductions import SUM
from .routine import Routine, Work

CHUNK = 1 << 14  # A count fits in 16 bits, and what is kept fits in the second-level cache.
_GROUP = 16  # Elements that are skipped together if none is selected.


def chunks_in(length: int) -> int:
    return -(-length // CHUNK)


def plan_count(length: int) -> Routine:
    """Plan for (mask, counts), where `counts` gets an int64 for each chunk."""
    return Routine(((count_chunks, ()),), (Work(chunks_in(length)),), (length,))


def plan_compact(length: int, itemsize: int | None) -> Routine:
    """Plan for (mask, ends, out, source), where `ends` has the running total of the counts.

    With no `itemsize`, `out` gets the selected positions, and `source` is not read.
    """
    dtype = int64 if itemsize is None else dtypes.integer(8 * itemsize)
    work = Work(chunks_in(length), (CHUNK + 1) * dtype.itemsize)
    return Routine(((compact_chunks, (dtype, itemsize is None)),), (work,), (length,))


def count_chunks(k: Builder) -> None:
    mask, counts, length = k.pointer(0, bool_), k.pointer(1, int64), k.argument(2)
    lanes = k.target.lanes(uint16)
    with k.tasks() as chunk:
        start = chunk * CHUNK
        totals = k.variable(k.const(0, uint16, lanes))
        for position, _, count in k.vector_loop(start, minimum(start + CHUNK, length), lanes):
            totals.set(totals.get() + (mask + position).load(lanes, count).convert(uint16))
        (counts + chunk).store(SUM.fold((totals.get(),), 1)[0].convert(int64))


def compact_chunks(k: Builder, dtype: DType, keeps_positions: bool) -> None:
    mask, ends, length = k.pointer(0, bool_), k.pointer(1, int64), k.argument(4)
    out, source = k.pointer(2, dtype), k.pointer(3, dtype)
    # Each element is stored, and only a selected one moves the end on, so nothing branches on the
    # mask. That writes one element past the end, which in `out` would be another thread's.
    staged = k.scratch(dtype)

    def take(position: Value, end: Value) -> Value:
        (staged + end).store(position if keeps_positions else (source + position).load())
        return end + (mask + position).load().convert(int64)

    with k.tasks() as chunk:
        start = chunk * CHUNK
        stop = minimum(start + CHUNK, length)
        kept = k.variable(k.const(0))
        with k.loop(start, stop & -_GROUP, _GROUP) as group:
            is_wanted = (mask + group).load(_GROUP).any()
            with k.when(is_wanted):
                end = kept.get()
                for member in range(_GROUP):
                    end = take(group + member, end)
                kept.set(end)
        with k.loop(stop & -_GROUP, stop) as position:
            kept.set(take(position, kept.get()))
        target = out + ((ends + chunk).load() - kept.get())
        for position, lanes, count in k.vector_loop(0, kept.get(), k.target.lanes(dtype)):
            (target + position).store((staged + position).load(lanes, count), count)

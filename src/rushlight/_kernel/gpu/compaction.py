"""Keeps what a contiguous mask selects, on a GPU. A block takes each of the CPU's chunks."""

from __future__ import annotations

from ..._core.dtypes import DType, bool_, int32, int64
from ..builder import Builder, Value, where
from ..compaction import CHUNK
from ..reductions import SUM
from ..routine import Routine
from .threads import (
    BLOCK,
    WARP,
    Grid,
    GridRoutine,
    barrier,
    block_number,
    exchange,
    member_number,
    merge_in_team,
    merge_in_warp,
    read,
    scan_in_warp,
    shared,
    thread_number,
    warp_number,
    write,
)

_WARPS = BLOCK // WARP
_SHARE = CHUNK // _WARPS  # Consecutive elements that one warp takes.
_LANES = 16


def plan_count(routine: Routine) -> GridRoutine:
    return GridRoutine(((_count, ()),), (Grid(routine.work[0].tasks),), routine.integers)


def plan_compact(routine: Routine) -> GridRoutine:
    ((_, constants),) = routine.recipes
    return GridRoutine(((_compact, constants),), (Grid(routine.work[0].tasks),), routine.integers)


def _warp_start(k: Builder) -> Value:
    return block_number(k).convert(int64) * CHUNK + (warp_number(k) * _SHARE).convert(int64)


def _selected(k: Builder, length: Value) -> Value:
    """Return how many elements are selected in this thread's part of its warp's share."""
    mask, count = k.pointer(0, bool_), k.variable(k.const(0, int32))
    first = _warp_start(k) + (member_number(k, WARP) * _LANES).convert(int64)
    with k.loop(first, _warp_start(k) + _SHARE, WARP * _LANES) as position:
        is_whole = position + _LANES <= length
        flags = read(mask + position, _LANES, is_whole).convert(int32)
        count.set(count.get() + SUM.fold((flags,), 1)[0])
        with k.loop(position, where(is_whole, position, length)) as rest:
            count.set(count.get() + read(mask + rest).convert(int32))
    return count.get()


def _count(k: Builder) -> None:
    ((total,),) = merge_in_team([(SUM, (_selected(k, k.argument(2)),))], BLOCK)
    write(k.pointer(1, int64) + block_number(k), total.convert(int64), thread_number(k).eq(0))


def _compact(k: Builder, dtype: DType, keeps_positions: bool) -> None:
    length, member = k.argument(4), member_number(k, WARP)
    warp, counts = warp_number(k), shared(k, int32, _WARPS)
    (count,) = merge_in_warp(SUM, (_selected(k, length),), WARP)
    write(counts + warp, count, member.eq(0))
    barrier(k, BLOCK)
    (earlier,) = merge_in_warp(SUM, (read(counts + member, 1, member < warp),), WARP)
    start = read(k.pointer(1, int64) + (block_number(k) - 1), 1, block_number(k) > 0)
    end = k.variable(start + earlier.convert(int64))
    with k.loop(0, where(count > 0, k.const(_SHARE), 0), WARP) as step:
        position = _warp_start(k) + member.convert(int64) + step
        is_kept = read(k.pointer(0, bool_) + position, 1, position < length)
        value = position if keeps_positions else read(k.pointer(3, dtype) + position, 1, is_kept)
        (rank,) = scan_in_warp(SUM.merge, (is_kept.convert(int32),))
        write(k.pointer(2, dtype) + end.get() + (rank - 1), value, is_kept)
        end.set(end.get() + exchange(rank, WARP - 1, WARP).convert(int64))

"""Prepares the native calls that run a kernel, so that making them converts no Python numbers."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from ..._core.dtypes import Array
from ..._kernel.routine import Work
from . import threads
from .memory import address_of

MOST_SHARED_SCRATCH = 8 << 20

Call = tuple[Callable[..., None], tuple[Any, ...]]  # What follows the argument block, too.

_integer, _pointer = ctypes.c_int64.from_param, ctypes.c_void_p.from_param


def scratch_needed(work: Sequence[Work], thread_count: int) -> int:
    """Return how many bytes of scratch memory serve all the threads of any one stage."""
    needs = [
        (each.scratch_bytes + 128) * min(each.tasks, thread_count) + 64
        for each in work
        if each.scratch_bytes
    ]
    return max(needs, default=0)


def stage_calls(
    stages: Sequence[int],
    work: Sequence[Work],
    thread_count: int,
    scratch: Array | None,
    stop: ctypes.c_int64 | None = None,
) -> list[Call]:
    """Return a call for each stage's address. No task starts once `stop` is set."""
    start = 0 if scratch is None else (address_of(scratch) + 63) & -64
    calls: list[Call] = []
    for stage, each in zip(stages, work, strict=True):
        count = max(min(each.tasks, thread_count), 1)
        if count == 1 and stop is None:
            rest = _integer(0), _integer(each.tasks), _pointer(start)
            calls.append((threads.native_function(stage), rest))
        else:
            pool, size = threads.pool(), each.scratch_bytes + -each.scratch_bytes % 128
            calls.append((pool.launch, (pool.job(stage, start, size, count, stop, each.tasks),)))
    return calls


def bound(calls: Sequence[Call], arguments: Any) -> list[partial[None]]:
    return [partial(function, arguments, *rest) for function, rest in calls]


@cache
def _shared_scratch(bits: int) -> Array:
    """Short kernels take turns under the graph's lock, so one buffer of each size serves all."""
    return np.empty(1 << bits, np.uint8)


@lru_cache(maxsize=1 << 12)
def ready_calls(
    stages: tuple[int, ...], work: tuple[Work, ...], thread_count: int
) -> tuple[list[Call], Call, int] | None:
    """Return the earlier calls, the last, and their cost; or None if they need much scratch."""
    nbytes = scratch_needed(work, thread_count)
    if nbytes > MOST_SHARED_SCRATCH:
        return None
    scratch = _shared_scratch((nbytes - 1).bit_length()) if nbytes else None
    *earlier, last = stage_calls(stages, work, thread_count, scratch)
    return earlier, last, cost_of(work)


def cost_of(work: Sequence[Work]) -> int:
    return sum([each.cost for each in work])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=ready_calls.cache_clear)

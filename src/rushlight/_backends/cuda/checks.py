"""Checks that the host does not wait for. Their numbers come back in the order of a stream.

Whatever waits for a GPU on the user's behalf then calls `raise_failure`.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.native import address_of
from .memory import Buffer, allocate_pinned, claim, copy_bytes
from .queues import Mark, Queue, lock

is_blocking = os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"  # If so, each check waits.


@dataclass(eq=False)
class _Check:
    verify: Callable[..., None]
    numbers: Any  # An array in pinned memory, which is filled once the mark has been passed.
    mark: Mark
    line: str


class _Block:
    """Shows pinned memory to NumPy, and keeps it for as long as an array views it."""

    def __init__(self, count: int, dtype: np.dtype[Any]) -> None:
        self._memory = allocate_pinned(count * dtype.itemsize)
        data = self._memory.ptr, False
        self.__array_interface__ = {"data": data, "shape": (count,), "typestr": dtype.str}


_under_way: deque[_Check] = deque()
_failures: list[str] = []  # Only the first, since it may well have caused the rest.


def start(
    queue: Queue,
    verify: Callable[..., None],
    dtype: np.dtype[Any],
    places: Sequence[tuple[Buffer, int]],
    line: str,
) -> None:
    """Have `verify` called with the numbers at some addresses. `line` is to blame if it raises."""
    with lock:
        while _under_way and _under_way[0].mark.event.done:
            _finish(_under_way.popleft())
        numbers = np.asarray(_Block(len(places), dtype))
        claim(queue, [buffer for buffer, _ in places])
        for count, (_, address) in enumerate(places):
            copy_bytes(queue, address_of(numbers) + count * dtype.itemsize, address, dtype.itemsize)
        if not is_blocking:
            _under_way.append(_Check(verify, numbers, queue.mark(), line))
            return
    queue.synchronize()
    verify(*numbers.tolist())


def _finish(check: _Check) -> None:
    try:
        check.verify(*check.numbers.tolist())
    except (RuntimeError, IndexError) as error:
        if not _failures:
            _failures.append(
                f"an earlier op on {check.mark.queue.device}, at {check.line}, failed: {error}. "
                "Whatever depends on that op is wrong. CUDA_LAUNCH_BLOCKING=1 raises at the op."
            )


def raise_failure() -> None:
    """Raise, once, if a check that the GPUs have come to has failed.

    It is never an `IndexError`, which a loop over some unrelated sequence would take for its end.
    """
    if not (_under_way or _failures):
        return
    with lock:
        for check in [check for check in _under_way if check.mark.event.done]:
            _under_way.remove(check)
            _finish(check)
        if _failures:
            raise RuntimeError(_failures.pop())

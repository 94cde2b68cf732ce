"""Loads kernels onto a device and launches them."""

from __future__ import annotations

import operator
import struct
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from ..._core import gpus
from ..._core.settings import counters
from ..events import Event, observers
from .kernel import Call, Kernel
from .memory import Buffer, allocate, claim, copy_bytes, noticing_shortage, with_retry
from .queues import Queue, lock, selected


def _load(kernel: Kernel, queue: Queue) -> None:
    cuda = gpus.module("cupy.cuda")
    cubin = kernel.cubin(gpus.capability(queue.device.index))

    def load() -> list[Any]:
        with noticing_shortage():
            library = cuda.Module()
            library.load(cubin)
            return [library.get_function(entry) for entry in kernel.entries]

    kernel.loaded[queue.device] = with_retry(queue, load)


def _uploaded(queue: Queue, arguments: bytes) -> Buffer:
    buffer, source = allocate(queue, len(arguments)), np.frombuffer(arguments, np.uint8)
    copy_bytes(queue, buffer.address, source.ctypes.data, len(arguments))
    return buffer


def launch(
    queue: Queue,
    call: Call,
    reads: Sequence[Buffer],
    writes: Sequence[Buffer],
    label: object,
    bytes_moved: int,
    commit: Callable[[], None] = lambda: None,
) -> None:
    """Launch every stage exactly once and then `commit`, as the CPU's `Kernel.run` does.

    While kernels are being observed, it waits for each one, to time it.
    """
    kernel, arguments, compile_seconds = call.kernel, call.arguments, 0.0
    if queue.device not in kernel.loaded:
        asked = time.perf_counter()
        _load(kernel, queue)
        compile_seconds = time.perf_counter() - asked
    if kernel.takes_address:
        block = _uploaded(queue, arguments)
        arguments, reads = struct.pack("=Q", block.address), [*reads, block]
    # CuPy passes an array of one element by value.
    parameters = (np.frombuffer(arguments, f"V{len(arguments)}"),)
    with lock, selected(queue.device):
        launches = [
            (function, (grid.blocks,), (grid.threads,), parameters, 0, queue.stream)
            for function, grid in zip(kernel.loaded[queue.device], call.grids, strict=True)
        ]
        if observers:
            queue.synchronize()
        claim(queue, reads, writes)
        counters.kernels_run += 1
        started, remaining = time.perf_counter(), starmap(operator.call, launches)
        try:
            deque(remaining, 0)
            commit()
        except KeyboardInterrupt:
            deque(remaining, 0)
            commit()
            raise
    for observe in observers:
        queue.synchronize()
        observe(
            Event(str(label), started, time.perf_counter() - started, bytes_moved, compile_seconds)
        )

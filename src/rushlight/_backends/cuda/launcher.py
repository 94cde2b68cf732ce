"""Loads kernels onto a device and launches them."""

from __future__ import annotations

import operator
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from ..._core import gpus
from ..._core.device import Device
from ..._core.settings import counters
from ..cpu.launch import Event, observers
from .kernel import Call, Kernel
from .memory import Buffer, claim
from .queues import Queue, selected


def _functions(kernel: Kernel, device: Device) -> Any:
    if device not in kernel.loaded:
        cuda = gpus.module("cupy.cuda")
        library = cuda.Module()
        library.load(kernel.cubin(int(cuda.Device(device.index).compute_capability)))
        kernel.loaded[device] = [library.get_function(entry) for entry in kernel.entries]
    return kernel.loaded[device]


def launch(
    queue: Queue,
    call: Call,
    reads: Sequence[Buffer],
    writes: Sequence[Buffer],
    label: str,
    bytes_moved: int,
    commit: Callable[[], None] = lambda: None,
) -> None:
    """Launch every stage exactly once and then `commit`, as the CPU's `Kernel.run` does.

    While kernels are being observed, it waits for each one, to time it.
    """
    with selected(queue.device):
        asked = time.perf_counter()
        is_loaded = queue.device in call.kernel.loaded
        functions = _functions(call.kernel, queue.device)
        compile_seconds = 0.0 if is_loaded else time.perf_counter() - asked
        # CuPy passes an array of one element by value.
        parameters = (np.frombuffer(call.arguments, f"V{len(call.arguments)}"),)
        launches = [
            (function, (grid.blocks,), (grid.threads,), parameters, 0, queue.stream)
            for function, grid in zip(functions, call.grids, strict=True)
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
        observe(Event(label, started, time.perf_counter() - started, bytes_moved, compile_seconds))

"""Builds, caches and runs kernels."""

from __future__ import annotations

import ctypes
import operator
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import starmap
from typing import Any, NamedTuple

from ..._core.dtypes import Array
from ..._core.settings import counters, settings
from ..._kernel.builder import Builder
from ..._kernel.ir import Block, Target, listing
from ..._kernel.routine import Recipe, Work
from . import memory, threads
from .machine import Machine, host
from .render import render_module

_MOST_KERNELS = 1024
ONE_TASK = (Work(1),)

_Stage = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)

machine: Callable[[], Machine] = host


class Event(NamedTuple):
    """One run of a kernel. The first run carries the time that compiling or loading it took."""

    label: str
    started: float
    seconds: float
    bytes_moved: int
    compile_seconds: float


def _print_event(event: Event) -> None:
    rate = event.bytes_moved / max(event.seconds, 1e-9) / 1e9
    _report(f"{1e3 * event.seconds:9.3f} ms {rate:7.1f} GB/s  {event.label}")


observers: list[Callable[[Event], None]] = [_print_event] if settings.debug else []


def target() -> Target:
    return machine().target


def build(recipes: Sequence[Recipe], target: Target) -> list[Block]:
    bodies = []
    for function, constants in recipes:
        builder = Builder(target)
        function(builder, *constants)
        bodies.append(builder.body)
    return bodies


class Kernel:
    """Machine code for one or more stages, which share their arguments and run in turn."""

    def __init__(self, recipes: tuple[Recipe, ...], machine: Machine) -> None:
        from . import jit  # Loading LLVM takes a while, and small programs never need it.

        started = time.perf_counter()
        bodies = build(recipes, machine.target)
        source = render_module(bodies, machine)
        self._library = jit.Library(source, machine, [f"stage{n}" for n in range(len(bodies))])
        self._stages = [(_Stage(address), address) for address in self._library.addresses]
        counters.kernels_compiled += self._library.was_compiled
        self._compile_seconds = time.perf_counter() - started
        if settings.debug:
            verb = "compiled" if self._library.was_compiled else "loaded"
            _report(f"{verb} a kernel in {1e3 * self._compile_seconds:.1f} ms")
        if settings.debug >= 2:
            _report("\n".join(f"stage {n}\n{listing(body)}" for n, body in enumerate(bodies)))
        if settings.debug >= 3:
            _report(jit.assembly(source, machine))

    def calls(
        self, arguments: Any, work: tuple[Work, ...], scratch: Array | None
    ) -> list[tuple[Any, ...]]:
        """Return the native calls that run the stages, each as a function and its arguments."""
        start = 0 if scratch is None else (memory.address_of(scratch) + 63) & -64
        calls: list[tuple[Any, ...]] = []
        for (function, address), (tasks, scratch_bytes) in zip(self._stages, work, strict=True):
            count = tasks if tasks < settings.threads else settings.threads
            if count > 1:
                pool = threads.pool()
                pool.grow(count)
                job = address, arguments, 0, tasks, start, scratch_bytes + -scratch_bytes % 128
                calls.append((pool.launch, pool.address, *job, count))
            else:
                calls.append((function, arguments, 0, tasks, start))
        return calls

    def run(
        self,
        arguments: bytes,
        work: tuple[Work, ...],
        label: str,
        bytes_moved: int,
        commit: Callable[[], None] | None = None,
    ) -> None:
        """Run every stage exactly once and then `commit`, even if Ctrl-C arrives meanwhile.

        `commit` may be called again after an interruption, so it must be safe to repeat.
        """
        counters.kernels_run += 1
        compile_seconds, self._compile_seconds = self._compile_seconds, 0.0
        if commit is None and work == ONE_TASK and not observers:
            self._stages[0][0](arguments, 0, 1, None)
            return
        nbytes = scratch_needed(work)
        scratch = memory.allocate(nbytes) if nbytes else None
        calls = self.calls(arguments, work, scratch)
        started = time.perf_counter() if observers else 0.0
        # The interpreter raises KeyboardInterrupt only between bytecodes. C code consumes this
        # iterator, so a call is either made and gone from it, or not made and still in it.
        remaining = starmap(operator.call, calls)
        try:
            deque(remaining, 0)
            if commit is not None:
                commit()
        except KeyboardInterrupt:
            deque(remaining, 0)
            if commit is not None:
                commit()
            raise
        for observe in observers:
            observe(
                Event(label, started, time.perf_counter() - started, bytes_moved, compile_seconds)
            )


def scratch_needed(work: tuple[Work, ...]) -> int:
    """Return how many bytes of scratch memory serve all the threads of any one stage."""
    most = 0
    for tasks, scratch_bytes in work:
        if scratch_bytes:
            most = max(most, (scratch_bytes + 128) * min(tasks, settings.threads) + 64)
    return most


def _report(text: str) -> None:
    print(f"rushlight: {text}", file=sys.stderr)


_cached_kernel = lru_cache(maxsize=_MOST_KERNELS)(Kernel)


def kernel_for(*recipes: Recipe) -> Kernel:
    return _cached_kernel(recipes, machine())

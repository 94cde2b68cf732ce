"""Builds, caches and runs kernels."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable
from functools import lru_cache
from itertools import starmap

from ..._core.settings import counters, settings
from ..._kernel.ir import Target, listing
from ..._kernel.routine import Recipe, Work, build
from ..events import Event, observers, report
from . import completion, jobs, memory
from .machine import Machine, host
from .render import render_module

_MOST_KERNELS = 1024
_LONGEST_TASK = 1 << 28
ONE_TASK = (Work(1),)

machine: Callable[[], Machine] = host


def target() -> Target:
    return machine().target


class Kernel:
    """Machine code for one or more stages, which share their arguments and run in turn.

    Given `stop`, it returns from the middle of a task once that is set.
    """

    def __init__(
        self, recipes: tuple[Recipe, ...], machine: Machine, stop: ctypes.c_int64 | None = None
    ) -> None:
        from . import jit  # Loading LLVM takes a while, and small programs never need it.

        started = time.perf_counter()
        bodies = build(recipes, machine.target)
        source = render_module(bodies, machine, can_stop=stop is not None)
        symbols = [f"stage{n}" for n in range(len(bodies))] + ["stop"] * (stop is not None)
        self._library = jit.Library(source, machine, symbols)
        self._recipes, self._machine = recipes, machine
        self.stages = tuple(self._library.addresses[: len(bodies)])
        if stop is not None:
            ctypes.c_void_p.from_address(self._library.addresses[-1]).value = ctypes.addressof(stop)
        counters.kernels_compiled += self._library.was_compiled
        self._compile_seconds = time.perf_counter() - started
        if settings.debug:
            verb = "compiled" if self._library.was_compiled else "loaded"
            report(f"{verb} a kernel in {1e3 * self._compile_seconds:.1f} ms")
        if settings.debug >= 2:
            report("\n".join(f"stage {n}\n{listing(body)}" for n, body in enumerate(bodies)))
        if settings.debug >= 3:
            report(jit.assembly(source, machine))

    def stoppable(self, work: tuple[Work, ...], bytes_moved: int, stop: ctypes.c_int64) -> Kernel:
        """Return this kernel if stopping between its tasks is soon enough, or else a twin."""
        if all((each.cost or bytes_moved) <= _LONGEST_TASK * each.tasks for each in work):
            return self
        return Kernel(self._recipes, self._machine, stop)

    def run(
        self,
        arguments: bytes,
        work: tuple[Work, ...],
        label: str,
        bytes_moved: int,
        commit: Callable[[], None] | None = None,
        overwrites: bool = False,
        held: object = None,
    ) -> None:
        """Run the stages and then `commit`, which must be safe to repeat.

        If the kernel `overwrites` what is still needed, that happens exactly once, whatever is
        raised meanwhile. Otherwise it may be dropped. It can outlast the call, and then `commit`
        and `held` must keep its memory alive.
        """
        counters.kernels_run += 1
        ready = jobs.ready_calls(self.stages, work, settings.threads)
        if ready is None or observers or ready[2] + bytes_moved >= completion.LONG:
            self._run_with_care(arguments, work, label, bytes_moved, commit, overwrites, held)
            return
        self._compile_seconds = 0.0
        for function, rest in ready[0]:
            function(arguments, *rest)
        function, rest = ready[1]
        if commit is None or not overwrites:
            function(arguments, *rest)
            if commit is not None:
                commit()
            return
        remaining = starmap(function, ((arguments, *rest),))  # Only the last stage overwrites.
        try:
            next(remaining)
            commit()
        except BaseException:
            completion.unfinished[completion.exhaust] = remaining, commit
            completion.finish()
            raise

    def _run_with_care(
        self,
        arguments: bytes,
        work: tuple[Work, ...],
        label: str,
        bytes_moved: int,
        commit: Callable[[], None] | None,
        overwrites: bool,
        held: object,
    ) -> None:
        compile_seconds, self._compile_seconds = self._compile_seconds, 0.0
        is_long = jobs.cost_of(work) + bytes_moved >= completion.LONG
        stop = ctypes.c_int64() if is_long and not overwrites else None
        nbytes = jobs.scratch_needed(work, settings.threads)
        scratch = memory.allocate(nbytes) if nbytes else None
        kernel = self if stop is None else self.stoppable(work, bytes_moved, stop)
        calls = jobs.stage_calls(kernel.stages, work, settings.threads, scratch, stop)
        run = completion.Run(jobs.bound(calls, arguments), commit, (kernel, scratch, held))
        started = time.perf_counter()
        if is_long:
            run.aside(stop)
        else:
            run.here()
        for observe in observers:
            observe(
                Event(label, started, time.perf_counter() - started, bytes_moved, compile_seconds)
            )


_cached_kernel = lru_cache(maxsize=_MOST_KERNELS)(Kernel)


def kernel_for(*recipes: Recipe) -> Kernel:
    return _cached_kernel(recipes, machine())

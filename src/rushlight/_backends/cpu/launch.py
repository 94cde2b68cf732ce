"""Builds and caches kernels."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable
from functools import lru_cache

from ..._core import native
from ..._core.settings import counters, settings
from ..._kernel.ir import Target, listing
from ..._kernel.routine import Recipe, Work, build
from ..events import report
from .jobs import Job
from .machine import Machine, host
from .render import render_module

_MOST_KERNELS = 1024
_LONGEST_TASK = 1 << 28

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
        self.functions = tuple(map(native.function, self.stages))
        self.was_compiled = self._library.was_compiled
        self.compile_seconds = time.perf_counter() - started  # Until its first run reports it.
        if settings.debug:
            verb = "compiled" if self._library.was_compiled else "loaded"
            report(f"{verb} a kernel in {1e3 * self.compile_seconds:.1f} ms")
        if settings.debug >= 2:
            report("\n".join(f"stage {n}\n{listing(body)}" for n, body in enumerate(bodies)))
        if settings.debug >= 3:
            report(jit.assembly(source, machine))

    def stoppable(self, work: tuple[Work, ...], bytes_moved: int, stop: ctypes.c_int64) -> Kernel:
        """Return this kernel if stopping between its tasks is soon enough, or else a twin."""
        if all((each.cost or bytes_moved) <= _LONGEST_TASK * each.tasks for each in work):
            return self
        return Kernel(self._recipes, self._machine, stop)

    def run(self, arguments: bytes, work: tuple[Work, ...], label: str, bytes_moved: int) -> None:
        Job(self, work, label, bytes_moved).run(arguments)


@lru_cache(maxsize=_MOST_KERNELS)
def _cached_kernel(recipes: tuple[Recipe, ...], machine: Machine) -> Kernel:
    kernel = Kernel(recipes, machine)
    counters.kernels_compiled += kernel.was_compiled
    return kernel


def kernel_for(*recipes: Recipe) -> Kernel:
    return _cached_kernel(recipes, machine())

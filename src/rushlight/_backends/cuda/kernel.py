"""Builds and caches kernels, and says how to launch them. Nothing here needs a GPU."""

from __future__ import annotations

import struct
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ..._core.settings import settings
from ..._kernel.gpu.threads import TARGET, Grid, GridRoutine
from ..._kernel.ir import listing
from ..._kernel.routine import Recipe, build
from . import nvrtc
from .render import entry_name, render_module

_MOST_KERNELS = 1024


class Kernel:
    """CUDA C for one or more stages, which share their arguments and run in turn on one stream."""

    def __init__(
        self, recipes: tuple[Recipe, ...], threads: tuple[int, ...], misaligned: tuple[int, ...]
    ) -> None:
        bodies = build(recipes, TARGET)
        self.source, self.takes_address = render_module(bodies, threads, misaligned)
        self.entries = tuple(map(entry_name, range(len(bodies))))
        self.loaded: dict[Any, Any] = {}  # What a launcher made of it, for each device.
        if settings.debug >= 2:
            stages = [f"stage {n}\n{listing(body)}" for n, body in enumerate(bodies)]
            sources = [self.source] if settings.debug >= 3 else []
            print("rushlight:", "\n".join(stages + sources), file=sys.stderr)

    def cubin(self, architecture: int) -> bytes:
        """Return machine code for a compute capability, such as 90."""
        return nvrtc.cached_cubin(self.source, architecture)


class Call(NamedTuple):
    """One run of a kernel: launch each entry in turn on its grid, with no dynamic shared memory.

    Every entry has one parameter, a structure passed by value, whose bytes begin `arguments`.
    If the kernel `takes_address`, it is instead the address of a copy on the device.
    """

    kernel: Kernel
    grids: tuple[Grid, ...]
    arguments: bytes


_cached_kernel = lru_cache(maxsize=_MOST_KERNELS)(Kernel)


def kernel_for(
    recipes: tuple[Recipe, ...], grids: Sequence[Grid], misaligned: tuple[int, ...] = ()
) -> Kernel:
    """`misaligned` has the words whose addresses are not as aligned as the recipes expect."""
    return _cached_kernel(recipes, tuple([grid.threads for grid in grids]), misaligned)


def routine_call(routine: GridRoutine, addresses: Sequence[int]) -> Call:
    """Return the call for the addresses of a routine's tensors, and then of its temporaries."""
    leading = len(addresses) - routine.has_scratch
    words = *addresses[:leading], *routine.integers, *addresses[leading:]
    arguments = struct.pack(f"={len(words)}q", *words)
    return Call(kernel_for(routine.recipes, routine.grids), routine.grids, arguments)

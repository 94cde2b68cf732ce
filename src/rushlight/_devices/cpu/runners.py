"""Runs a routine prim whose kernel takes its operands as they are, and fills new results."""

from __future__ import annotations

import struct
from typing import Any

from ..._backends.cpu import memory
from ..._backends.cpu.jobs import Job
from ..._backends.cpu.launch import kernel_for
from ..._core import native
from ..._core.spec import Spec
from ..._kernel.routine import Routine
from ..._lazy import base, claims, evaluate
from ..._lazy.base import Tensor
from ..._lazy.packed import unpacked

_SHORT = 1 << 19  # In bytes moved plus instructions times elements: some tens of microseconds.


class KernelRunner:
    """The kernel's words are the operands', the results', and then the routine's own.

    If it `is_short`, it can be part of a `KernelSequence`.
    """

    def __init__(
        self, name: str, routine: Routine, operands: tuple[Spec, ...], result: Any
    ) -> None:
        self.name, self.routine = name, routine
        self.has_several = not isinstance(result, Spec)
        self.results: tuple[Spec, ...] = tuple(result) if self.has_several else (result,)
        specs = (*operands, *self.results)
        self._bytes_moved = sum(
            [min(each.numel, each.high - each.low) * each.itemsize for each in specs]
        )
        self.is_short = self._bytes_moved + sum([each.cost for each in routine.work]) < _SHORT
        addresses = len(specs) + len(routine.temporaries)
        self._pack = struct.Struct(f"{addresses}Q{len(routine.integers)}q").pack
        self._job: Job | None = None

    def __call__(self, *operands: Tensor) -> Any:
        tensors = [unpacked(each) if each._storage.value.packed else each for each in operands]
        if len([each for each in tensors if each._storage.value.step is not None]) > 1:
            evaluate.make_ready(*tensors)  # Together, they share their common work.
        values = [evaluate.ready(each) for each in tensors]
        device = values[0].device
        results = [base.holding(device.allocate(spec.nbytes), spec) for spec in self.results]
        temporaries = [memory.allocate(nbytes) for nbytes in self.routine.temporaries]
        words = [base.address_of(each) for each in tensors + results]
        words += [native.address_of(array) for array in temporaries]
        if self._job is None:
            routine = self.routine
            self._job = Job(
                kernel_for(*routine.recipes), routine.work, self.name, self._bytes_moved
            )
        job, arguments = self._job, self._pack(*words, *self.routine.integers)
        claims.while_reading(
            values, lambda: job.run(arguments, None, (values, results, temporaries))
        )
        return tuple(results) if self.has_several else results[0]


class NativeRunner:
    """Calls one native function on a block of words. It may write only to what the op has made.

    If it `is_short`, it can be part of a `KernelSequence`.
    """

    results: tuple[Spec, ...]
    workspace: tuple[Spec, ...] = ()
    is_short: bool

    def stage(self, addresses: list[Any]) -> tuple[int, list[Any]]:
        """Return a function's address and its words, given those of operands, results and work."""
        raise NotImplementedError

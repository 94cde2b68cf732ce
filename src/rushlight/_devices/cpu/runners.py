"""Runs a routine prim whose kernel takes its operands as they are, and fills new results."""

from __future__ import annotations

import struct
from functools import partial
from typing import Any

from ..._backends.cpu.jobs import Job
from ..._backends.cpu.launch import kernel_for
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
        self._pack, self._temporaries = struct.Struct(f"{addresses}Q").pack, routine.temporaries
        self._integers = struct.pack(f"{len(routine.integers)}q", *routine.integers)
        self._job: Job | None = None

    def __call__(self, *operands: Tensor) -> Any:
        return self._run(operands)

    def _run(self, operands: tuple[Tensor, ...]) -> Any:
        if _any_is_pending(operands):
            operands = tuple([unpacked(each) for each in operands])
            evaluate.make_ready(*operands)  # Together, they share their common work.
        values, words = [], []
        for tensor in operands:
            values.append(value := evaluate.ready(tensor))
            words.append(base.address_in(value, tensor))
        device, results, temporaries = value.device, [], []
        for spec in self.results:
            value = device.allocate(spec.nbytes)
            results.append(base.holding(value, spec))
            words.append(value.address)
        for nbytes in self._temporaries:
            temporaries.append(value := device.allocate(nbytes))
            words.append(value.address)
        if self._job is None:
            routine = self.routine
            self._job = Job(
                kernel_for(*routine.recipes), routine.work, self.name, self._bytes_moved
            )
        job, arguments = self._job, self._pack(*words) + self._integers
        claims.while_reading(
            values, partial(job.run, arguments, None, (values, results, temporaries))
        )
        return tuple(results) if self.has_several else results[0]


def _any_is_pending(tensors: tuple[Tensor, ...]) -> bool:
    for tensor in tensors:  # noqa: SIM110 (a generator would be slower)
        if tensor._storage.value.step is not None:
            return True
    return False


class NativeRunner:
    """Calls one native function on a block of words. It may write only to what the op has made.

    If it `is_short`, it can be part of a `KernelSequence`.
    """

    results: tuple[Spec, ...]
    workspace: tuple[Spec, ...] = ()
    is_short: bool
    is_library = False

    def stage(self, addresses: list[Any]) -> tuple[int, list[Any]]:
        """Return a function's address and its words, given those of operands, results and work."""
        raise NotImplementedError

"""Draws from generators, and makes a few samples at once."""

from __future__ import annotations

import ctypes
from typing import Any

from ..._core.settings import settings
from ..._core.spec import Spec
from ..._kernel import distributions
from ..._kernel.distributions import Sampler
from ..._kernel.routine import Routine, Work
from ..._prims.random import RandomStream
from ..._prims.routines import Runner
from .runners import KernelRunner
from .stand_in_runners import StandInRunner

_SMALL_WORKS_PER_PLAN = 8  # What one thread samples in the time that deferring would take.


def draw(*parameters: type[int], stream: RandomStream, blocks: int, result: Spec) -> Runner:
    def fill(*operands: Any) -> None:
        operands[-1][...] = stream.take(blocks) + operands[:-1]

    def twin() -> KernelRunner:
        """Only a sequence may run this, since that keeps the interpreter's lock."""
        recipe = distributions.advance, (len(parameters),)
        routine = Routine((recipe,), (Work(1),), (ctypes.addressof(stream.words), blocks))
        return KernelRunner("draw", routine, (), result)

    return StandInRunner(fill, result, twin)


def sample(drawn: Spec, *, sampler: Sampler, spec: Spec, result: Spec) -> Runner | None:
    if spec.numel >= _SMALL_WORKS_PER_PLAN * settings.small:
        return None
    recipe = distributions.fill, (sampler, spec.dtype, drawn.numel - 2)
    work = Work(1, cost=sampler.primitives[0].cost * spec.numel // 8)
    return KernelRunner(sampler.name, Routine((recipe,), (work,), (spec.numel,)), (drawn,), result)


def permutation(bits: Spec, *, result: Spec) -> Runner:
    return KernelRunner("randperm", distributions.plan_shuffle(bits.numel), (bits,), result)

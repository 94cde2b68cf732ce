"""Shuffles on a GPU. The host draws for it."""

from __future__ import annotations

from ..._core.spec import Spec
from ..._kernel.distributions import plan_shuffle
from ..._prims.routines import Runner
from .runners import kernel_runner


def permutation(bits: Spec, *, result: Spec) -> Runner:
    return kernel_runner("randperm", plan_shuffle(bits.numel), result)

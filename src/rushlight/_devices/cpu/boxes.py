"""Suppresses overlapping boxes."""

from __future__ import annotations

from ..._core.spec import Spec
from ..._kernel.suppression import plan_suppression
from ..._prims.routines import Runner
from .runners import KernelRunner


def unsuppressed(boxes: Spec, threshold: Spec, *, result: Spec) -> Runner:
    return KernelRunner("suppression", plan_suppression(boxes), (boxes, threshold), result)

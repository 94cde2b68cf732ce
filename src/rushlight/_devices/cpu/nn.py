"""Convolves by a kernel that reads the windows where they lie, if that beats matrix products."""

from __future__ import annotations

import math

from ..._backends.cpu import launch
from ..._core.spec import Spec
from ..._kernel.matmul.convolution import plan_convolution
from ..._prims import contiguous
from ..._prims.nn import FEW_FILTERS, Windows, patches_of
from ..._prims.routines import Runner
from .products import is_tiny
from .runners import KernelRunner


def convolution(
    input: Spec, weight: Spec, *, windows: Windows, groups: int, is_quantized: bool, result: Spec
) -> Runner | None:
    patches = patches_of(input, windows, result.shape[2:])
    if weight.shape[0] // groups <= FEW_FILTERS or patches.is_contiguous or is_quantized:
        return None
    if is_tiny(result.numel * math.prod(weight.shape[1:]), patches, weight):
        return None
    length, lanes = result.shape[-1], (target := launch.target()).lanes(result.dtype)
    if not result.dtype.is_floating_point or length < lanes or -length % lanes > length // 3:
        return None
    routine = plan_convolution(target, patches, groups, result)
    runner = KernelRunner("convolution", routine, (input, weight), result)
    return runner if weight.is_contiguous else lambda x, filters: runner(x, contiguous(filters))

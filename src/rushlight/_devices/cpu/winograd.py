"""Chooses Winograd's way for convolutions with 3 x 3 filters, where that takes less time."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from ..._backends.cpu import launch
from ..._core.dtypes import int64
from ..._core.spec import Spec, spec_of
from ..._kernel.matmul import winograd
from ..._kernel.reductions import SUM
from ..._prims import Tensor, contiguous, copy, reduce, view_with
from ..._prims.host import read
from ..._prims.nn import Windows
from ..._prims.routines import Runner
from .runners import KernelRunner

_FEWEST_CHANNELS = 16
_FEWEST_TILES = 48  # To repay transforming the filters.
_SMALLEST_SIDE = 4
_FEWEST_TERMS = 1 << 22  # To repay compiling.
_FLAG = spec_of(int64, ())


def suits(input: Spec, output: Spec, windows: Windows, groups: int) -> bool:
    """The kernels need masked loads, which come with vectors of 32 bytes."""
    return (
        groups == 1
        and [window[:3] for window in windows] == [(3, 1, 1)] * 2
        and input.dtype is output.dtype
        and input.dtype.is_floating_point
        and min(input.shape[1], output.shape[1]) >= _FEWEST_CHANNELS
        and min(*input.shape[2:], *output.shape[2:]) >= _SMALLEST_SIDE
        and max(input.shape[3], output.shape[3]) < 1 << 30
        and winograd.tile_count(output) >= _FEWEST_TILES
        and 9 * output.numel * input.shape[1] >= _FEWEST_TERMS
        and launch.target().vector_bytes >= 32
    )


def _rows(images: Spec) -> Spec:
    return images if images.strides[-1] == 1 else spec_of(images.dtype, images.shape)


def _in_rows(images: Tensor) -> Tensor:
    return images if images._spec.strides[-1] == 1 else contiguous(images)


def convolution(
    input: Spec, weight: Spec, windows: Windows, result: Spec, plainly: Callable[[], Runner]
) -> Runner:
    """`plainly` plans the way to take if the kernel finds that its own does not suit the data."""
    input, margins, plainly = _rows(input), (windows[0].before, windows[1].before), cache(plainly)
    routine = winograd.plan_convolution(launch.target(), input, weight, margins, result)
    runner = KernelRunner("convolution by tiles", routine, (input, weight), (result, _FLAG))

    def run(input: Tensor, weight: Tensor) -> Tensor:
        made, flag = runner(_in_rows(input), weight)
        return plainly()(input, weight) if read(flag) else made  # type: ignore[no-any-return]

    return run


def matched_filters(
    input: Spec, output: Spec, windows: Windows, result: Spec, plainly: Callable[[], Runner]
) -> Runner:
    input, output, plainly = _rows(input), _rows(output), cache(plainly)
    margins, (filters, channels, _, _) = (windows[0].before, windows[1].before), result.shape
    routine, count = winograd.plan_matched_filters(launch.target(), input, output, margins)
    results = spec_of(result.dtype, (count, result.numel)), _FLAG
    runner = KernelRunner("matched filters by tiles", routine, (input, output), results)
    plane = filters * channels
    by_taps = spec_of(result.dtype, result.shape, (channels, 1, 3 * plane, plane))

    def run(input: Tensor, output: Tensor) -> Tensor:
        sums, flag = runner(_in_rows(input), _in_rows(output))
        if read(flag):
            return plainly()(input, output)  # type: ignore[no-any-return]
        return copy(view_with(reduce(SUM, sums, (0,), False), by_taps), result)

    return run

"""Runs convolutions and recurrences by kernels of their own, if that beats matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from ..._backends.cpu import launch
from ..._core.spec import Spec, spec_of
from ..._kernel.matmul.convolution import plan_convolution
from ..._kernel.matmul.indexed import Contraction, plan_contraction, tile_width
from ..._kernel.matmul.problem import Axis
from ..._kernel.matmul.recurrent import plan_recurrence
from ..._kernel.reductions import SUM
from ..._prims import Tensor, contiguous, copy, nn, reduce, view_with
from ..._prims.nn import FEW_FILTERS, Windows, patches_of
from ..._prims.routines import Runner
from . import winograd
from .products import is_tiny
from .runners import KernelRunner

_LANE_COST = 16  # Of loading or storing an element alone, in multiplications that fill the lanes.
_CROPPING_COST = 0.03
_MOST_RECURRENT_BYTES = 2 << 20  # Each task reads all the weights at each step, from a cache.
_FEWEST_STEPS = 3  # To repay packing the weights.


def _patches(input: Spec, weight: Spec, output: Spec, windows: Windows, groups: int) -> Spec | None:
    """Return the view that a kernel would read, unless the prim is better composed of others."""
    if any(window.before or window.after for window in windows) or not output.numel:
        return None
    patches = patches_of(input, windows, output.shape[2:])
    if weight.shape[0] // groups <= FEW_FILTERS or not (
        weight.numel and input.dtype.is_floating_point
    ):
        return None
    return None if is_tiny(output.numel * math.prod(weight.shape[1:]), patches, weight) else patches


def _axes(
    patches: Spec, weight: Spec, output: Spec, groups: int
) -> tuple[Axis, Axis, list[Axis], list[Axis]]:
    """Return the groups, a group's filters, its terms and the windows.

    Each has the strides of the patches, the weight and the output, in that order.
    """
    (filters, depth, *taps), count = weight.shape, len(weight.shape) - 2
    own = Axis(filters // groups, 0, weight.strides[0], output.strides[1])
    group = Axis(groups, depth * patches.strides[1], own.size * own.b, own.size * own.out)
    terms = zip((depth, *taps), patches.strides[1:-count], weight.strides[1:], strict=True)
    dims = 0, *range(-count, 0)
    places = [Axis(output.shape[d], patches.strides[d], 0, output.strides[d]) for d in dims]
    return group, own, [Axis(*term, 0) for term in terms], places


def _contracted(
    name: str, problem: Contraction, operands: tuple[Spec, Spec], result: Spec
) -> Runner:
    routine, blocks = plan_contraction(launch.target(), problem)
    if blocks == 1:
        return KernelRunner(name, routine, operands, result)
    runner = KernelRunner(name, routine, operands, spec_of(result.dtype, (blocks, result.numel)))
    return lambda *tensors: view_with(reduce(SUM, runner(*tensors), (0,), False), result)


def _with_contiguous(runner: Runner, second: Spec) -> Runner:
    def run(first: Tensor, second: Tensor) -> Tensor:
        return runner(first, contiguous(second))  # type: ignore[no-any-return]

    return runner if second.is_contiguous else run


def _filled(length: int, lanes: int) -> float:
    """Return what share of the lanes do useful work along a row."""
    return length / (length + -length % lanes) if length >= lanes else 0.0


def _by_rows(input: Spec, weight: Spec, patches: Spec, groups: int, result: Spec) -> Runner:
    routine = plan_convolution(launch.target(), patches, groups, result)
    return _with_contiguous(KernelRunner("convolution", routine, (input, weight), result), weight)


def _by_planes(
    input: Spec, weight: Spec, patches: Spec, groups: int, result: Spec, length: int
) -> Runner:
    """Run on from the end of each row into the next, and drop the results that lie between."""
    (*batch, _, _), (*strides, pitch, step) = patches.shape, patches.strides
    planes = spec_of(result.dtype, (*result.shape[:-2], 1, length))
    patches = spec_of(result.dtype, (*batch, 1, length), (*strides, 0, step))
    wanted = spec_of(result.dtype, result.shape, (*planes.strides[:-2], pitch // step, 1))
    runner = _by_rows(input, weight, patches, groups, planes)
    return lambda *tensors: copy(view_with(runner(*tensors), wanted), result)


def _by_filters(input: Spec, weight: Spec, patches: Spec, groups: int, result: Spec) -> Runner:
    """A transposed convolution's filters can be read in place, unless it skips taps."""
    taps = [pair for pair in zip(weight.shape[2:], weight.strides[2:], strict=True) if pair[0] > 1]
    are_even = all(outer == size * inner for (_, outer), (size, inner) in pairwise(taps))
    in_place = bool(taps) and are_even and not weight.is_contiguous
    read = weight if in_place else spec_of(weight.dtype, weight.shape)
    group, own, terms, places = _axes(patches, read, result, groups)
    depth = terms if in_place else [Axis(1, 0, 0, 0), *terms]
    problem = Contraction(result.dtype, group, places, own, depth)
    runner = _contracted("convolution", problem, (input, weight), result)
    return runner if in_place else _with_contiguous(runner, weight)


def _plane_length(patches: Spec, result: Spec) -> int:
    """Return how many windows there are from a plane's first to its last, if they lie evenly."""
    (rows, length), (pitch, step) = result.shape[-2:], patches.strides[-2:]
    is_even = len(result.shape) > 3 and 0 < step * length <= pitch and not pitch % step
    return (rows - 1) * (pitch // step) + length if is_even else 0


def convolution(
    input: Spec, weight: Spec, *, windows: Windows, groups: int, is_quantized: bool, result: Spec
) -> Runner | None:
    if is_quantized:
        return None
    plainly = partial(_plain_convolution, input, weight, windows, groups, result)
    if not winograd.suits(input, result, windows, groups):
        return plainly()
    composed = partial(nn.convolution.composite, windows=windows, groups=groups, is_quantized=False)
    return winograd.convolution(input, weight, windows, result, lambda: plainly() or composed)


def _plain_convolution(
    input: Spec, weight: Spec, windows: Windows, groups: int, result: Spec
) -> Runner | None:
    """The lanes run along a row, a plane or the filters, whichever wastes least."""
    patches = _patches(input, weight, result, windows, groups)
    if patches is None or patches.is_contiguous:
        return None
    lanes, (rows, length) = launch.target().lanes(result.dtype), result.shape[-2:]
    plane, filters = _plane_length(patches, result), weight.shape[0] // groups
    by_rows = _filled(length, lanes)
    by_planes = plane and _filled(plane, lanes) * rows * length / plane - _CROPPING_COST
    gathering = 1 if patches.strides[-1] <= 2 else filters / (filters + _LANE_COST)
    width, depth = tile_width(launch.target(), result.dtype, filters), math.prod(weight.shape[1:])
    by_filters = _filled(filters, width) * min(width / lanes, 1) * depth / (depth + _LANE_COST)
    if max(by_rows, by_planes) * gathering > by_filters:
        if by_planes > by_rows:
            return _by_planes(input, weight, patches, groups, result, plane)
        return _by_rows(input, weight, patches, groups, result)
    return _by_filters(input, weight, patches, groups, result)


def _turned(axes: Sequence[Axis]) -> list[Axis]:
    return [axis._replace(b=axis.out, out=axis.b) for axis in axes]


def matched_filters(
    input: Spec, output: Spec, *, windows: Windows, groups: int, result: Spec
) -> Runner | None:
    plainly = partial(_plain_matched_filters, input, output, windows, groups, result)
    if not winograd.suits(input, output, windows, groups):
        return plainly()
    composed = partial(nn.matched_filters.composite, windows=windows, groups=groups)
    return winograd.matched_filters(input, output, windows, result, lambda: plainly() or composed)


def _plain_matched_filters(
    input: Spec, output: Spec, windows: Windows, groups: int, result: Spec
) -> Runner | None:
    if (patches := _patches(input, result, output, windows, groups)) is None:
        return None
    group, own, terms, places = _axes(patches, result, spec_of(output.dtype, output.shape), groups)
    group, own = _turned([group, own])
    problem = Contraction(result.dtype, group, _turned(terms), own, _turned(places))
    return _with_contiguous(
        _contracted("matched filters", problem, (input, output), result), output
    )


def _recurrent(
    name: str, operands: tuple[Spec, ...], result: tuple[Spec, ...], **options: Any
) -> Runner | None:
    weight, gates, steps = operands[0], operands[2], options["steps"]
    if steps < _FEWEST_STEPS or weight.nbytes > _MOST_RECURRENT_BYTES or not gates.numel:
        return None
    if is_tiny(gates.shape[0] * weight.numel, weight, gates):
        return None
    state = spec_of(weight.dtype, (gates.shape[0] // steps, weight.shape[1]))
    routine = plan_recurrence(launch.target(), state=state, **options)
    runner = KernelRunner(name, routine, operands, result)

    def run(*tensors: Tensor | None) -> Any:
        pairs = zip(tensors, operands, strict=True)
        return runner(*[copy(0, spec) if t is None else contiguous(t) for t, spec in pairs])

    return run


def recurrence(weight: Spec, bias: Spec | None, *others: Spec, **options: Any) -> Runner | None:
    operands = weight, spec_of(weight.dtype, weight.shape[:1]), *others
    return _recurrent("recurrence", operands, is_backward=False, **options)


def unwound(*operands: Spec, **options: Any) -> Runner | None:
    return _recurrent("unwound recurrence", operands, is_backward=True, **options)

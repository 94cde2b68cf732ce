"""Runs convolutions and recurrences by kernels of their own, if that beats matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..._backends.cpu import launch
from ..._core.spec import Spec, spec_of
from ..._kernel.matmul.convolution import plan_convolution
from ..._kernel.matmul.indexed import Contraction, plan_contraction
from ..._kernel.matmul.problem import Axis
from ..._kernel.matmul.recurrent import plan_recurrence
from ..._kernel.reductions import SUM
from ..._prims import Tensor, contiguous, copy, reduce, view_with
from ..._prims.nn import FEW_FILTERS, Windows, patches_of
from ..._prims.routines import Runner
from .products import is_tiny
from .runners import KernelRunner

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


def convolution(
    input: Spec, weight: Spec, *, windows: Windows, groups: int, is_quantized: bool, result: Spec
) -> Runner | None:
    patches, filters = (
        _patches(input, weight, result, windows, groups),
        spec_of(weight.dtype, weight.shape),
    )
    if patches is None or patches.is_contiguous or is_quantized:
        return None
    length, lanes = result.shape[-1], (target := launch.target()).lanes(result.dtype)
    if length >= lanes and -length % lanes <= length // 3:
        routine = plan_convolution(target, patches, groups, result)
        return _with_contiguous(
            KernelRunner("convolution", routine, (input, weight), result), weight
        )
    group, own, terms, places = _axes(patches, filters, result, groups)
    problem = Contraction(result.dtype, group, places, own, [Axis(1, 0, 0, 0), *terms])
    return _with_contiguous(_contracted("convolution", problem, (input, weight), result), weight)


def _turned(axes: Sequence[Axis]) -> list[Axis]:
    return [axis._replace(b=axis.out, out=axis.b) for axis in axes]


def matched_filters(
    input: Spec, output: Spec, *, windows: Windows, groups: int, result: Spec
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

"""Sampling images and volumes at the points of a grid."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from ..._core import dtypes, layout
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, cast, constant_in, gather, linear_in
from ..checks import check_choice, check_floating
from ..creation import linspace
from ..layouts import finish
from ..precision import widen
from .common import along, check_filled, check_operand_dtypes
from .resampling import cubic_weights


class _Tap(NamedTuple):
    """One neighbour of each point along one dimension. Where it is outside, its offset is 0."""

    offset: Tensor
    is_inside: Tensor
    weight: Tensor | None


def _confined(position: Tensor, size: int, padding_mode: str, align_corners: bool) -> Tensor:
    if padding_mode == "zeros":
        return position
    low, span = (0.0, size - 1) if align_corners else (-0.5, size)
    if padding_mode == "reflection" and span:
        within = (position - low).abs().fmod(2 * span)
        position = within.where(within < span, 2 * span - within) + low
    position = position.where(position > 0, 0)  # NaN goes to the first element.
    return position.where(position < size - 1, size - 1)


def _taps(
    coordinate: Tensor, size: int, stride: int, mode: str, padding_mode: str, align_corners: bool
) -> list[_Tap]:
    def confined(position: Tensor) -> Tensor:
        return _confined(position, size, padding_mode, align_corners)

    def tap(position: Tensor, weight: Tensor | None) -> _Tap:
        is_inside = (position >= 0) & (position < size)
        index = position.where(is_inside, 0)
        # Processors convert vectors of floats to 32-bit integers much faster than to wider ones.
        narrow = dtypes.int32 if size * abs(stride) < 1 << 31 else dtypes.int64
        return _Tap(cast(cast(index, narrow) * stride, dtypes.int64), is_inside, weight)

    shifted = coordinate + 1
    position = shifted * ((size - 1) / 2) if align_corners else shifted * (size / 2) - 0.5
    if mode == "nearest":
        return [tap(confined(position).round(), None)]
    position = position if mode == "bicubic" else confined(position)
    below = position.floor()
    fraction = position - below
    if mode == "bilinear":
        return [tap(below, 1 - fraction), tap(below + 1, fraction)]
    weights = cubic_weights(fraction)
    return [tap(confined(below + step), weight) for step, weight in enumerate(weights, -1)]


def _blend(
    read: Callable[[Tensor], Tensor], axes: Sequence[Sequence[_Tap]], outer: _Tap | None = None
) -> Tensor:
    """Return the weighted sum over every choice of one tap from each axis, after `outer`."""
    terms = []
    for tap in axes[0]:
        if outer is not None:
            tap = _Tap(outer.offset + tap.offset, outer.is_inside & tap.is_inside, tap.weight)
        if len(axes) > 1:
            value = _blend(read, axes[1:], tap)
        else:
            value = widen(read(tap.offset)).where(tap.is_inside, 0)
        terms.append(value if tap.weight is None else value * tap.weight)
    return sum(terms[1:], terms[0])


@op
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Sample images or volumes at a grid of (x, y) or (x, y, z) points, which span -1 to 1.

    The modes are "bilinear", "nearest" and, for images, "bicubic". Outside the input are "zeros",
    its "border" or its "reflection".

    >>> image, grid = rushlight.tensor([[[[2.0, 4.0]]]]), rushlight.zeros(1, 1, 1, 2)
    >>> rushlight.nn.functional.grid_sample(image, grid, align_corners=True)
    tensor([[[[3.]]]])
    """
    check_choice("mode", mode, ("bilinear", "nearest", "bicubic"))
    check_choice("padding_mode", padding_mode, ("zeros", "border", "reflection"))
    dtype, spec, points = check_floating(input._spec.dtype), input._spec, grid._spec.shape
    check_operand_dtypes(input, grid=grid)
    count = input.ndim - 2
    if count not in (2, 3) or (grid.ndim, *points[:1], *points[-1:]) != (
        input.ndim,
        spec.shape[0],
        count,
    ):
        raise RuntimeError(
            f"the input has shape {list(spec.shape)} and the grid {list(points)}, but they must "
            "be (N, C, H, W) and (N, h, w, 2), or (N, C, D, H, W) and (N, d, h, w, 3)"
        )
    if mode == "bicubic" and count == 3:
        raise RuntimeError("the input is 5-d, but bicubic sampling needs it to be 4-d")
    check_filled(input, count)
    coordinates = reversed(widen(grid).unsqueeze(1).unbind(-1))
    axes = [
        _taps(coordinate, size, stride, mode, padding_mode, bool(align_corners))
        for coordinate, size, stride in zip(
            coordinates, spec.shape[2:], spec.strides[2:], strict=True
        )
    ]
    taken = spec_of(dtype, spec.shape[:2] + points[1:-1], spec.strides[:2] + (0,) * count)
    result = _blend(partial(gather, input, taken), axes)
    if mode == "nearest":
        result = linear_in(constant_in(result, grid), grid)
    return finish(result, dtype)


@op
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """Return the grid with which `grid_sample` applies a batch of 2 x 3 or 3 x 4 affine maps.

    >>> theta = rushlight.eye(2, 3)[None]
    >>> rushlight.nn.functional.affine_grid(theta, (1, 1, 1, 2), align_corners=True)
    tensor([[[[-1.,  0.],
              [ 1.,  0.]]]])
    """
    sizes, dtype = layout.integers(size), theta._spec.dtype
    count = len(sizes) - 2
    if not dtype.is_floating_point:
        raise ValueError(f"theta has type {dtype}, but it must have a floating-point type")
    if count not in (2, 3):
        raise NotImplementedError(f"size is {list(sizes)}, but it must have 4 or 5 numbers")
    if min(sizes) < 1:
        raise ValueError(f"size is {list(sizes)}, but its numbers must be positive")
    if theta._spec.shape != (sizes[0], count, count + 1):
        raise ValueError(
            f"theta has shape {list(theta.shape)}, but it must be {[sizes[0], count, count + 1]}"
        )
    *columns, grid = widen(theta)[(slice(None), *[None] * count)].unbind(-1)
    for axis, (length, column) in enumerate(zip(sizes[2:], reversed(columns), strict=True)):
        # These round as PyTorch's do, which decides where nearest sampling breaks a tie.
        steps = linspace(-1 if length > 1 else 0, 1, length, dtype=grid._spec.dtype)
        steps = steps if align_corners else steps * (length - 1) / length
        grid = grid + column * along(steps, axis, count + 1)
    return finish(grid, dtype)

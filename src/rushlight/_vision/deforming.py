"""Deformable convolution: a product of the weights and windows whose taps have each been moved."""

from __future__ import annotations

from typing import NamedTuple

from .._autograd.backward import grad as gradients_of
from .._autograd.modes import enable_grad
from .._core.dtypes import int64
from .._core.spec import spec_of
from .._dispatch import op
from .._ops.blocks import blocks
from .._ops.checks import check_floating, check_rank
from .._ops.layouts import finish
from .._ops.nn.common import check_operand_dtypes
from .._ops.precision import widen
from .._ops.shaping import cat
from .._prims import Tensor, cast, gather, positions

_MOST_WINDOWS = 1 << 23  # In elements, at one time.


class Geometry(NamedTuple):
    stride: tuple[int, int]
    padding: tuple[int, int]
    dilation: tuple[int, int]
    groups: int
    offset_groups: int


def _check(
    input: Tensor, weight: Tensor, offset: Tensor, mask: Tensor | None, bias: Tensor, how: Geometry
) -> None:
    for name, each in ("the input", input), ("the weight", weight), ("the offset", offset):
        check_rank(name, each, 4)
    check_floating(input.dtype)
    check_operand_dtypes(input, weight=weight, offset=offset, mask=mask, bias=bias)
    (batch, channels, *sizes), (filters, share, *kernel) = input.shape, weight.shape
    if min(*kernel, *sizes, *how.stride, *how.dilation) < 1 or min(how.padding) < 0:
        raise RuntimeError(
            f"the image {sizes}, kernel {kernel}, stride {list(how.stride)} and dilation "
            f"{list(how.dilation)} must be positive, and the padding {list(how.padding)} at least 0"
        )
    if not how.groups or share * how.groups != channels or filters % how.groups:
        raise RuntimeError(
            f"a weight of shape {list(weight.shape)} cannot take {channels} channels"
        )
    if channels % how.offset_groups:
        raise RuntimeError(f"{how.offset_groups} offset groups cannot share {channels} channels")
    out = [
        (sizes[i] + 2 * how.padding[i] - how.dilation[i] * (kernel[i] - 1) - 1) // how.stride[i] + 1
        for i in (0, 1)
    ]
    if min(out) < 1:
        raise RuntimeError(f"the kernel does not fit: the output would have size {out}")
    taps = how.offset_groups * kernel[0] * kernel[1]
    for name, given, shape in (
        ("offset", offset, [batch, 2 * taps, *out]),
        ("mask", mask, [batch, taps, *out]),
        ("bias", bias, [filters]),
    ):
        if given is not None and list(given.shape) != shape:
            raise RuntimeError(f"{name}.shape is not valid: {list(given.shape)} must be {shape}")


def _neighbours(point: Tensor, size: int, stride: int) -> list[tuple[Tensor, Tensor]]:
    """Return the offset and weight of the pixel on each side of points. Outside are zeros."""
    below, found = point.detach().floor(), []
    for pixel, weight in (below, 1 - (point - below)), (below + 1, point - below):
        is_inside = (pixel >= 0) & (pixel < size)
        found.append((cast(pixel.where(is_inside, 0), int64) * stride, weight.where(is_inside, 0)))
    return found


def _windows(
    images: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    kernel: tuple[int, ...],
    top: int,
    how: Geometry,
) -> Tensor:
    """Return (image, row, column, tap's row, tap's column, channel) for the rows from `top` on."""
    (batch, channels, *sizes), out, steps = images.shape, offset.shape[2:], images.stride()
    split = batch, how.offset_groups, *kernel
    moves = widen(offset).reshape(*split, 2, *out).permute(4, 0, 5, 6, 2, 3, 1)[..., None]
    axes = []
    for axis, first in enumerate((top, 0)):
        starts = (positions(out[axis]) + first) * how.stride[axis] - how.padding[axis]
        places = starts[:, None, None] + positions(kernel[axis]) * how.dilation[axis]
        point = places.view(-1, 1, kernel[axis], *[1] * (3 - axis)) + moves[axis]
        axes.append(_neighbours(point, sizes[axis], steps[2 + axis]))
    share = channels // how.offset_groups
    shape = batch, *out, *kernel, how.offset_groups, share
    layout = spec_of(images.dtype, shape, (steps[0], 0, 0, 0, 0, share * steps[1], steps[1]))
    terms = [
        gather(images, layout, row + column) * (row_weight * column_weight)
        for row, row_weight in axes[0]
        for column, column_weight in axes[1]
    ]
    blend = sum(terms[1:], terms[0])
    if mask is not None:
        blend = blend * mask.reshape(*split, *out).permute(0, 4, 5, 2, 3, 1)[..., None]
    return blend.flatten(-2)


@op
def deform_conv2d(
    input: Tensor, weight: Tensor, offset: Tensor, mask: Tensor | None, bias: Tensor, how: Geometry
) -> Tensor:
    """Convolve, reading each tap at its own (dy, dx) from `offset`, and scaling it by `mask`."""
    _check(input, weight, offset, mask, bias, how)
    (batch, _, height, width), kernel = offset.shape, weight.shape[2:]
    images = finish(widen(input), widen(input).dtype, True)
    filters = widen(weight).unflatten(0, (how.groups, -1)).permute(0, 3, 4, 2, 1).flatten(1, 3)
    most_rows = _MOST_WINDOWS // max(width * kernel.numel() * input.shape[1], 1)
    parts = []
    for some, rows in (
        blocks((batch, height), most_rows) if batch else [(slice(0), slice(0, height))]
    ):
        scales = None if mask is None else mask[some, :, rows]
        windows = _windows(images[some], offset[some, :, rows], scales, kernel, rows.start, how)
        by_group = windows.flatten(0, 2).unflatten(-1, (how.groups, -1)).permute(3, 0, 1, 2, 4)
        parts.append((by_group.flatten(2) @ filters).transpose(0, 1).flatten(1))
    result = (cat(parts) + bias).view(batch, height, width, len(bias))
    return finish(result.permute(0, 3, 1, 2), input.dtype)


def deform_conv2d_gradients(
    grad: Tensor, operands: list[Tensor], use_mask: bool, how: Geometry
) -> tuple[Tensor, ...]:
    """Return the gradients of the input, weight, offset, mask and bias, by running it again."""
    with enable_grad():
        input, weight, offset, mask, bias = leaves = [x.detach().requires_grad_() for x in operands]
        result = deform_conv2d(input, weight, offset, mask if use_mask else None, bias, how)
    return gradients_of(result, leaves, grad, materialize_grads=True)  # type: ignore[no-any-return]

"""Sliding windows: reading them as a view, and adding them back into an image."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

from ..._core.dtypes import Scalar
from ..._core.layout import Shape
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, assign, copy, nn, view, view_with
from ..._prims.nn import Window, Windows, patches_of
from ..layouts import finish
from ..precision import widen
from .common import Sizes, check_filled, check_spatial, finish_like, per_axis, runs_along_channels
from .padding import with_margins


def windows_of(
    count: int, kernel_size: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes
) -> list[Window]:
    margins = per_axis("padding", padding, count, 0)
    fields = (
        per_axis("kernel_size", kernel_size, count, 1),
        per_axis("stride", stride, count, 1),
        per_axis("dilation", dilation, count, 1),
    )
    return list(map(Window, *fields, margins, margins))


def count_places(sizes: Sequence[int], windows: Sequence[Window]) -> Shape:
    places = tuple(map(Window.places, windows, sizes))
    if min(places) < 1:
        padded = [w.before + size + w.after for w, size in zip(windows, sizes, strict=True)]
        raise RuntimeError(
            f"the kernel spans {[window.span for window in windows]}, which does not fit in the "
            f"padded input's size {padded}"
        )
    return places


def padded_for(
    input: Tensor, windows: Sequence[Window], fill: Scalar = 0, *, per_channel: bool = False
) -> Tensor:
    """Add the windows' margins.

    If the channels will not be mixed, they stay last in memory when that suits a kernel.
    """
    margins = [(window.before, window.after) for window in windows]
    channels_last = per_channel and input.ndim == len(windows) + 2 and runs_along_channels(input)
    return with_margins(input, margins, fill, channels_last=channels_last)


def slide(
    input: Tensor, windows: Sequence[Window], fill: Scalar = 0, *, per_channel: bool = False
) -> Tensor:
    """View (..., *sizes), padded with `fill`, as (..., *taps, *places)."""
    places = count_places(input._spec.shape[-len(windows) :], windows)
    padded = padded_for(input, windows, fill, per_channel=per_channel)
    return view_with(padded, patches_of(padded._spec, windows, places))


def overlap_add(
    part: Callable[[tuple[slice, ...]], Tensor], windows: Sequence[Window], sizes: Shape
) -> Tensor:
    """Undo `slide`, summing where windows overlap. `part` gives its tensor at a block of taps."""
    count, result = len(windows), None
    padded = tuple([w.before + size + w.after for w, size in zip(windows, sizes, strict=True)])
    # Taps that lie within one stride of each other never meet, so they are added together.
    together = [(window.stride - 1) // window.dilation + 1 for window in windows]
    cuts = [
        [slice(start, start + length) for start in range(0, window.taps, length)]
        for window, length in zip(windows, together, strict=True)
    ]
    for taps in itertools.product(*cuts):
        piece = part(taps)
        shape = piece._spec.shape
        if result is None:
            result = copy(0, spec_of(piece._spec.dtype, shape[: -2 * count] + padded))
        patches = view_with(result, patches_of(result._spec, windows, shape[-count:]))
        target = patches[(..., *taps, *[slice(None)] * count)]
        assign(target, target + piece, is_fresh=True)
    assert result is not None
    cropped = with_margins(result, [(-window.before, -window.after) for window in windows])
    return finish(cropped, result._spec.dtype)


def _add_patches(patches: Tensor, *, windows: Windows, sizes: Shape) -> Tensor:
    places = [slice(None)] * len(windows)
    return overlap_add(lambda taps: patches[(..., *taps, *places)], windows, sizes)


nn.fold.composite = _add_patches
nn.fold.derivative("patches")(lambda grad, windows: slide(grad, windows))


@op
def unfold(
    input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """Copy each patch of (batch, channels, height, width) images into a column.

    >>> rushlight.nn.functional.unfold(rushlight.tensor([[[[1.0, 2.0, 3.0]]]]), (1, 2))
    tensor([[[1., 2.],
             [2., 3.]]])
    """
    check_spatial(input, 2)
    check_filled(input, 3)
    patches = slide(input, windows_of(2, kernel_size, stride, padding, dilation))
    shape = patches._spec.shape
    columns = copy(patches, spec_of(input._spec.dtype, shape))
    return view(columns, (*shape[:-5], math.prod(shape[-5:-2]), math.prod(shape[-2:])), None)


@op
def fold(
    input: Tensor,
    output_size: Sizes,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> Tensor:
    """Put the columns that `unfold` makes back into images, summing where the patches overlap.

    >>> rushlight.nn.functional.fold(rushlight.ones(1, 2, 2), (1, 3), (1, 2))
    tensor([[[[1., 2., 1.]]]])
    """
    check_spatial(input, 1)
    check_filled(input, 2)
    windows = windows_of(2, kernel_size, stride, padding, dilation)
    sizes = per_axis("output_size", output_size, 2, 0)
    taps, places = [window.taps for window in windows], count_places(sizes, windows)
    *batch, rows, columns = input._spec.shape
    if rows % math.prod(taps) or columns != math.prod(places):
        raise RuntimeError(
            f"the input has shape {list(input.shape)}, but it must have a multiple of "
            f"{math.prod(taps)} rows, and {math.prod(places)} columns"
        )
    patches = input.view(*batch, rows // math.prod(taps), *taps, *places)
    return finish(nn.fold(widen(patches), windows=tuple(windows), sizes=sizes), input._spec.dtype)


def _check_shuffle(input: Tensor, factor: int) -> None:
    if input.ndim < 3:
        raise RuntimeError(f"the input has shape {list(input.shape)}, but it must be at least 3-d")
    if factor < 1:
        raise RuntimeError(f"the factor is {factor}, but it must be positive")


def _regrouped(input: Tensor, split: Shape, order: Shape, merged: Shape) -> Tensor:
    """Split the last three dimensions into five, reorder those, and merge them into three again."""
    batch = input._spec.shape[:-3]
    moved = input.view(batch + split).permute(*range(len(batch)), *[dim - 5 for dim in order])
    result = view(copy(moved, spec_of(input._spec.dtype, moved._spec.shape)), batch + merged, None)
    return finish_like(result, input)


@op
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Spread each group of `upscale_factor ** 2` channels over a square of pixels.

    >>> rushlight.nn.functional.pixel_shuffle(rushlight.arange(4).view(4, 1, 1), 2)
    tensor([[[0, 1],
             [2, 3]]])
    """
    side = upscale_factor
    _check_shuffle(input, side)
    channels, height, width = input._spec.shape[-3:]
    if channels % side**2:
        raise RuntimeError(f"the input has {channels} channels, but needs a multiple of {side**2}")
    channels //= side**2
    merged = channels, height * side, width * side
    return _regrouped(input, (channels, side, side, height, width), (0, 3, 1, 4, 2), merged)


@op
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """Turn each square of pixels into channels, undoing `pixel_shuffle`.

    >>> rushlight.nn.functional.pixel_unshuffle(rushlight.zeros(1, 4, 6), 2).shape
    torch.Size([4, 2, 3])
    """
    side = downscale_factor
    _check_shuffle(input, side)
    channels, height, width = input._spec.shape[-3:]
    if height % side or width % side:
        raise RuntimeError(f"the image is {height} by {width}, but both must divide by {side}")
    height, width = height // side, width // side
    merged = channels * side**2, height, width
    return _regrouped(input, (channels, height, side, width, side), (0, 2, 4, 1, 3), merged)

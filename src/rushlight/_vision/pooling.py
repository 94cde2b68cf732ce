"""The largest pixel of each bin of each region."""

from __future__ import annotations

from .._core.dtypes import int32, int64
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._dispatch import op
from .._kernel.primitives import ADD
from .._ops.layouts import finish
from .._ops.precision import LARGEST, widen
from .._prims import Tensor, cast, composite, gather, positions, scatter
from . import bins as binning


def rounded_corners(rois: Tensor, axis: int, scale: float) -> tuple[Tensor, Tensor]:
    """Return the pixels nearest to where regions start and end. Halves round away from zero."""
    ends = rois[:, 2 - axis :: 2, None] * scale
    ends = ends.trunc() + (2 * ends.frac()).trunc()
    return ends[:, :1], ends[:, 1:]


def pixel_edges(first: Tensor, length: Tensor, bins: int, limit: int) -> tuple[Tensor, Tensor]:
    """Return where bins start and stop, as (region, bin, 1). Neighbours share a pixel they cut."""
    cuts = positions(bins + 1)[:, None] * (length.clamp(min=1) / bins)
    start, stop = first + cuts[:, :-1].floor(), first + cuts[:, 1:].ceil()
    return _pixel(start, limit), _pixel(stop, limit)


def _pixel(place: Tensor, limit: int) -> Tensor:
    return cast(place.where(place > 0, 0).clamp(max=limit), int64)


def _edges(rois: Tensor, axis: int, scale: float, bins: int, size: int) -> tuple[Tensor, Tensor]:
    first, last = rounded_corners(rois, axis, scale)
    return pixel_edges(first, last - first + 1, bins, size)


def _taps(start: Tensor, stop: Tensor, most: int) -> Tensor:
    """Return the pixels of bins along an axis. A short bin repeats its last."""
    return (start + positions(most)).minimum(stop - 1).clamp(min=0)


@composite
def _pooled(
    input: Tensor, rois: Tensor, *, scale: float, bins: tuple[int, int]
) -> tuple[Tensor, Tensor]:
    (_, channels, height, width), dtype = input.shape, input.dtype
    if not len(rois) * channels:
        nothing = input.new_zeros(len(rois), channels, *bins)
        return nothing, cast(nothing, int32)
    rois = widen(rois)
    top, bottom = _edges(rois, 0, scale, bins[0], height)
    left, right = _edges(rois, 1, scale, bins[1], width)
    groups = binning.grouped([(bottom - top).amax(1, True), (right - left).amax(1, True)], bins)
    input = binning.for_taps(input, binning.taps_in(groups, len(rois), bins))
    starts, lowest = binning.image_offsets(input._spec, rois), -LARGEST[dtype]
    maxima, places = [], []
    for members, most_rows, most_columns in groups:
        rows = _taps(top[members], bottom[members], most_rows)
        columns = _taps(left[members], right[members], most_columns)
        offsets = binning.tap_offsets(input._spec, starts[members], rows, columns)
        layout = binning.tap_layout(input._spec, offsets.shape, False)
        taps = gather(input, layout, offsets)
        largest = taps.where(taps > lowest, lowest).amax((3, 4), True)  # NaN is passed over.
        pixels = cast(binning.as_rows(rows * width) + binning.as_columns(columns), int32)
        is_largest = gather(input, layout, offsets) == largest
        maxima.append(largest[:, :, :, 0, 0])
        places.append(binning.settled(pixels.where(is_largest, height * width).amin((3, 4))))
    largest, place = (binning.ungrouped(x, groups) for x in (maxima, places))
    is_filled = (bottom > top)[:, None] & (right > left).mT[:, None]
    place = place.where(is_filled & (place < height * width), -1)
    return finish(largest.where(is_filled, 0), dtype), finish(place, int32)


@_pooled.derivative("input")
def _by_input(
    grad: tuple[Tensor, None], rois: Tensor, result: tuple[Tensor, Tensor], input_spec: Spec
) -> Tensor:
    return unpool_bins(grad[0], rois, result[1], input_spec.shape)


_pooled.derivative("rois")(lambda grad: None)


@op
def pool_bins(
    input: Tensor, rois: Tensor, scale: float, bins: tuple[int, int]
) -> tuple[Tensor, Tensor]:
    """Return each bin's maximum and its first place in the image, or 0 and -1 for an empty bin."""
    binning.check_regions(input, rois, bins)
    return _pooled(input, rois, scale=scale, bins=bins)


@op
def unpool_bins(grad: Tensor, rois: Tensor, places: Tensor, shape: Shape) -> Tensor:
    """Return the gradient of `pool_bins` for images of this shape."""
    total, pixels = widen(grad).new_zeros(shape), shape[2] * shape[3]
    if grad.numel():
        starts = binning.image_offsets(total._spec, rois)[:, None, None, None]
        layout = spec_of(total.dtype, grad.shape, (0, pixels, 0, 0))
        offsets = starts + places.clamp(0, pixels - 1)
        scatter(total, layout, offsets, widen(grad).where(places >= 0, 0), ADD)
    return finish(total, grad.dtype)

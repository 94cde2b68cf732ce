"""The region ops that average: each bin is a weighted sum, with weights for rows and columns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from .._core.dtypes import int32, int64
from .._core.layout import Shape
from .._core.spec import Spec
from .._dispatch import op
from .._kernel.primitives import ADD
from .._ops.layouts import finish
from .._ops.precision import widen
from .._prims import Tensor, cast, composite, gather, positions, scatter
from . import bins as binning
from .bins import Group
from .pooling import pixel_edges, rounded_corners


class Sampling(NamedTuple):
    """How regions become taps. A `ratio` of None takes whole pixels, and does not interpolate."""

    scale: float
    bins: tuple[int, int]
    ratio: int | None
    is_aligned: bool
    is_sensitive: bool


class _Samples:
    """Evenly spaced points of each bin along one axis. Each blends two neighbouring pixels."""

    def __init__(self, rois: Tensor, axis: int, size: int, how: Sampling) -> None:
        assert how.ratio is not None
        ends = rois[:, 2 - axis :: 2, None] * how.scale - (0.5 if how.is_aligned else 0)
        self.start, length = ends[:, :1], ends[:, 1:] - ends[:, :1]
        self.step = (length if how.is_aligned else length.clamp(min=1)) / how.bins[axis]
        self.counts = self.step.ceil() if how.ratio <= 0 else self.step.new_full((), how.ratio)
        self.counts = self.counts.expand_as(self.step)
        self.size, self.bins = size, how.bins[axis]

    def taps(self, members: Tensor | slice, most: int) -> tuple[Tensor, Tensor]:
        start, step, counts = self.start[members], self.step[members], self.counts[members]
        tap = positions(2 * most)
        sample, is_upper = cast(tap >> 1, step.dtype), (tap & 1) == 1
        point = start + positions(self.bins)[:, None] * step + (sample + 0.5) * step / counts
        is_used = (sample < counts) & (point >= -1) & (point <= self.size)
        point = point.where(is_used, 0).clamp(0, self.size - 1)
        below = point.floor()
        weight = (point - below).where(is_upper, 1 - (point - below)) / counts
        return cast((below + is_upper).clamp(max=self.size - 1), int64), weight.where(is_used, 0)


class _Pixels:
    """The whole pixels of each bin along one axis."""

    def __init__(self, rois: Tensor, axis: int, size: int, how: Sampling) -> None:
        first, last = rounded_corners(rois, axis, how.scale)
        self.start, stop = pixel_edges(first, last - first, how.bins[axis], size - 1)
        self.lengths = stop - self.start
        self.counts, self.size, self.dtype = self.lengths.amax(1, True), size, rois.dtype

    def taps(self, members: Tensor | slice, most: int) -> tuple[Tensor, Tensor]:
        tap, lengths = positions(most), self.lengths[members]
        weight = cast(lengths, self.dtype).reciprocal().where(tap < lengths, 0)
        return (self.start[members] + tap).clamp(max=self.size - 1), weight


class _Regions:
    def __init__(self, rois: Tensor, shape: Shape, how: Sampling) -> None:
        self.rois, self.how = widen(rois), how
        kind = _Pixels if how.ratio is None else _Samples
        self.axes = [kind(self.rois, axis, shape[2 + axis], how) for axis in (0, 1)]
        if how.ratio is not None and how.ratio > 0:
            self.groups = binning.grouped_evenly(len(rois), how.ratio, how.bins)
        else:
            self.groups = binning.grouped([each.counts for each in self.axes], how.bins)

    def taps(self, images: Spec) -> Iterator[tuple[Group, Spec, Tensor, Tensor]]:
        """Yield each group, with the layout, the offsets and the weights of its taps."""
        starts = binning.image_offsets(images, self.rois)
        for group in self.groups:
            rows, row_weights = self.axes[0].taps(group.members, group.rows)
            columns, column_weights = self.axes[1].taps(group.members, group.columns)
            offsets = binning.tap_offsets(images, starts[group.members], rows, columns)
            layout = binning.tap_layout(images, offsets.shape, self.how.is_sensitive)
            weights = binning.as_rows(row_weights) * binning.as_columns(column_weights)
            yield group, layout, offsets, weights


@composite
def _averaged(input: Tensor, rois: Tensor, *, how: Sampling) -> Tensor:
    channels = input.shape[1]
    if how.is_sensitive:
        channels = binning.channels_per_bin(channels, how.bins)
    if not len(rois) * channels:
        return input.new_zeros(len(rois), channels, *how.bins)
    regions = _Regions(rois, input.shape, how)
    if not how.is_sensitive:
        input = binning.for_taps(input, 4 * binning.taps_in(regions.groups, len(rois), how.bins))
    sums = [
        binning.settled((widen(gather(input, layout, offsets)) * weights).sum((3, 4)))
        for _, layout, offsets, weights in regions.taps(input._spec)
    ]
    return finish(binning.ungrouped(sums, regions.groups), input.dtype)


@_averaged.derivative("input")
def _by_input(grad: Tensor, rois: Tensor, input_spec: Spec, how: Sampling) -> Tensor:
    return spread_bins(grad, rois, input_spec.shape, how)


_averaged.derivative("rois")(lambda grad: None)


@op
def average_bins(input: Tensor, rois: Tensor, how: Sampling) -> Tensor:
    """Return the mean of each bin of each region, as (region, channel, row, column)."""
    binning.check_regions(input, rois, how.bins)
    return _averaged(input, rois, how=how)


@op
def spread_bins(grad: Tensor, rois: Tensor, shape: Shape, how: Sampling) -> Tensor:
    """Return the gradient of `average_bins` for images of this shape."""
    by_bin = widen(grad).permute(0, 2, 3, 1).contiguous()[:, :, :, None, None]
    total = by_bin.new_zeros(shape[0], *shape[2:], shape[1]).permute(0, 3, 1, 2)
    if grad.numel():
        for group, layout, offsets, weights in _Regions(rois, shape, how).taps(total._spec):
            scatter(total, layout, offsets, by_bin[group.members] * weights, ADD)
    return finish(total, grad.dtype)


def channels_read(result: Tensor) -> Tensor:
    """Return which of the input's channels each element of a position-sensitive result is from."""
    shape = result.shape[1:]
    numbers = positions(shape.numel(), int32).to(result.device)
    return numbers.view(shape).expand(result.shape).contiguous()

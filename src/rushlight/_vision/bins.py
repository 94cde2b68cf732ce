"""Regions of interest, cut into bins, and where the pixels of each bin lie in memory.

Work on bins has six dimensions: region, row and column of the bin, row and column of the tap within
it, and channel. Channels come last, so that one tap of many channels is one vector.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._core.dtypes import int64
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._ops.blocks import blocks
from .._ops.checks import check_floating, check_rank, check_same_dtype
from .._ops.layouts import finish
from .._ops.shaping import cat
from .._prims import Tensor, array_of, cast, from_array, make_ready
from .._prims.indexing import Bounds, index_offsets

_MOST_TAPS = 1 << 22  # In one group, for one channel.
_MOST_TAPS_ALONG = 1 << 16


class Group(NamedTuple):
    """Some regions whose bins need about as many taps, and the most that any needs on each axis."""

    members: Tensor | slice
    rows: int
    columns: int


def check_regions(input: Tensor, rois: Tensor, bins: tuple[int, int]) -> None:
    check_rank("the input", input, 4)
    check_same_dtype(check_floating(input.dtype), rois.dtype, "rois")
    if rois.ndim != 2 or rois.shape[1] != 5:
        raise RuntimeError(f"rois must have shape as Tensor[K, 5], but have {list(rois.shape)}")
    if min(bins) < 1:
        raise RuntimeError(f"the output size is {list(bins)}, but it must be positive")
    if len(rois) and not input.shape[2] * input.shape[3]:
        raise RuntimeError(f"the input has shape {list(input.shape)}, so it has no pixels")


def channels_per_bin(channels: int, bins: tuple[int, int]) -> int:
    """Return the result's channels, where each bin reads channels of its own."""
    share, rest = divmod(channels, bins[0] * bins[1])
    if rest:
        raise RuntimeError(
            "input channels must be a multiple of pooling height * pooling width, but there are "
            f"{channels} for {bins[0]} * {bins[1]}"
        )
    return share


def for_taps(images: Tensor, taps: int) -> Tensor:
    """Return images with their channels last, if so many taps of each channel repay the copy."""
    pixels = images.shape[0] * images.shape[2] * images.shape[3]
    return finish(images, images.dtype, True) if 4 * taps > pixels else images


def image_offsets(images: Spec, rois: Tensor) -> Tensor:
    """Return where each region's image starts."""
    bounds = Bounds(0, 0, images.shape[0], IndexError)
    return index_offsets(cast(rois[:, 0], int64), bounds=bounds, stride=images.strides[0])


def tap_offsets(images: Spec, starts: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Return where the taps lie, given their pixels along each axis as (region, bin, tap)."""
    down, across = images.strides[2:]
    return as_rows(starts[:, None, None] + rows * down) + as_columns(columns * across)


def as_rows(taps: Tensor) -> Tensor:
    return taps[:, :, None, :, None, None]


def as_columns(taps: Tensor) -> Tensor:
    return taps[:, None, :, None, :, None]


def tap_layout(images: Spec, offsets: Shape, is_sensitive: bool) -> Spec:
    """Return the view that offsets of this shape move. Sensitive bins have their own channels."""
    channels, step, (_, height, width) = images.shape[1], images.strides[1], offsets[:3]
    if not is_sensitive:
        return spec_of(images.dtype, (*offsets[:5], channels), (0, 0, 0, 0, 0, step))
    shape = *offsets[:5], channels // (height * width)
    return spec_of(images.dtype, shape, (0, width * step, step, 0, 0, height * width * step))


def grouped(counts: list[Tensor], bins: tuple[int, int]) -> list[Group]:
    """Group regions by how many rows and columns their bins span, so that few taps are padding."""
    needed = np.maximum(array_of(cat(counts, 1))[..., 0], 1)
    if not (needed < _MOST_TAPS_ALONG).all():
        raise RuntimeError(f"rois must be finite, with bins under {_MOST_TAPS_ALONG} pixels wide")
    classes = np.ceil(np.log2(needed)) @ [32, 1]
    groups = []
    for each in np.unique(classes):
        members = np.flatnonzero(classes == each)
        rows, columns = map(int, needed[members].max(0))
        for part in _parts(len(members), rows * columns, bins):
            groups.append(Group(from_array(members[part], int64), rows, columns))
    return groups


def grouped_evenly(regions: int, count: int, bins: tuple[int, int]) -> list[Group]:
    """Do `grouped` for bins that all span as much, which needs no look at the regions."""
    return [Group(part, count, count) for part in _parts(regions, count * count, bins)]


def _parts(regions: int, taps: int, bins: tuple[int, int]) -> Iterator[slice]:
    return (part for (part,) in blocks((regions,), _MOST_TAPS // (taps * bins[0] * bins[1])))


def taps_in(groups: list[Group], regions: int, bins: tuple[int, int]) -> int:
    """Return the most taps that one channel can have."""
    return regions * bins[0] * bins[1] * max([each.rows * each.columns for each in groups])


def settled(result: Tensor) -> Tensor:
    """Compute a group's result, while its channels are last and so fill the vectors."""
    make_ready(result)
    return result


def ungrouped(results: list[Tensor], groups: list[Group]) -> Tensor:
    """Join the groups' results in the order of the regions, with the channels before the bins."""
    joined = results[0] if len(results) == 1 else cat(results)
    members = [each.members for each in groups if not isinstance(each.members, slice)]
    return (joined[cat(members).argsort()] if len(members) > 1 else joined).permute(0, 3, 1, 2)

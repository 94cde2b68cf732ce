"""Pooling to a given size, with windows that follow from it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..._core import layout
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel import reductions
from ..._prims import Tensor, clone, detached, gather, is_followed, linear_in, positions, reduce
from ..._prims.indexing import take_from_rows
from ..._prims.nn import Window, Windows
from ..checks import check_floating
from ..indexing.offsets import added, scaled
from ..precision import widen
from ..totals import total
from .common import along, check_filled, check_spatial
from .pooled import tap_dims, window_sums, winners
from .pooling import Maxima, finish_pooled, max_pool

OutputSize = int | Sequence[int | None]


def _output_sizes(count: int, input: Tensor, output_size: OutputSize) -> layout.Shape:
    check_floating(input._spec.dtype)
    shape = input._spec.shape
    asked = list(output_size) if isinstance(output_size, Sequence) else [output_size] * count
    if len(asked) != count:
        raise RuntimeError(f"output_size is {output_size}, but it must have {count} sizes")
    if len(shape) <= count:
        error = ValueError if count > 1 and isinstance(output_size, Sequence) else RuntimeError
        raise error(f"the input has shape {list(shape)}, but it must be at least {count + 1}-d")
    check_filled(input, count)
    chosen = [
        own if size is None else size for size, own in zip(asked, shape[-count:], strict=True)
    ]
    sizes = layout.integers(chosen)
    if min(sizes) < 0:
        raise RuntimeError(f"output_size is {output_size}, but no size may be negative")
    return sizes


def _adaptive_taps(olds: layout.Shape, news: layout.Shape) -> tuple[list[Tensor], list[Tensor]]:
    """Return each dimension's positions as (*taps, *news), and the masks of those that count.

    A window that is shorter than the longest repeats its last element.
    """
    count, places, masks = len(news), [], []
    for axis, (old, new) in enumerate(zip(olds, news, strict=True)):
        parts = max(new, 1)
        edges = along(positions(new) * old, count + axis, 2 * count)
        starts, lasts = edges // parts, (edges + (old - 1)) // parts
        longest = (old + 2 * parts - 1 - math.gcd(old, parts)) // parts
        taps = starts + along(positions(longest), axis, 2 * count)[(None,) * axis]
        places.append(taps.minimum(lasts))
        masks.append(taps <= lasts)
    return places, masks


def _even_windows(input: Tensor, sizes: layout.Shape) -> Windows | None:
    """Return the windows that give these sizes, if they tile the input."""
    pairs = list(zip(input._spec.shape[-len(sizes) :], sizes, strict=True))
    if not all(new and old % new == 0 for old, new in pairs):
        return None
    return tuple([Window(old // new, old // new, 1) for old, new in pairs])


def _taken(input: Tensor, places: list[Tensor]) -> Tensor:
    """Return (..., *taps, *sizes)."""
    count, spec = len(places), input._spec
    offsets = added(list(map(scaled, places, spec.strides[-count:])))
    strides = spec.strides[:-count] + (0,) * 2 * count
    taken = spec_of(spec.dtype, spec.shape[:-count] + offsets._spec.shape, strides)
    return gather(input, taken, offsets)


def adaptive_average(input: Tensor, sizes: layout.Shape) -> Tensor:
    count = len(sizes)
    divisor: Tensor | int = 1
    if windows := _even_windows(input, sizes):
        sums, divisor = window_sums(input, windows=windows), math.prod([w.taps for w in windows])
    else:
        places, masks = _adaptive_taps(input._spec.shape[-count:], sizes)
        wide = widen(_taken(input, places))
        for mask in masks:
            wide, divisor = wide.where(mask, 0), mask.sum(tuple(range(count))) * divisor
        sums = total(wide, tap_dims(wide, count))
    means = (sums / divisor).to(input._spec.dtype)
    return finish_pooled(linear_in(means, input), input, count, count < 3)


def _adaptive_mean(count: int, input: Tensor, output_size: OutputSize) -> Tensor:
    """Pooling images or volumes to one element is a plain mean, which needs no channels."""
    if count > 1 and output_size == 1 and input.ndim <= count:
        return input.mean(tuple(range(-count, 0)), True)
    sizes = _output_sizes(count, input, output_size)
    if count == 1 or max(sizes) > 1:
        check_spatial(input, count)
    return adaptive_average(input, sizes)


def _adaptive_max(input: Tensor, sizes: layout.Shape, return_indices: bool) -> Maxima:
    count = len(sizes)
    check_spatial(input, count)
    if windows := _even_windows(input, sizes):
        return max_pool(input, windows, return_indices, count < 3)
    olds = input._spec.shape[-count:]
    places, _ = _adaptive_taps(olds, sizes)
    patches = _taken(detached(input), places)
    values = reduce(reductions.MAX, patches, tap_dims(patches, count), False)
    if not (return_indices or is_followed(input)):
        return finish_pooled(values, input, count, count < 3)
    where = added(list(map(scaled, places, layout.contiguous_strides(olds))))
    indices = winners(patches, values, where, count)
    if is_followed(input):
        chosen = take_from_rows(input.flatten(-count), indices.flatten(-count))
        values = linear_in(chosen.view(values._spec.shape), input)
    results = [finish_pooled(each, input, count, count < 3) for each in (values, clone(indices))]
    return tuple(results) if return_indices else results[0]


@op
def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Return the means of `output_size` windows that cover the last dimension evenly.

    >>> x = rushlight.tensor([[1.0, 3.0, 2.0, 6.0]])
    >>> rushlight.nn.functional.adaptive_avg_pool1d(x, 2)
    tensor([[2., 4.]])
    """
    return _adaptive_mean(1, input, output_size)


@op
def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Do `adaptive_avg_pool1d` in two dimensions.

    >>> x = rushlight.arange(8.0).view(1, 2, 4)
    >>> rushlight.nn.functional.adaptive_avg_pool2d(x, (1, 2))
    tensor([[[2.5000, 4.5000]]])
    """
    return _adaptive_mean(2, input, output_size)


@op
def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Do `adaptive_avg_pool1d` in three dimensions.

    >>> x = rushlight.arange(16.0).view(1, 2, 2, 4)
    >>> rushlight.nn.functional.adaptive_avg_pool3d(x, (1, 1, 2))
    tensor([[[[6.5000, 8.5000]]]])
    """
    return _adaptive_mean(3, input, output_size)


@op
def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Maxima:
    """Return the maxima of `output_size` windows that cover the last dimension evenly.

    >>> x = rushlight.tensor([[1.0, 3.0, 2.0, 6.0]])
    >>> rushlight.nn.functional.adaptive_max_pool1d(x, 2)
    tensor([[3., 6.]])
    """
    return _adaptive_max(input, _output_sizes(1, input, output_size), return_indices)


@op
def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Maxima:
    """Do `adaptive_max_pool1d` in two dimensions. An index counts through an image by rows.

    >>> x = rushlight.arange(8.0).view(1, 2, 4)
    >>> rushlight.nn.functional.adaptive_max_pool2d(x, (1, 2))
    tensor([[[5., 7.]]])
    """
    return _adaptive_max(input, _output_sizes(2, input, output_size), return_indices)


@op
def adaptive_max_pool3d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Maxima:
    """Do `adaptive_max_pool1d` in three dimensions.

    >>> x = rushlight.arange(16.0).view(1, 2, 2, 4)
    >>> rushlight.nn.functional.adaptive_max_pool3d(x, (1, 1, 2))
    tensor([[[[13., 15.]]]])
    """
    return _adaptive_max(input, _output_sizes(3, input, output_size), return_indices)

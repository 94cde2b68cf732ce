"""Counting elements into bins."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

from ..._core.device import NoDataError
from ..._core.dtypes import DType, float32, float64, int32, int64
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.primitives import ADD, WHERE
from ..._prims import Tensor, apply, cast, copy, detached, from_array, scatter, underived
from ..._prims.indexing import take_from_rows
from ..checks import check_floating, check_least_rank
from ..creation import linspace
from ..indexing import searchsorted
from ..indexing.offsets import anywhere
from ..precision import LARGEST
from .common import NEARLY_LARGEST
from .extremes import extreme_numbers
from .results import Histogram, HistogramDD


@op
def _tally(bins: Tensor, count: int, weights: Tensor | None) -> Tensor:
    """Add each weight, or 1, to its bin. Bins are int64, and known to be below `count`."""
    weights = from_array(1, int64) if weights is None else weights
    totals, shape = copy(0, spec_of(weights._spec.dtype, (count,))), bins._spec.shape
    scatter(totals, anywhere(totals, shape), bins, weights, ADD)
    return totals


def _check_weights(weights: Tensor, input: Tensor) -> None:
    if weights._spec.shape != input._spec.shape:
        raise RuntimeError(
            f"the weights have shape {list(weights.shape)}, but they must have the input's shape "
            f"{list(input.shape)}"
        )


@op
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Count how often each of 0, 1, 2, ... occurs in a vector, or add up their weights.

    >>> rushlight.tensor([0, 2, 2]).bincount()
    tensor([1, 0, 2])
    """
    spec = input._spec
    if not spec.dtype._is_integer:
        raise NotImplementedError(f"the type must be an integer type, but it is {spec.dtype}")
    if operator.index(minlength) < 0:
        raise RuntimeError(f"minlength is {minlength}, but it must be 0 or more")
    if len(spec.shape) != 1:
        raise RuntimeError(f"expected a vector, but got shape {list(spec.shape)}")
    if not spec.numel:
        return copy(0, spec_of(int64, (minlength,)))
    least, greatest = extreme_numbers(input)
    if least < 0:
        raise RuntimeError(f"the input holds {least}, but its elements must be 0 or more")
    if weights is not None:
        _check_weights(weights, input)
        weights = weights if weights._spec.dtype is float32 else cast(weights, float64)
    return _tally(cast(input, int64), max(greatest + 1, minlength), weights)


def _check_countable(dtype: DType) -> None:
    if check_floating(dtype) not in NEARLY_LARGEST:
        raise NotImplementedError(f"{dtype} is too narrow to count in; convert it with float()")


def _bin_count(bins: int) -> int:
    if operator.index(bins) < 1:
        raise RuntimeError(f"bins is {bins}, but it must be 1 or more")
    return operator.index(bins)


def _limits(input: Tensor, given: Sequence[float] | None) -> tuple[float, float]:
    """Return the range given, or else the data's."""
    if given is None:
        try:
            given = extreme_numbers(input) if input._spec.numel else (0, 1)
        except NoDataError:
            given = (0, 1)
    if len(given) != 2:
        raise RuntimeError(f"the range is {list(given)}, but it must have two ends")
    low, high = map(float, given)
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise RuntimeError(f"the range is [{low}, {high}], but it must be finite and ascending")
    return low, high


def _around(number: float, dtype: DType) -> tuple[float, float]:
    """Return finite ends that are 1 either side of a number, or as near as the type allows."""
    centre, largest = cast(from_array(number, float64), dtype), LARGEST[dtype]
    below, above = (centre.nextafter(centre.new_tensor(end)).item() for end in (-largest, largest))
    return min(number - 1, below.real), max(number + 1, above.real)


def _span(dtype: DType, count: int, low: float, high: float) -> Tensor:
    """Return the ends of some bins, in a type that has the range to place elements between them."""
    is_vast = (high - low) * count >= NEARLY_LARGEST[dtype]
    return cast(from_array([low, high], float64), float64 if is_vast else dtype)


def _even_bins(input: Tensor, count: int, span: Tensor) -> Tensor:
    """Return a bin for every element, in range or not, rounding at each step as PyTorch does."""
    start, stop = span.unbind()
    scaled = (cast(input, span._spec.dtype) - start) * count / (stop - start)
    # Processors convert vectors of floats to int32, but to int64 only one at a time.
    return cast(cast(scaled, int32 if count < 1 << 30 else int64).clamp(0, count - 1), int64)


def _tally_within(
    input: Tensor, bins: Tensor, edges: Tensor, count: int, weights: Tensor | None
) -> Tensor:
    """Tally the elements from the first edge to the last. The rest go to a bin that is dropped."""
    is_inside = (input >= edges[0]) & (input <= edges[-1])
    totals = _tally(apply(WHERE, is_inside, bins, count), count + 1, weights)
    return copy(totals[:count], spec_of(input.dtype, (count,)))


@op(is_differentiable=False)
def histc(
    input: Tensor, bins: int = 100, min: float = 0, max: float = 0, *, out: Tensor | None = None
) -> Tensor:
    """Count the elements in equal bins from `min` to `max`, or over their range if those are equal.

    >>> rushlight.tensor([1.0, 2.0, 1.0]).histc(4, 0, 4)
    tensor([0., 2., 1., 0.])
    """
    _check_countable(input._spec.dtype)
    count, (low, high) = _bin_count(bins), _limits(input, None if min == max else (min, max))
    if low == high:
        low, high = _around(low, input.dtype)
    return _count_evenly(input, count, _span(input.dtype, count, low, high))


# A range that comes from the data differs each time. These ops take it as a tensor, to be traced.
@op
def _count_evenly(input: Tensor, count: int, span: Tensor) -> Tensor:
    return _tally_within(
        input, _even_bins(input, count, span), cast(span, input.dtype), count, None
    )


@op
def _between_edges(
    input: Tensor, edges: Tensor, span: Tensor | None, weight: Tensor | None, density: bool
) -> Tensor:
    """Edges that are evenly spaced come with their span."""
    values, count = input.reshape(-1), edges._spec.numel - 1
    if span is None:
        found = searchsorted(edges, values, right=True, out_int32=count < 1 << 30).long() - 1
    else:
        guess = _even_bins(values, count, span)  # Rounding may leave it one bin out.
        left, right = (take_from_rows(each, guess) for each in (edges, edges[1:]))
        found = guess + (values >= right) - (values < left).long()
    weights = None if weight is None else weight.reshape(-1)
    totals = _tally_within(values, found.clamp(0, count - 1), edges, count, weights)
    return totals / totals.sum() / edges.diff() if density else totals


def _given_edges(input: Tensor, bins: Tensor, range: Sequence[float] | None) -> Tensor:
    if range is not None:
        raise TypeError("got a range as well as the bins' edges, but only one is allowed")
    if len(bins.shape) != 1 or bins.shape[0] < 2 or bins.dtype is not input.dtype:
        raise RuntimeError(
            f"the edges must be a vector of 2 or more {input.dtype}, but they have shape "
            f"{list(bins.shape)} and type {bins.dtype}"
        )
    return copy(bins, spec_of(bins.dtype, bins._spec.shape))


def _edges(
    input: Tensor, bins: int | Tensor, range: Sequence[float] | None
) -> tuple[Tensor, Tensor | None]:
    """Return the edges, and their span if they are evenly spaced."""
    if isinstance(bins, Tensor):
        return _given_edges(input, bins, range), None
    count, (low, high) = _bin_count(bins), _limits(detached(input), range)
    if low == high:
        low, high = low - 0.5, high + 0.5
    return linspace(low, high, count + 1, dtype=input.dtype), _span(input.dtype, count, low, high)


def _check_like(weight: Tensor | None, values: Tensor) -> None:
    if weight is not None:
        _check_weights(weight, values)
        if weight.dtype is not values.dtype:
            raise RuntimeError(f"the weights are {weight.dtype}, but they must be {values.dtype}")


@op
def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
    out: Sequence[Tensor] | None = None,
) -> Histogram:
    """Return counts and edges, for a number of equal bins over `range` or for the edges given.

    A bin includes its left edge, and the last one its right edge too.

    >>> tuple(rushlight.tensor([1.0, 2.0, 1.0]).histogram(2, range=(0, 4)))
    (tensor([2., 1.]), tensor([0., 2., 4.]))
    """
    _check_countable(input._spec.dtype)
    _check_like(weight, input)
    edges, span = _edges(input, bins, range)
    counts = _between_edges(input, edges, span, weight, density)
    return Histogram(*[underived(each, input, bins, weight) for each in (counts, edges)])


@op(aliases_any=True)
def histogramdd(
    input: Tensor,
    bins: int | Sequence[int] | Sequence[Tensor],
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> HistogramDD:
    """Do `histogram` on points, whose coordinates are along the last dimension.

    `bins` may have a count or the edges for each coordinate, and `range` has two ends for each.

    >>> rushlight.histogramdd(rushlight.tensor([[0.0, 0.0], [1.0, 1.0], [1.0, 0.9]]), 2).hist
    tensor([[1., 0.],
            [0., 2.]])
    """
    _check_countable(input.dtype)
    check_least_rank(input, 2)
    columns = input.unbind(-1)
    each_bins = [*bins] if isinstance(bins, Sequence) else [bins] * len(columns)
    if len(each_bins) != len(columns) or (range is not None and len(range) != 2 * len(columns)):
        raise RuntimeError(
            f"the points have {len(columns)} coordinates, so bins must have as many members, and "
            "range twice as many"
        )
    cells, volumes, all_edges = (
        input.new_zeros(input.shape[:-1], dtype=int64),
        input.new_ones(()),
        [],
    )
    is_inside = cells == 0
    for n, (values, own) in enumerate(zip(columns, each_bins, strict=True)):
        _check_like(weight, values)
        edges, _ = _edges(values, own, None if range is None else range[2 * n : 2 * n + 2])
        found = searchsorted(edges, values.contiguous(), right=True) - 1
        cells = cells * (len(edges) - 1) + found.clamp(0, len(edges) - 2)
        is_inside = is_inside & (values >= edges[0]) & (values <= edges[-1])
        volumes = volumes.unsqueeze(-1) * edges.diff()
        all_edges.append(own if isinstance(own, Tensor) else underived(edges, input, weight))
    count = volumes.numel()
    totals = _tally(apply(WHERE, is_inside, cells, count), count + 1, weight)[:count]
    counts = copy(totals.view(volumes.shape), spec_of(input.dtype, volumes._spec.shape))
    counts = counts / counts.sum() / volumes if density else counts
    return HistogramDD(underived(counts, input, *each_bins, weight), tuple(all_edges))

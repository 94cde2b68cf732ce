"""Distinct elements and slices. NaN differs from everything, so each one is kept."""

from __future__ import annotations

from typing import Any

from ..._core.dtypes import bool_, int64
from ..._core.layout import wrap_dim
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, cast, detached, empty, from_array, scatter, underived
from ..._prims.indexing import compress, take_from_rows, true_positions
from ..._prims.sorting import lexsort, sort
from ..indexing.offsets import anywhere, extremes, read_slices
from ..precision import widen
from ..shaping import cat
from .common import check_ordered
from .ordering import order

_FEWEST_COUNTED = 4096


def _items(input: Tensor, dim: int | None) -> Tensor:
    """Return a view whose first dimension runs over the things to compare."""
    check_ordered(input)
    shape = input._spec.shape
    if dim is None:
        return input.reshape(-1)
    if not shape:
        raise IndexError(f"dimension {dim} was given, but the tensor has no dimensions")
    dim = wrap_dim(dim, len(shape))
    if 0 in shape[:dim] + shape[dim + 1 :]:
        raise RuntimeError(
            f"shape {list(shape)} is empty along a dimension other than {dim}, so its slices have "
            "nothing to compare"
        )
    return input.movedim(dim, 0)


def _sorted(items: Tensor, is_flat: bool, needs_origins: bool) -> tuple[Tensor, Tensor | None]:
    """Return the items in order and, if that is needed or comes free, where each was."""
    if not items._spec.numel:
        return items, None
    if not is_flat:
        origins = lexsort(widen(items).unsqueeze(-1).flatten(1).T[::-1])
        return read_slices(items, 0, origins), origins
    if not needs_origins:
        return cast(sort(widen(items)), items._spec.dtype), None
    return take_from_rows(items, origins := order(items)), origins


@op
def _runs(
    input: Tensor, dim: int | None, sorts: bool, return_inverse: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return the items, which of them start a run of equal ones, and which run each was in.

    No shape here depends on data, so as an op of its own it can be traced.
    """
    items, origins = _items(input, dim), None
    if sorts:
        items, origins = _sorted(items, dim is None, return_inverse)
    count = items._spec.shape[0]
    differs = items[1:] != items[:-1]
    if len(items._spec.shape) > 1:
        differs = differs.flatten(1).any(1)
    is_start = cat([from_array([True] * min(count, 1), bool_), differs])
    if not return_inverse:
        return items, is_start, None
    inverse = numbers = is_start.cumsum(0) - 1
    if origins is not None:
        inverse = empty(spec_of(int64, (count,)))
        scatter(inverse, anywhere(inverse, (count,)), origins, numbers)
    return items, is_start, inverse.view(input._spec.shape) if dim is None else inverse


@op
def _lengths(starts: Tensor, count: int) -> Tensor:
    return starts.diff(append=from_array([count], int64))


def _by_counting(input: Tensor, return_inverse: bool, return_counts: bool) -> Any:
    """Do `unique` with no sort, if the elements are many integers in a narrow range."""
    spec = input._spec
    if not (spec.dtype._is_integer and spec.dtype.is_signed) or spec.numel < _FEWEST_COUNTED:
        return None
    least, greatest = extremes(input)
    if greatest - least > spec.numel:
        return None
    bins = cast(input, int64).reshape(-1) - least
    counts = bins.bincount()
    is_found = counts > 0
    results = [cast(true_positions(is_found) + least, spec.dtype)]
    if return_inverse:
        results.append(read_slices(is_found.cumsum(0) - 1, 0, bins).view(spec.shape))
    if return_counts:
        results.append(compress(counts, is_found))
    return tuple(results) if len(results) > 1 else results[0]


def _merged(
    input: Tensor, dim: int | None, sorts: bool, return_inverse: bool, return_counts: bool
) -> Any:
    items, is_start, inverse = _runs(detached(input), dim, sorts, return_inverse)
    values = underived(compress(items, is_start), input)
    results = [values if dim is None else values.movedim(0, dim)]
    if inverse is not None:
        results.append(inverse)
    if return_counts:
        results.append(_lengths(true_positions(is_start), is_start._spec.numel))
    return tuple(results) if len(results) > 1 else results[0]


@op
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Return the distinct elements, or slices along `dim`, in ascending order.

    On request, also return where in the result each of the input's went, and how many each has.

    >>> rushlight.tensor([3, 1, 3]).unique(return_counts=True)
    (tensor([1, 3]), tensor([1, 2]))
    """
    counted = _by_counting(input, return_inverse, return_counts) if dim is None else None
    return _merged(input, dim, True, return_inverse, return_counts) if counted is None else counted


@op
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Do `unique`, but merge only neighbours, and leave the order as it is.

    >>> rushlight.tensor([3, 3, 1, 3]).unique_consecutive()
    tensor([3, 1, 3])
    """
    return _merged(input, dim, False, return_inverse, return_counts)

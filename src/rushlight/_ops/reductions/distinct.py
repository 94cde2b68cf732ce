"""Distinct elements and slices. NaN differs from everything, so each one is kept."""

from __future__ import annotations

from typing import Any

from ..._core.dtypes import bool_, int64
from ..._core.layout import wrap_dim
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, empty, from_array, view
from ..._prims.legacy import scatter
from ..layouts import finish
from ..precision import widen
from ..shaping import cat
from .common import check_ordered
from .ordering import arranged, column_order, order, take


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


def _runs(
    input: Tensor,
    items: Tensor,
    origins: Tensor | None,
    dim: int | None,
    return_inverse: bool,
    return_counts: bool,
) -> Any:
    """Merge neighbours that are equal. `origins` says where each item was, if they have moved."""
    count = items._spec.shape[0]
    differs = items[1:] != items[:-1]
    if len(items._spec.shape) > 1:
        differs = differs.flatten(1).any(1)
    is_start = cat([from_array([True] * min(count, 1), bool_), differs])
    starts = is_start.nonzero().view(-1)
    values = take(items, starts) if dim is None else items.index_select(0, starts)
    values = finish(values, input._spec.dtype)
    results = [values if dim is None else values.movedim(0, dim)]
    if return_inverse:
        inverse = numbers = is_start.cumsum(0) - 1
        if origins is not None:
            inverse = empty(spec_of(int64, (count,)))
            scatter(view(inverse, (count,), (0,)), origins, numbers)
        results.append(inverse.view(input._spec.shape) if dim is None else inverse)
    if return_counts:
        results.append(starts.diff(append=from_array([count], int64)))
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
    items, origins = _items(input, dim), None
    if dim is not None:
        origins = column_order(widen(items).unsqueeze(-1).flatten(1).T[::-1])
        items = items.index_select(0, origins)
    elif return_inverse:
        origins = order(items)
        items = take(items, origins)
    else:
        items = arranged(items)
    return _runs(input, items, origins, dim, return_inverse, return_counts)


@op
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Do `unique`, but merge only neighbours, and leave the order as it is.

    >>> rushlight.tensor([3, 3, 1, 3]).unique_consecutive()
    tensor([3, 1, 3])
    """
    return _runs(input, _items(input, dim), None, dim, return_inverse, return_counts)

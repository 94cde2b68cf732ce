"""Sorting, and choosing elements by their rank. Ties always keep their order."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import overload

from ..._core.dtypes import int64
from ..._core.layout import preserved_strides
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.primitives import WHERE
from ..._prims import (
    Tensor,
    apply,
    assign,
    composite,
    copy,
    detached,
    empty,
    from_array,
    positions,
    view,
)
from ..._prims.indexing import take_from_rows
from ..._prims.sorting import argselect, select
from ..._prims.structural import shared_by_ties
from ..blocks import blocks
from ..layouts import finish
from ..precision import widen
from .common import check_not_empty, check_ordered, reduced_dims, reduced_shape
from .ordering import order, to_rows
from .results import Chosen, KthValue, Median, Mode, NanMedian, Sort, TopK

_BLOCK = 1 << 20  # Elements that are put in order together, to choose one from each of their rows.


def _from_rows(rows: Tensor, input: Tensor, dim: int, *, keeps_layout: bool) -> Tensor:
    """Undo `to_rows` for a new tensor, in the input's memory order or else contiguously."""
    spec = input._spec
    if not spec.shape:
        return view(rows, (), None)
    result = rows if dim == len(spec.shape) - 1 else rows.movedim(-1, dim)
    strides = preserved_strides(spec.shape, spec.strides) if keeps_layout else None
    wanted = spec_of(rows._spec.dtype, result._spec.shape, strides)
    return result if result._spec is wanted else copy(result, wanted)


@op
def sort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool | None = False,
    out: Sequence[Tensor] | None = None,
) -> Chosen:
    """Sort along a dimension, and say where each element was. NaN is the greatest value.

    >>> tuple(rushlight.tensor([3, 1, 2]).sort())
    (tensor([1, 2, 3]), tensor([1, 2, 0]))
    """
    rows, dim = to_rows(input, dim)
    found = order(rows, descending)
    return Sort(
        *(
            _from_rows(x, input, dim, keeps_layout=True)
            for x in (take_from_rows(rows, found), found)
        )
    )


@op
def argsort(
    input: Tensor,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Return the positions that sort the tensor along a dimension.

    >>> rushlight.tensor([3, 1, 2]).argsort(descending=True)
    tensor([0, 2, 1])
    """
    rows, dim = to_rows(input, dim)
    return _from_rows(order(rows, descending), input, dim, keeps_layout=True)


@op
def msort(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Sort along the first dimension.

    >>> rushlight.tensor([[3, 1], [2, 4]]).msort()
    tensor([[2, 1],
            [3, 4]])
    """
    return sort(input, 0).values


@op
def topk(
    input: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: Sequence[Tensor] | None = None,
) -> Chosen:
    """Return the `k` greatest or least elements along a dimension, in order, and their positions.

    >>> tuple(rushlight.tensor([3, 9, 1, 7]).topk(2))
    (tensor([9, 7]), tensor([1, 3]))
    """
    rows, dim = to_rows(input, dim)
    count, length = operator.index(k), rows._spec.shape[-1]
    if not 0 <= count <= length:
        raise RuntimeError(f"k is {count}, but it must be from 0 to the dimension's size, {length}")
    found = order(rows, largest, count if input._spec.shape else 1)
    return TopK(
        *(
            _from_rows(x, input, dim, keeps_layout=False)
            for x in (take_from_rows(rows, found), found)
        )
    )


def _rows_to_choose_from(input: Tensor, dim: int) -> Tensor:
    check_not_empty(input, reduced_dims(input, operator.index(dim)))
    return to_rows(input, dim)[0]


def _chosen(
    input: Tensor, dim: int, keepdim: bool, choose: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """Return the element and the position that `choose` finds in each row, as a reduction."""
    rows = _rows_to_choose_from(input, dim)
    *batch, length = rows._spec.shape
    spec = spec_of(int64, (*batch, 1))
    keys = detached(rows)
    pieces = list(blocks(tuple(batch), _BLOCK // length)) if spec.numel else []
    if len(pieces) == 1:
        found = finish(choose(keys), int64)
    else:
        found = empty(spec)
        for block in pieces:
            assign(found[block], choose(keys[block]))
    shape = reduced_shape(input, reduced_dims(input, dim), keepdim)
    return view(take_from_rows(rows, found), shape, None), view(found, shape, None)


def _at_rank(rows: Tensor, rank: int) -> Tensor:
    return argselect(widen(rows), from_array([rank], int64))


@op
def kthvalue(
    input: Tensor,
    k: int,
    dim: int = -1,
    keepdim: bool = False,
    *,
    out: Sequence[Tensor] | None = None,
) -> Chosen:
    """Return the `k`th least element along a dimension, counting from 1, and its position.

    >>> tuple(rushlight.tensor([3, 9, 1, 7]).kthvalue(2))
    (tensor(3), tensor(0))
    """
    rank, length = operator.index(k) - 1, _rows_to_choose_from(input, dim)._spec.shape[-1]
    if not 0 <= rank < length:
        raise RuntimeError(f"k is {k}, but it must be from 1 to the dimension's size, {length}")
    return KthValue(*_chosen(input, dim, keepdim, lambda rows: _at_rank(rows, rank)))


def _middle_of_numbers(rows: Tensor) -> Tensor:
    """Return the rank of each row's median, leaving out NaN, which is last."""
    return ((rows == rows).sum(-1, True) - 1).clamp(min=0) >> 1


@composite
def _median_of_all(input: Tensor, *, skips_nan: bool) -> Tensor:
    check_ordered(input)
    dtype, last = input._spec.dtype, input._spec.numel - 1
    if last < 0:
        return copy(math.nan if dtype.is_floating_point else dtype._lowest, spec_of(dtype, ()))
    row = input.reshape(-1)
    if not dtype.is_floating_point:
        rank = from_array([last // 2], int64)
    elif skips_nan:
        rank = _middle_of_numbers(row)
    else:
        rank = apply(WHERE, row.isnan().any(0, True), last, last // 2)
    return view(finish(select(widen(row), rank), dtype), (), None)


@_median_of_all.derivative("input")
def _of_median(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    return shared_by_ties(grad, input, result, reduced_dims(input, None))


def _median_position(rows: Tensor) -> Tensor:
    found = _at_rank(rows, (rows._spec.shape[-1] - 1) // 2)
    if not rows._spec.dtype.is_floating_point:
        return found
    peaks = rows.argmax(-1, True)  # The first NaN, if there is one.
    return apply(WHERE, take_from_rows(rows, peaks).isnan(), peaks, found)


def _nanmedian_position(rows: Tensor) -> Tensor:
    return argselect(widen(rows), _middle_of_numbers(rows))


@overload
def median(input: Tensor) -> Tensor: ...
@overload
def median(
    input: Tensor, dim: int, keepdim: bool = False, *, out: Sequence[Tensor] | None = None
) -> Chosen: ...
@op
def median(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    out: Sequence[Tensor] | None = None,
) -> Tensor | Chosen:
    """Return the middle element, or the lower of two; with `dim`, also its position.

    >>> rushlight.tensor([4, 1, 3, 2]).median()
    tensor(2)
    """
    if dim is None:
        return _median_of_all(input, skips_nan=False)
    return Median(*_chosen(input, dim, keepdim, _median_position))


@overload
def nanmedian(input: Tensor) -> Tensor: ...
@overload
def nanmedian(
    input: Tensor, dim: int, keepdim: bool = False, *, out: Sequence[Tensor] | None = None
) -> Chosen: ...
@op
def nanmedian(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    out: Sequence[Tensor] | None = None,
) -> Tensor | Chosen:
    """Do `median`, leaving out NaN.

    >>> rushlight.tensor([4.0, rushlight.nan, 1.0, 2.0]).nanmedian()
    tensor(2.)
    """
    if dim is None:
        return _median_of_all(input, skips_nan=True)
    return NanMedian(*_chosen(input, dim, keepdim, _nanmedian_position))


def _mode_position(rows: Tensor) -> Tensor:
    found = order(rows)
    values, places = take_from_rows(rows, found), positions(rows._spec.shape[-1])
    starts = apply(WHERE, values != values.roll(1, -1), places, 0).cummax(-1).values
    end_of_longest = (places - starts).argmax(-1, True)
    return take_from_rows(found, end_of_longest)


@op
def mode(
    input: Tensor, dim: int = -1, keepdim: bool = False, *, out: Sequence[Tensor] | None = None
) -> Chosen:
    """Return the commonest value along a dimension, the least if several tie, and its last place.

    >>> tuple(rushlight.tensor([2, 7, 7, 1]).mode())
    (tensor(7), tensor(2))
    """
    return Mode(*_chosen(input, dim, keepdim, _mode_position))

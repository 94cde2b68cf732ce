"""Ops that follow a mask."""

from __future__ import annotations

import operator
from contextlib import suppress
from functools import partial
from typing import Any, Literal, overload

from ..._core import layout
from ..._core.device import NoDataError
from ..._core.dtypes import Array, DType, Scalar, bool_, int64
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.primitives import WHERE
from ..._prims import (
    Operand,
    Tensor,
    apply,
    assign,
    broadcast,
    cast,
    check,
    check_distinct,
    check_none,
    contiguous,
    copy,
    is_batched,
    positions,
    scatter,
    view,
)
from ..._prims.indexing import (
    compress,
    coordinates,
    flat_offsets,
    search,
    true_coordinates,
    true_positions,
)
from ..checks import check_same_dtype
from ..precision import widen
from ..scalars import check_fits, fill_value
from .keys import MASK_TYPES
from .offsets import anywhere, dense_copy, flattened, with_dimension

__all__ = [
    "argwhere",
    "masked_fill",
    "masked_scatter",
    "masked_select",
    "nonzero",
    "nonzero_static",
]


def _check_array_fits(dtype: DType, number: Array) -> None:
    check_fits(number.item(), dtype)


def fill_operand(value: Any, target: Tensor) -> Operand:
    """Do `fill_value` for a target's type, but leave a 0-d tensor as one."""
    dtype = target._spec.dtype
    if not isinstance(value, Tensor) or value._spec.shape:
        return fill_value(value, dtype)
    if value._spec.dtype is not dtype:
        check(partial(_check_array_fits, dtype), widen(value))
    return cast(value, dtype)


def replaced_where(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """Return a new tensor with `value`, which has the type of `input`, where the mask is set."""
    return apply(WHERE, cast(mask, bool_), value, input)


def _check_mask(mask: Tensor) -> None:
    if mask._spec.dtype not in MASK_TYPES:
        raise RuntimeError(f"the mask must be of type bool or uint8, not {mask._spec.dtype}")


@op
def masked_select(input: Tensor, mask: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the elements where `mask` is true, in row-major order. The two broadcast.

    >>> x = rushlight.tensor([[1, -2], [-3, 4]])
    >>> x.masked_select(x > 0)
    tensor([1, 4])
    """
    _check_mask(mask)
    if mask._spec.shape != input._spec.shape:
        shape = layout.broadcast_shapes(input._spec.shape, mask._spec.shape)
        input, mask = broadcast(input, shape), broadcast(mask, shape)
    return compress(input, cast(mask, bool_))


@op
def masked_fill(input: Tensor, mask: Tensor, value: Tensor | Scalar) -> Tensor:
    """Return a copy that has `value` where `mask` is true.

    >>> scores = rushlight.tensor([1.0, 2.0, 3.0])
    >>> scores.masked_fill(rushlight.tensor([False, False, True]), -rushlight.inf)
    tensor([1., 2., -inf])
    """
    _check_mask(mask)
    return contiguous(replaced_where(input, mask, fill_operand(value, input)))


@op(writes=True)
def masked_fill_(input: Tensor, mask: Tensor, value: Tensor | Scalar) -> Tensor:
    """Do `masked_fill` in place, and return the tensor."""
    _check_mask(mask)
    mask = broadcast(mask, input._spec.shape)
    assign(input, replaced_where(input, mask, fill_operand(value, input)), is_fresh=True)
    return input


@op
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Return a copy that has the elements of `source`, one after another, where `mask` is true.

    >>> mask = rushlight.tensor([True, False, True])
    >>> rushlight.zeros(3).masked_scatter(mask, rushlight.tensor([5.0, 6.0, 7.0]))
    tensor([5., 0., 6.])
    """
    shape = layout.broadcast_shapes(input._spec.shape, mask._spec.shape)
    return masked_scatter_(dense_copy(broadcast(input, shape)), mask, source)


@op(writes=True)
def masked_scatter_(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Do `masked_scatter` in place, and return the tensor."""
    _check_mask(mask)
    check_distinct(input)
    check_same_dtype(input._spec.dtype, source._spec.dtype, "source")
    mask = broadcast(cast(mask, bool_), input._spec.shape)
    if is_batched(mask):
        _put_by_counts(input, mask, source)
        return input
    with suppress(NoDataError):
        _put_in_order(input, true_positions(mask), source)
    return input


def _check_enough(available: int, wanted: Any) -> None:
    if available < wanted:
        raise RuntimeError(
            f"the mask selects {wanted} elements, but the source has only {available}"
        )


def _put_by_counts(input: Tensor, mask: Tensor, source: Tensor) -> None:
    """Do without `true_positions`, whose length could differ between the samples of `vmap`."""
    available, total = source._spec.numel, mask.sum()
    check_none(total > available, partial(_check_enough, available), total)
    if available:
        ranks = (flattened(mask).cumsum(0) - 1).clamp_min(0).view(mask._spec.shape)
        assign(input, apply(WHERE, mask, source.take(ranks), input))


@op
def _put_in_order(input: Tensor, places: Tensor, source: Tensor) -> None:
    """As an op of its own, this has a trace for each count that keeps coming."""
    spec, shape = input._spec, places._spec.shape
    _check_enough(source._spec.numel, shape[0])
    source, offsets = flattened(source), flat_offsets(places, spec.shape, spec.strides)
    scatter(input, anywhere(input, shape), offsets, view(source, shape, source._spec.strides))


@overload
def nonzero(
    input: Tensor, *, as_tuple: Literal[False] = False, out: Tensor | None = None
) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
@op
def nonzero(input: Tensor, *, as_tuple: bool = False, out: Tensor | None = None) -> Any:
    """Return the coordinates of the elements that are not zero: a row each, or a tensor per axis.

    >>> x = rushlight.tensor([[0, 7], [8, 0]])
    >>> x.nonzero()
    tensor([[0, 1],
            [1, 0]])
    >>> x.nonzero(as_tuple=True)
    (tensor([0, 1]), tensor([1, 0]))
    """
    if not as_tuple:
        return true_coordinates(cast(input, bool_))
    found = true_coordinates(cast(with_dimension(input), bool_))
    count, rank = found._spec.shape
    return tuple([view(found, (count,), None, dim * count) for dim in range(rank)])


@op
def argwhere(input: Tensor) -> Tensor:
    """Return a row of coordinates for each element that is not zero.

    >>> rushlight.tensor([0, 3, 0, 5]).argwhere()
    tensor([[1],
            [3]])
    """
    return true_coordinates(cast(input, bool_))


@op
def nonzero_static(
    input: Tensor, *, size: int, fill_value: int = -1, out: Tensor | None = None
) -> Tensor:
    """Return the rows of `nonzero`, cut or padded to a given number.

    >>> rushlight.tensor([0, 3]).nonzero_static(size=2)
    tensor([[ 1],
            [-1]])
    """
    result = copy(operator.index(fill_value), spec_of(int64, (size, len(input._spec.shape))))
    if is_batched(input):
        return _first_coordinates(input, result)
    with suppress(NoDataError):
        found = argwhere(input)[:size]
        assign(result[: found._spec.shape[0]], found)
    return result


def _first_coordinates(input: Tensor, padding: Tensor) -> Tensor:
    """Do `nonzero_static` by searching the running counts, which every sample has as many of."""
    spec, size = input._spec, padding._spec.shape[0]
    if not (spec.numel and padding._spec.numel):
        return padding
    counts = flattened(cast(input, bool_)).cumsum(0)
    places = search(counts, positions(size), right=True, dtype=int64)
    for dim, column in enumerate(coordinates(places, spec.shape, spec.numel + 1)):
        assign(padding[:, dim], apply(WHERE, places < spec.numel, column, padding[:, dim]))
    return padding

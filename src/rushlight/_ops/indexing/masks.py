"""Ops that follow a mask."""

from __future__ import annotations

import operator
from typing import Any, Literal, overload

import numpy as np

from ..._core import layout
from ..._core.dtypes import Scalar, bool_, int64
from ..._core.settings import settings
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel import compaction
from ..._kernel.primitives import WHERE
from ..._prims import (
    Operand,
    Tensor,
    apply,
    array_of,
    assemble,
    assign,
    broadcast,
    cast,
    check_distinct,
    contiguous,
    copy,
    empty,
    from_array,
    view,
)
from ..._prims.legacy import gather, is_on_gpu, run_routine, scatter
from ..checks import check_same_dtype
from ..scalars import fill_value
from .keys import MASK_TYPES
from .offsets import anywhere, coordinates, dense_copy, flat_offsets, flattened, with_dimension

__all__ = [
    "argwhere",
    "masked_fill",
    "masked_scatter",
    "masked_select",
    "nonzero",
    "nonzero_static",
]


def _compacted(mask: Tensor, source: Tensor | None) -> Tensor:
    """Return what `mask` selects from a contiguous `source`, or with none, the positions."""
    length = mask._spec.numel
    if not (mask._spec.dtype in MASK_TYPES and mask._spec.is_contiguous):
        mask = copy(mask, spec_of(bool_, mask._spec.shape))
    dtype = int64 if source is None else source._spec.dtype
    if length < settings.small or not length:
        found = array_of(mask).ravel().nonzero()[0]
        return from_array(found if source is None else array_of(source).ravel()[found], dtype)
    if mask._storage.value.is_shared:
        mask = dense_copy(mask)  # Both passes must see the same mask, whatever other threads do.
    counts = empty(spec_of(int64, (compaction.chunks_in(length),)))
    run_routine("count", compaction.plan_count(length), [mask, counts])
    if is_on_gpu(mask):
        starts, total = counts.cumsum(0) - counts, int(counts.sum())
    else:
        ends = np.cumsum(array_of(counts))
        starts, total = from_array(ends - array_of(counts)), int(ends[-1])
    result = empty(spec_of(dtype, (total,)))
    if total:
        routine = compaction.plan_compact(length, None if source is None else dtype.itemsize)
        values = result if source is None else source
        run_routine("compact", routine, [mask, starts, result, values])
    return result


def true_positions(mask: Tensor) -> Tensor:
    """Return the row-major positions of the elements that are not zero."""
    return _compacted(mask, None)


def selected(input: Tensor, mask: Tensor) -> Tensor:
    """Return the elements that a mask of the same shape selects."""
    spec = input._spec
    # Otherwise the kernel would need a copy of every element, selected or not.
    if spec.is_contiguous and spec.dtype.itemsize <= 8:
        return _compacted(mask, input)
    offsets = flat_offsets(true_positions(mask), spec.shape, spec.strides)
    return gather(anywhere(input, offsets._spec.shape), offsets)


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
    shape = layout.broadcast_shapes(input._spec.shape, mask._spec.shape)
    return selected(broadcast(input, shape), broadcast(mask, shape))


@op
def masked_fill(input: Tensor, mask: Tensor, value: Tensor | Scalar) -> Tensor:
    """Return a copy that has `value` where `mask` is true.

    >>> scores = rushlight.tensor([1.0, 2.0, 3.0])
    >>> scores.masked_fill(rushlight.tensor([False, False, True]), -rushlight.inf)
    tensor([1., 2., -inf])
    """
    _check_mask(mask)
    return contiguous(replaced_where(input, mask, fill_value(value, input._spec.dtype)))


@op(writes=True)
def masked_fill_(input: Tensor, mask: Tensor, value: Tensor | Scalar) -> Tensor:
    """Do `masked_fill` in place, and return the tensor."""
    _check_mask(mask)
    mask = broadcast(mask, input._spec.shape)
    assign(input, replaced_where(input, mask, fill_value(value, input._spec.dtype)), is_fresh=True)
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
    spec = input._spec
    positions = true_positions(broadcast(mask, spec.shape))
    shape = positions._spec.shape
    if source._spec.numel < shape[0]:
        raise RuntimeError(
            f"the mask selects {shape[0]} elements, but the source has only {source._spec.numel}"
        )
    source = flattened(source)
    offsets = flat_offsets(positions, spec.shape, spec.strides)
    scatter(anywhere(input, shape), offsets, view(source, shape, source._spec.strides))
    return input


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
        return argwhere(input)
    found = argwhere(with_dimension(input))
    count, rank = found._spec.shape
    return tuple([view(found, (count,), None, dim * count) for dim in range(rank)])


@op
def argwhere(input: Tensor) -> Tensor:
    """Return a row of coordinates for each element that is not zero.

    >>> rushlight.tensor([0, 3, 0, 5]).argwhere()
    tensor([[1],
            [3]])
    """
    own = input._spec
    if own.shape and own.numel < settings.small:
        found = from_array(array_of(cast(input, bool_)).nonzero(), int64)
        rank, count = found._spec.shape
        return view(found, (count, rank), (1, count))
    positions = true_positions(input)
    count, rank = positions._spec.numel, len(own.shape)
    spec = spec_of(int64, (count, rank), (1, count) if rank else None)
    if not spec.numel:
        return empty(spec)
    if rank == 1:
        return view(positions, spec.shape, spec.strides)
    columns = [(positions._spec, dim * count) for dim in range(rank)]
    pieces = coordinates(positions, own.shape, own.numel)
    return view(assemble(spec_of(int64, (rank, count)), pieces, columns), spec.shape, spec.strides)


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
    found = argwhere(input)[:size]
    assign(result[: found._spec.shape[0]], found)
    return result

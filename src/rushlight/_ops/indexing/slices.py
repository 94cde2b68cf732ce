"""Reads and writes whole slices, chosen by a list of indices along one dimension."""

from __future__ import annotations

import operator
from typing import overload

from ..._core import layout
from ..._core.dtypes import Scalar, bool_, int32, int64
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.primitives import MUL
from ..._prims import (
    Tensor,
    apply,
    broadcast,
    cast,
    check_distinct,
    clone,
    copy,
    gather,
    is_followed,
    positions,
    scatter,
    view,
)
from ..._prims.indexing import check_repeats, repeated_positions
from ..checks import check_same_dtype
from ..scalars import fill_value
from .combining import check_mode, combine
from .keys import index_type
from .masks import fill_operand
from .offsets import (
    check_type,
    dense_copy,
    flattened,
    padded,
    read_slices,
    slices_at,
    with_dimension,
)

__all__ = [
    "index_add",
    "index_copy",
    "index_fill",
    "index_reduce",
    "index_select",
    "repeat_interleave",
]


def _as_list(index: Tensor, error: type[Exception] = IndexError) -> Tensor:
    if len(index._spec.shape) > 1:
        raise error(f"the index must be 0-d or 1-d, but has shape {list(index._spec.shape)}")
    return with_dimension(index)


@op
def index_select(input: Tensor, dim: int, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return a copy of the slices at some indices along `dim`.

    >>> rushlight.tensor([[1, 2, 3], [4, 5, 6]]).index_select(1, rushlight.tensor([2, 0]))
    tensor([[3, 1],
            [6, 4]])
    """
    shape = input._spec.shape
    dim, index = layout.wrap_dim(dim, len(shape)), _as_list(index)
    check_type(index)
    if not shape:
        if index._spec.numel != 1:
            raise RuntimeError(f"a 0-d input takes one index, but got {index._spec.numel}")
        return view(gather(input, *slices_at(input, 0, index)), (), None)
    error = RuntimeError if dim == 1 or not shape[dim] else IndexError  # As PyTorch has it.
    return gather(input, *slices_at(input, dim, index, error=error))


def _check_source(
    input: Tensor, dim: int, index: Tensor, source: Tensor, error: type[Exception]
) -> None:
    """Check that `source` has a slice for each index. A wrong count or rank raises `error`."""
    check_same_dtype(input._spec.dtype, source._spec.dtype, "source")
    check_distinct(input)
    own, given = input._spec.shape or (1,), source._spec.shape or (1,)
    expected = (*own[:dim], index._spec.numel, *own[dim + 1 :])
    if given != expected:
        slices_match = given[:dim] + given[dim + 1 :] == own[:dim] + own[dim + 1 :]
        raise (error if slices_match or len(given) != len(own) else RuntimeError)(
            f"the source has shape {list(source._spec.shape)}, but {index._spec.numel} slices "
            f"along dimension {dim} of the target have shape {list(expected)}"
        )


def _reduce_slices(
    input: Tensor, dim: int, index: Tensor, source: Tensor, mode: str, include_self: bool
) -> Tensor:
    rank = len(input._spec.shape)
    dim, index = layout.wrap_dim(dim, rank), _as_list(index)
    check_type(index)
    _check_source(input, dim, index, source, RuntimeError)
    error = RuntimeError if mode == "sum" and rank > 1 else IndexError  # As PyTorch has it.
    combine(input, slices_at(input, dim, index, error=error), source, mode, include_self)
    return input


@op
def index_add(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    *,
    alpha: Scalar = 1,
    out: Tensor | None = None,
) -> Tensor:
    """Return a copy with each slice of `alpha * source` added to the slice that its index names.

    >>> rushlight.zeros(2, 2).index_add(0, rushlight.tensor([1, 1]), rushlight.ones(2, 2))
    tensor([[0., 0.],
            [2., 2.]])
    """
    return index_add_(dense_copy(input), dim, index, source, alpha=alpha)


@op(writes=True)
def index_add_(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Scalar = 1
) -> Tensor:
    """Do `index_add` in place, and return the tensor."""
    factor = fill_value(alpha, source._spec.dtype)
    source = source if factor == 1 else apply(MUL, source, factor)
    return _reduce_slices(input, dim, index, source, "sum", True)


@op
def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """Do as `index_add` does, but reduce by "prod", "mean", "amax" or "amin".

    Without `include_self`, a slice that receives anything forgets its own values.

    >>> groups, x = rushlight.tensor([0, 0, 1]), rushlight.tensor([3.0, 5.0, -1.0])
    >>> rushlight.zeros(2).index_reduce(0, groups, x, "amax", include_self=False)
    tensor([ 5., -1.])
    """
    return index_reduce_(dense_copy(input), dim, index, source, reduce, include_self=include_self)


@op(writes=True)
def index_reduce_(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """Do `index_reduce` in place, and return the tensor."""
    check_mode(reduce, ("prod", "mean", "amax", "amin"))
    return _reduce_slices(input, dim, index, source, reduce, include_self)


@op
def index_copy(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, out: Tensor | None = None
) -> Tensor:
    """Return a copy with each slice of `source` written to the slice that its index names.

    >>> rushlight.zeros(3).index_copy(0, rushlight.tensor([2, 0]), rushlight.tensor([7.0, 8.0]))
    tensor([8., 0., 7.])
    """
    return index_copy_(dense_copy(input), dim, index, source)


@op(writes=True)
def index_copy_(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """Do `index_copy` in place, and return the tensor."""
    dim, index = layout.wrap_dim(dim, len(input._spec.shape)), _as_list(index)
    check_type(index, (int64,))
    _check_source(input, dim, index, source, IndexError)
    scatter(input, *slices_at(input, dim, index), source)
    return input


@op
def index_fill(input: Tensor, dim: int, index: Tensor, value: Tensor | Scalar) -> Tensor:
    """Return a copy with the slices at some indices along `dim` set to `value`.

    >>> rushlight.zeros(2, 3).index_fill(1, rushlight.tensor([0, -1]), 9)
    tensor([[9., 0., 9.],
            [9., 0., 9.]])
    """
    return index_fill_(clone(input), dim, index, value)


@op(writes=True)
def index_fill_(input: Tensor, dim: int, index: Tensor, value: Tensor | Scalar) -> Tensor:
    """Do `index_fill` in place, and return the tensor."""
    dtype = input._spec.dtype
    dim, index = layout.wrap_dim(dim, len(input._spec.shape)), _as_list(index, RuntimeError)
    check_type(index, (int64,), IndexError)
    source = copy(fill_operand(value, input), spec_of(dtype, ()))
    place = slices_at(input, dim, index, wraps=True)
    if is_followed(source):  # A slice that is named twice must count once.
        is_named = index_fill_(
            copy(False, spec_of(bool_, (with_dimension(input).size(dim),))), 0, index, True
        )
        return input.masked_fill_(
            padded(is_named, input.ndim - dim - 1) if input.ndim else is_named[0], source
        )
    scatter(input, *place, source)
    return input


@overload
def repeat_interleave(repeats: Tensor, /, *, output_size: int | None = None) -> Tensor: ...
@overload
def repeat_interleave(
    input: Tensor, repeats: Tensor | int, dim: int | None = None, *, output_size: int | None = None
) -> Tensor: ...
@op
def repeat_interleave(
    input: Tensor | None = None,
    repeats: Tensor | int | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each slice along `dim`, or each element, where it stands.

    Given only the counts, repeat 0, 1, 2 and so on.

    >>> rushlight.tensor([7, 8]).repeat_interleave(2)
    tensor([7, 7, 8, 8])
    >>> rushlight.repeat_interleave(rushlight.tensor([1, 0, 2]))
    tensor([0, 2, 2])
    """
    if input is None or repeats is None:
        counts = repeats if input is None else input
        if not isinstance(counts, Tensor):
            raise TypeError(f"expected a tensor of counts, but got {type(counts).__name__}")
        if len(counts._spec.shape) != 1:
            raise RuntimeError(f"repeats must be 1-d, but has shape {list(counts._spec.shape)}")
        return cast(_repeated_positions(counts, output_size), counts._spec.dtype)
    if dim is None:
        input, dim = flattened(input), 0
    shape, strides = input._spec.shape, input._spec.strides
    if not shape:
        raise IndexError(f"dimension {dim} is out of range for a 0-d tensor, which has none")
    dim = layout.wrap_dim(dim, len(shape))
    if isinstance(repeats, Tensor):
        if repeats._spec.shape not in ((), (1,), (shape[dim],)):
            raise RuntimeError(
                f"repeats has shape {list(repeats._spec.shape)}, but must hold one count, or one "
                f"for each of the {shape[dim]} slices along dimension {dim}"
            )
        counts = (
            repeats if repeats._spec.shape == (shape[dim],) else broadcast(repeats, (shape[dim],))
        )
        return _slices_at_positions(input, dim, _repeated_positions(counts, output_size))
    count, after = operator.index(repeats), dim + 1
    check_repeats(count, count * shape[dim], output_size)
    repeated = view(
        input, (*shape[:after], count, *shape[after:]), (*strides[:after], 0, *strides[after:])
    )
    return view(dense_copy(repeated), (*shape[:dim], count * shape[dim], *shape[after:]), None)


_slices_at_positions = op(read_slices)  # This has a trace for each total that keeps coming.


def _repeated_positions(repeats: Tensor, output_size: int | None) -> Tensor:
    if index_type(repeats) not in (int64, int32):
        raise NotImplementedError(
            f"repeats must be of type int64 or int32, not {repeats._spec.dtype}"
        )
    total = None if output_size is None else operator.index(output_size)
    if repeats._spec.numel:
        return repeated_positions(repeats, total=total)
    check_repeats(0, 0, total)
    return positions(0)

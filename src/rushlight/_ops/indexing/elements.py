"""Reads and writes with an index for each element: along one dimension, or in row-major order."""

from __future__ import annotations

from ... import _prims
from ..._core import layout
from ..._core.dtypes import Scalar, int64
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, broadcast, check_distinct, clone, copy, empty, view
from ..._prims.indexing import flat_offsets
from ..checks import check_same_dtype
from ..scalars import fill_value
from .combining import check_mode, combine
from .offsets import (
    Place,
    anywhere,
    check_type,
    checked,
    dense_copy,
    flattened,
    unexpanded,
    with_dimension,
)

__all__ = ["gather", "put", "scatter", "scatter_add", "scatter_reduce", "take", "take_along_dim"]

_SCATTER_MODES = {"add": "sum", "multiply": "prod"}
_OTHER_SPELLINGS = {"max": "amax", "min": "amin"}


def _check_covers(tensor: Tensor, role: str, index: Tensor, dim: int | None) -> None:
    """Check that a tensor is at least as large as the index, except along `dim`."""
    shape, wanted = tensor._spec.shape or (1,), index._spec.shape or (1,)
    if len(shape) != len(wanted):
        raise RuntimeError(
            f"the index is {len(index._spec.shape)}-d, but must have as many dimensions as the "
            f"{role}, which is {len(tensor._spec.shape)}-d"
        )
    for number, size in enumerate(shape):
        if wanted[number] > size and number != dim:
            raise RuntimeError(
                f"the index, of shape {list(wanted)}, is larger than the {role}, of shape "
                f"{list(shape)}, in dimension {number}"
            )


def _along(input: Tensor, dim: int, index: Tensor, wraps: bool = False) -> Place:
    """Let each index choose an element along `dim`."""
    check_type(index)
    _check_covers(input, "input", index, dim)
    spec, shape = with_dimension(input)._spec, index._spec.shape
    size, stride = spec.shape[dim], spec.strides[dim]
    offsets = checked(unexpanded(index), dim, size, stride, wraps=wraps, error=RuntimeError)
    strides = (*spec.strides[:dim], 0, *spec.strides[dim + 1 :])
    return spec_of(spec.dtype, shape, strides[: len(shape)]), offsets


@op
def gather(
    input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False, out: Tensor | None = None
) -> Tensor:
    """Return a tensor shaped like `index`, whose values replace each element's place along `dim`.

    >>> rushlight.tensor([[1, 2], [3, 4]]).gather(1, rushlight.tensor([[1], [0]]))
    tensor([[2],
            [3]])
    """
    dim = layout.wrap_dim(dim, len(input._spec.shape))
    if not index._spec.numel:
        return empty(spec_of(input._spec.dtype, index._spec.shape))
    return _prims.gather(input, *_along(input, dim, index))


@op
def take_along_dim(
    input: Tensor, indices: Tensor, dim: int | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Do `gather` with the other dimensions broadcast, or on the flattened input with no `dim`.

    >>> x = rushlight.tensor([[10, 30, 20], [60, 40, 50]])
    >>> x.take_along_dim(rushlight.tensor([[2, 0]]), 1)
    tensor([[20, 10],
            [50, 60]])
    """
    check_type(indices, (int64,))
    if dim is None:
        return gather(flattened(input), 0, flattened(indices))
    own, other = input._spec.shape, indices._spec.shape
    if len(own) != len(other):
        raise RuntimeError(
            f"the indices are {len(other)}-d, but must have as many dimensions as the input, "
            f"which is {len(own)}-d"
        )
    dim = layout.wrap_dim(dim, len(own))
    rest = layout.broadcast_shapes(own[:dim] + own[dim + 1 :], other[:dim] + other[dim + 1 :])
    input = broadcast(input, rest[:dim] + own[dim : dim + 1] + rest[dim:])
    indices = broadcast(indices, rest[:dim] + other[dim : dim + 1] + rest[dim:])
    return _prims.gather(input, *_along(input, dim, indices, wraps=True))


def _in_row_major_order(input: Tensor, index: Tensor) -> Place:
    """Let each index choose any element."""
    check_type(index, (int64,))
    spec = input._spec
    offsets = flat_offsets(checked(index, 0, spec.numel, wraps=True), spec.shape, spec.strides)
    return anywhere(input, index._spec.shape), offsets


@op
def take(input: Tensor, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the elements at some row-major positions, in the shape of `index`.

    >>> rushlight.tensor([[1, 2], [3, 4]]).take(rushlight.tensor([0, -1]))
    tensor([1, 4])
    """
    return _prims.gather(input, *_in_row_major_order(input, index))


@op
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Return a copy with `source` written, or added, at some row-major positions.

    >>> rushlight.zeros(2, 2).put(rushlight.tensor([1, 2]), rushlight.tensor([7.0, 8.0]))
    tensor([[0., 7.],
            [8., 0.]])
    """
    return put_(clone(input), index, source, accumulate)


@op(writes=True)
def put_(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Do `put` in place, and return the tensor."""
    check_type(index, (int64,))
    check_same_dtype(input._spec.dtype, source._spec.dtype, "source")
    check_distinct(input)
    if source._spec.numel != index._spec.numel:
        raise IndexError(
            f"the source has {source._spec.numel} elements, but must have as many as the index, "
            f"which has {index._spec.numel}"
        )
    place = _in_row_major_order(input, flattened(index))
    if accumulate:
        combine(input, place, flattened(source), "sum")
    else:
        _prims.scatter(input, *place, flattened(source))
    return input


def _scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor | Scalar,
    mode: str | None,
    include_self: bool = True,
) -> Tensor:
    dtype, shape = input._spec.dtype, index._spec.shape
    dim = layout.wrap_dim(dim, len(input._spec.shape))
    check_distinct(input)
    if isinstance(src, Tensor):
        check_same_dtype(input._spec.dtype, src._spec.dtype, "source")
    if not index._spec.numel:
        _prims.scatter_nothing(input, src)
        return input
    if isinstance(src, Tensor):
        _check_covers(src, "source", index, None)
        source = view(src, shape, with_dimension(src)._spec.strides[: len(shape)])
    else:
        source = copy(fill_value(src, dtype), spec_of(dtype, ()))
    place = _along(input, dim, index)
    if mode is None:
        _prims.scatter(input, *place, source)
    else:
        combine(input, place, source, mode, include_self)
    return input


@op
def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor | Scalar | None = None,
    *,
    value: Scalar | None = None,
    reduce: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return a copy with `src`, or one `value`, written where `gather` would read.

    The last write to an element wins, unless `reduce` is "add" or "multiply".

    >>> rushlight.zeros(2, 3).scatter(1, rushlight.tensor([[2], [0]]), 1.0)
    tensor([[0., 0., 1.],
            [1., 0., 0.]])
    """
    return scatter_(dense_copy(input), dim, index, src, value=value, reduce=reduce)


@op(writes=True)
def scatter_(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor | Scalar | None = None,
    *,
    value: Scalar | None = None,
    reduce: str | None = None,
) -> Tensor:
    """Do `scatter` in place, and return the tensor."""
    source = value if src is None else src
    if source is None or (src is not None and value is not None):
        raise TypeError("give exactly one of src and value")
    if reduce is not None:
        check_mode(reduce, _SCATTER_MODES)
    return _scatter(input, dim, index, source, reduce and _SCATTER_MODES[reduce])


@op
def scatter_add(
    input: Tensor, dim: int, index: Tensor, src: Tensor, *, out: Tensor | None = None
) -> Tensor:
    """Return a copy with `src` added where `gather` would read.

    >>> groups = rushlight.tensor([0, 1, 0])
    >>> rushlight.zeros(2).scatter_add(0, groups, rushlight.tensor([1.0, 2.0, 3.0]))
    tensor([4., 2.])
    """
    return scatter_add_(dense_copy(input), dim, index, src)


@op(writes=True)
def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Do `scatter_add` in place, and return the tensor."""
    return scatter_reduce_(input, dim, index, src, "sum")


@op
def scatter_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """Return a copy with `src` reduced into it, by "sum", "prod", "mean", "amax" or "amin".

    Without `include_self`, an element that receives anything forgets its own value.

    >>> groups, x = rushlight.tensor([0, 1, 0]), rushlight.tensor([1.0, 2.0, 4.0])
    >>> rushlight.zeros(3).scatter_reduce(0, groups, x, "mean", include_self=False)
    tensor([2.5000, 2.0000, 0.0000])
    """
    return scatter_reduce_(dense_copy(input), dim, index, src, reduce, include_self=include_self)


@op(writes=True)
def scatter_reduce_(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Do `scatter_reduce` in place, and return the tensor."""
    mode = _OTHER_SPELLINGS.get(reduce, reduce)
    check_mode(mode)
    if not isinstance(src, Tensor):
        raise TypeError(f"src must be a tensor, not {type(src).__name__}")
    return _scatter(input, dim, index, src, mode, include_self)

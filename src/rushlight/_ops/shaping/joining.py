"""New tensors made of several others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from operator import index

from ..._core.dtypes import int64
from ..._core.layout import wrap_dim
from ..._core.promotion import promote_types
from ..._core.spec import Spec, spec_of
from ..._dispatch import op
from ..._prims import Tensor, cast, constant_in, empty, positions
from ..._prims.indexing import search
from ..._prims.joining import concatenate as join
from ..checks import check_rank
from ..layouts import format_strides, is_channels_last
from .common import new_dim, remembered, replaced
from .expanding import meshgrid
from .reshaping import atleast_1d, atleast_2d, atleast_3d, unsqueeze, with_shape

__all__ = [
    "cartesian_prod",
    "cat",
    "column_stack",
    "combinations",
    "concat",
    "concatenate",
    "dstack",
    "hstack",
    "row_stack",
    "stack",
    "vstack",
]

_LEGACY_EMPTY = (0,)  # A tensor of this shape joins with any other, and adds nothing.


def _listed(tensors: Sequence[Tensor], error: type[Exception] = RuntimeError) -> Sequence[Tensor]:
    if not isinstance(tensors, (tuple, list)):
        raise TypeError(f"expected a tuple or list of tensors, but got {type(tensors).__name__}")
    if not tensors:
        raise error("expected at least one tensor, but got none")
    return tensors


@remembered
def _agreement(specs: tuple[Spec, ...], dim: int) -> tuple[Spec, int, bool]:
    """Check distinct specs. Return one of the result's type, `dim` and if it is channels-last."""
    dtype = reduce(promote_types, [spec.dtype for spec in specs])
    if not all(spec.shape for spec in specs):
        raise RuntimeError("0-d tensors cannot be concatenated; stack() joins them")
    first, *others = [spec.shape for spec in specs if spec.shape != _LEGACY_EMPTY] or [(0,)]
    dim = 0 if first == _LEGACY_EMPTY else wrap_dim(dim, len(first))
    for shape in others:
        if len(shape) != len(first) or replaced(shape, dim) != replaced(first, dim):
            raise RuntimeError(
                f"shapes {list(first)} and {list(shape)} must match, except in dimension {dim}"
            )
    return spec_of(dtype, first), dim, all(map(is_channels_last, specs))


def _join(tensors: Sequence[Tensor], dim: int) -> Tensor:
    distinct = tuple({tensor._spec: None for tensor in tensors})
    example, dim, channels_last = _agreement(distinct, dim)
    dtype, empties = example.dtype, []
    if len(distinct) == 1:
        length = example.shape[dim] * len(tensors)
    else:
        empties = [tensor for tensor in tensors if not tensor._spec.numel]
        tensors = [cast(tensor, dtype) for tensor in tensors if tensor._spec.shape != _LEGACY_EMPTY]
        length = sum([tensor._spec.shape[dim] for tensor in tensors])
    shape = replaced(example.shape, dim, length)
    spec = spec_of(dtype, shape, format_strides(shape, channels_last))
    return constant_in(_joined(tensors, dim, spec), *empties)


def _joined(pieces: Sequence[Tensor], dim: int, spec: Spec) -> Tensor:
    return join(*pieces, dim=dim, spec=spec) if spec.numel else empty(spec)


@op
def cat(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Join tensors along an existing dimension, in their promoted type.

    >>> rushlight.cat([rushlight.tensor([1, 2]), rushlight.tensor([0.5])])
    tensor([1.0000, 2.0000, 0.5000])
    """
    return _join(_listed(tensors, ValueError), index(dim))


concat = concatenate = cat


@op
def stack(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Join tensors of one shape along a new dimension.

    >>> rushlight.stack([rushlight.tensor([1, 2]), rushlight.tensor([3, 4])], 1)
    tensor([[1, 3],
            [2, 4]])
    """
    first, *others = {tensor._spec: None for tensor in _listed(tensors)}
    shape, dim = first.shape, new_dim(dim, len(first.shape) + 1)
    for other in others:
        if other.shape != shape:
            raise RuntimeError(
                f"every tensor must have one shape, but got {list(shape)} and {list(other.shape)}"
            )
    if dim == len(shape) < 3 and not others:  # A view of each piece could cost more than its copy.
        return _joined(tensors, dim, spec_of(first.dtype, (*shape, len(tensors))))
    if dim == len(shape):
        return _join([unsqueeze(tensor, dim) for tensor in tensors], dim)
    return with_shape(_join(tensors, dim), (*shape[:dim], len(tensors), *shape[dim:]))


@op
def hstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Join vectors end to end, and other tensors along their second dimension.

    >>> rushlight.hstack([rushlight.tensor([1, 2]), rushlight.tensor(3)])
    tensor([1, 2, 3])
    """
    pieces = atleast_1d(_listed(tensors))
    return _join(pieces, int(len(pieces[0]._spec.shape) > 1))


@op
def vstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Join tensors along their first dimension, taking vectors as rows.

    >>> rushlight.vstack([rushlight.tensor([1, 2]), rushlight.tensor([3, 4])])
    tensor([[1, 2],
            [3, 4]])
    """
    return _join(atleast_2d(_listed(tensors)), 0)


row_stack = vstack


@op
def dstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Join tensors along their third dimension, after `atleast_3d`.

    >>> rushlight.dstack([rushlight.zeros(4, 5)] * 3).shape
    torch.Size([4, 5, 3])
    """
    return _join(atleast_3d(_listed(tensors)), 2)


@op
def column_stack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Join tensors along their second dimension, taking vectors as columns.

    >>> rushlight.column_stack([rushlight.tensor([1, 2]), rushlight.tensor([3, 4])])
    tensor([[1, 3],
            [2, 4]])
    """
    columns = [
        each if len(each._spec.shape) > 1 else with_shape(each, (each._spec.numel, 1))
        for each in _listed(tensors)
    ]
    return _join(columns, 1)


@op
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """Return a row for each way to take one element from every vector.

    >>> rushlight.cartesian_prod(rushlight.tensor([1, 2]), rushlight.tensor([7]))
    tensor([[1, 7],
            [2, 7]])
    """
    for tensor in _listed(tensors):
        if len(tensor._spec.shape) != 1:
            raise RuntimeError(f"expected 1-d tensors, but got shape {list(tensor._spec.shape)}")
    if len(tensors) == 1:
        return tensors[0]
    grids = meshgrid(*tensors)
    return stack([with_shape(grid, (grid._spec.numel,)) for grid in grids], 1)


@op
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Return a row for each way to take `r` elements of a vector, in their order.

    >>> rushlight.combinations(rushlight.tensor([1, 2, 3]))
    tensor([[1, 2],
            [1, 3],
            [2, 3]])
    """
    check_rank("the input", input, 1)
    if r < 0:
        raise RuntimeError(f"r is {r}, but it must be 0 or more")
    if not r:
        return input.new_empty(0)
    size, skip = len(input), int(not with_replacement)
    chosen = positions(size)[:, None]
    for length in range(2, r + 1):
        total = math.comb(size + (1 - skip) * (length - 1), length)
        if not total:
            return input.new_empty(0, r)
        # Each row so far is followed by a run of elements, which ends with the last one.
        ends, numbers = (size - skip - chosen[:, -1]).cumsum(0), positions(total)
        rows = search(ends, numbers, right=True, dtype=int64)
        chosen = cat([chosen[rows], (numbers - ends[rows] + size)[:, None]], 1)
    return input[chosen].contiguous()

"""Rearranging, joining and selecting from sparse tensors. All of these copy."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any

from ..._core import layout
from ..._core.dtypes import int32, int64
from ..._core.layout import Shape
from ..._prims import Tensor
from ..._prims.indexing import Bounds
from .. import shaping
from .contents import contents_of, holding, is_sparse
from .history import Entries, built, entries, linked, shaped_like
from .layouts import COO
from .pattern import Pattern, numbered


def permute(input: Tensor, *sizes: Any, dims: Any = None) -> Tensor:
    order, contents = (
        layout.wrap_dims(sizes if dims is None else dims, input.ndim),
        contents_of(input),
    )
    rank, form = len(contents.sizes), contents.form
    if len(order) != input.ndim:
        raise RuntimeError(f"got {len(order)} dimensions for a {input.ndim}-d tensor")
    if max(order[:rank], default=-1) >= rank:
        raise RuntimeError("transpositions between sparse and dense dimensions are not allowed")
    pattern = contents.pattern.along(order[:rank])
    values = contents.flat_values.permute(0, *[dim - rank + 1 for dim in order[rank:]])
    is_still = pattern is contents.pattern
    if not form.is_compressed:
        result = holding(form, pattern, values.clone(), contents.is_coalesced and is_still)
    elif is_still or pattern is contents.pattern.transposed():
        result = holding(form if is_still else form.transposed(), pattern, values, True)
    else:
        result = shaped_like(contents, Entries(pattern, values.clone()))
    undone = [order.index(dim) for dim in range(len(order))]
    return linked("permute", result, (input, lambda grad: grad.permute(undone)))


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    order = [*range(input.ndim)]
    first, second = layout.wrap_dim(dim0, input.ndim), layout.wrap_dim(dim1, input.ndim)
    if order:
        order[first], order[second] = second, first
    return permute(input, order)


def reversed_dims(input: Tensor) -> Tensor:
    return permute(input, [*reversed(range(input.ndim))])


def t(input: Tensor) -> Tensor:
    if input.ndim > 2:
        raise RuntimeError(f"expected at most 2 dimensions, but got {input.ndim}")
    return reversed_dims(input)


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    dim, (pattern, values) = layout.wrap_dim(dim, input.ndim + 1), entries(input)
    if dim > (rank := len(pattern.sizes)):
        values = values.unsqueeze(dim - rank + 1)
    else:
        old = pattern.coordinates
        coordinates = shaping.cat([old[:dim], old.new_zeros(1, pattern.count), old[dim:]])
        pattern = Pattern((*pattern.sizes[:dim], 1, *pattern.sizes[dim:]), coordinates)
    contents = contents_of(input)
    return shaped_like(contents, Entries(pattern, values.clone()), contents.is_coalesced)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    if is_sparse(index) or index.ndim != 1 or index.dtype not in (int64, int32):
        raise IndexError("the index must be a dense vector of int64 or int32")
    dim, parts = layout.wrap_dim(dim, input.ndim), entries(input)
    size, rank = input.size(dim), len(parts.pattern.sizes)
    if len(index):
        Bounds(dim, -size, size, IndexError).check(int(index.min()), int(index.max()))
    index = index.long().where(index >= 0, index + size)
    if dim >= rank:
        parts = Entries(parts.pattern, parts.values.index_select(dim - rank + 1, index))
    else:
        owners, chosen = parts.pattern.matches(dim, index)
        pattern, values = parts.selected(chosen)
        parts = Entries(pattern.replaced(dim, [len(index)], owners), values)
    return shaped_like(contents_of(input), parts)


def _between(parts: Entries, dim: int, start: int, stop: int) -> Entries:
    own = parts.pattern.coordinates[dim]
    return parts.selected(((own >= start) & (own < stop)).nonzero()[:, 0])


def narrow_copy(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    dim, parts, contents = layout.wrap_dim(dim, input.ndim), entries(input), contents_of(input)
    if not 0 <= start <= start + length <= input.size(dim):
        raise RuntimeError(
            f"start {start} and length {length} are out of range for dimension {dim}, which has "
            f"size {input.size(dim)}"
        )
    if dim >= (rank := len(contents.sizes)):
        parts = Entries(parts.pattern, parts.values.narrow(dim - rank + 1, start, length).clone())
    else:
        pattern, values = _between(parts, dim, start, start + length)
        parts = Entries(pattern.replaced(dim, [length], pattern.coordinates[dim] - start), values)
    return shaped_like(contents, parts, contents.is_coalesced)


def select(input: Tensor, dim: int, index: int) -> Tensor:
    if not input.ndim:
        raise IndexError("a 0-d tensor has no dimension to select from")
    dim, parts, contents = layout.wrap_dim(dim, input.ndim), entries(input), contents_of(input)
    size, rank, index = input.size(dim), len(contents.sizes), operator.index(index)
    Bounds(dim, -size, size, IndexError).check(index, index)
    if dim >= rank:
        values = parts.values.select(dim - rank + 1, index).clone()
        return built(contents.form, (parts.pattern, values), contents.is_coalesced)
    pattern, values = _between(parts, dim, index % size, index % size + 1)
    if rank == 1:
        return values.sum(0, dtype=values.dtype)
    form = contents.form if dim < len(contents.batch) else COO
    is_coalesced = contents.is_coalesced and (rank == 2 or not contents.form.is_compressed)
    return built(form, (pattern.replaced(dim, []), values), is_coalesced)


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    return tuple([select(input, dim, index) for index in range(input.size(dim))])


def getitem(input: Tensor, key: Any) -> Tensor:
    """Subscript with integers, slices, `None` and `...`."""
    keys, dim = [*key] if isinstance(key, tuple) else [key], 0
    if not is_sparse(input):
        raise IndexError("a sparse tensor cannot be an index; use to_dense() first")
    spare = input.ndim - sum(each is not None and each is not ... for each in keys)
    if spare < 0:
        raise IndexError(f"too many indices for a {input.ndim}-d tensor")
    for each in keys:
        if each is ...:
            dim, spare = dim + spare, 0
        elif each is None:
            input, dim = input.unsqueeze(dim), dim + 1
        elif isinstance(each, slice):
            if each != slice(None):
                input = input.index_select(dim, numbered(input.size(dim), input)[each])
            dim += 1
        elif isinstance(each, bool | list) or getattr(each, "shape", None):
            raise NotImplementedError(
                "a sparse tensor takes no tensor as an index; use index_select"
            )
        else:
            input = input.select(dim, operator.index(each))
    return input


def broadcast_to(input: Tensor, shape: Shape) -> Tensor:
    while input.ndim < len(shape):
        input = unsqueeze(input, 0)
    for dim, size in enumerate(shape):
        if input.size(dim) != size:
            input = index_select(input, dim, numbered(size, input) * 0)
    return input


def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    if not all(map(is_sparse, tensors)):
        raise RuntimeError("cannot join sparse tensors with dense ones")
    first, dim = contents_of(tensors[0]), layout.wrap_dim(dim, tensors[0].ndim)
    rank, lengths = len(first.sizes), [each.size(dim) for each in tensors]
    kinds = [(each.shape[:dim], each.shape[dim + 1 :], each.dense_dim()) for each in tensors]
    if len(set(kinds)) > 1:
        raise RuntimeError(
            f"the shapes are {[list(each.shape) for each in tensors]}, but they must match in all "
            f"but dimension {dim}, and have as many sparse dimensions"
        )
    *starts, total = itertools.accumulate(lengths, initial=0)
    pieces = []
    for tensor, start, length in zip(tensors, starts, lengths, strict=True):
        pattern, values = entries(tensor)
        if dim < rank:
            pattern = pattern.replaced(dim, [total], pattern.coordinates[dim] + start)
        else:
            shape = (pattern.count, *tensor.shape[rank:dim], total, *tensor.shape[dim + 1 :])
            padded = values.new_zeros(shape)
            padded.narrow(dim - rank + 1, start, length).copy_(values)
            values = padded
        pieces.append(Entries(pattern, values))
    coordinates = shaping.cat([each.pattern.coordinates for each in pieces], 1)
    values = shaping.cat([each.values for each in pieces])
    return shaped_like(first, Entries(Pattern(pattern.sizes, coordinates), values))


def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return cat([each.unsqueeze(dim) for each in tensors], dim)


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    return cat(tensors, min(tensors[0].ndim - 1, 1))


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    return cat([each if each.ndim > 1 else each.unsqueeze(0) for each in tensors])

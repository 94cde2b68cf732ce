"""Products over chosen dimensions, and of chains of matrices."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from ..._core import layout
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, assemble, view
from ..checks import check_same_dtype
from ..precision import widen
from .multiply import check_factors, product


def _dimension_lists(dims: Any, a_rank: int, b_rank: int) -> tuple[Any, Any]:
    if isinstance(dims, Tensor):
        dims = dims.item() if dims._spec.numel == 1 else dims.tolist()
    if isinstance(dims, list | tuple):
        if len(dims) != 2:
            raise ValueError(f"dims must be a number or two lists of dimensions, not {dims}")
        return dims[0], dims[1]
    count, most = operator.index(dims), min(a_rank, b_rank)
    if not 0 <= count <= most:
        raise RuntimeError(f"dims must be from 0 to {most} for these operands, not {count}")
    return list(range(-count, 0)), list(range(count))


@op
def tensordot(
    a: Tensor,
    b: Tensor,
    dims: int | Sequence[Sequence[int]] | Tensor = 2,
    out: Tensor | None = None,
) -> Tensor:
    """Sum products over the last `dims` dimensions of `a` and the first of `b`, or over two lists.

    >>> rushlight.tensordot(rushlight.ones(2, 3, 4), rushlight.ones(4, 3), ([1, 2], [1, 0]))
    tensor([12., 12.])
    """
    if out is not None:  # It came by position, and `op` fills only a keyword.
        return tensordot(a, b, dims, out=out)
    check_factors(a._spec, b._spec)
    dtype, (a_given, b_given) = a.dtype, _dimension_lists(dims, a.ndim, b.ndim)
    a_dims, b_dims = layout.wrap_dims(a_given, a.ndim), layout.wrap_dims(b_given, b.ndim)
    if len(a_dims) != len(b_dims):
        raise RuntimeError(f"the lists {list(a_dims)} and {list(b_dims)} must have one length")
    for a_dim, b_dim in zip(a_dims, b_dims, strict=True):
        a_size, b_size = a.size(a_dim), b.size(b_dim)
        if a_size == b_size:
            continue
        if b_size == 1:
            a = a.sum(a_dim, True, dtype=dtype)
        elif a_size == 1:
            b = b.sum(b_dim, True, dtype=dtype)
        else:
            raise RuntimeError(
                f"dimension {a_dim} of a and dimension {b_dim} of b have sizes {a_size} and "
                f"{b_size}, which must be equal or 1"
            )
    a_kept = [dim for dim in range(a.ndim) if dim not in a_dims]
    b_kept = [dim for dim in range(b.ndim) if dim not in b_dims]
    rows, columns = [a.size(dim) for dim in a_kept], [b.size(dim) for dim in b_kept]
    depth = math.prod([a.size(dim) for dim in a_dims])
    left = a.permute([*a_kept, *a_dims]).reshape(math.prod(rows), depth)
    right = b.permute([*b_dims, *b_kept]).reshape(depth, math.prod(columns))
    return view(product(left, right), (*rows, *columns), None)


@op
def inner(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Sum products over the last dimension of each operand. A 0-d operand just multiplies.

    >>> rushlight.tensor([[1, 2], [3, 4]]).inner(rushlight.tensor([10, 1]))
    tensor([12, 34])
    """
    a, b = input._spec.shape, other._spec.shape
    if not (a and b):
        return input * other
    if a[-1] != b[-1]:
        raise RuntimeError(f"shapes {list(a)} and {list(b)} must end in the same size")
    return tensordot(input, other, ([-1], [-1]))


def _best_splits(sizes: Sequence[int]) -> dict[tuple[int, int], int]:
    """Return where to split each run of a chain. Matrix n is `sizes[n]` by `sizes[n + 1]`."""
    count = len(sizes) - 1
    costs, splits = {(start, start + 1): 0 for start in range(count)}, {}
    for length in range(2, count + 1):
        for start in range(count - length + 1):
            stop = start + length
            costs[start, stop], splits[start, stop] = min(
                (
                    costs[start, cut] + costs[cut, stop] + sizes[start] * sizes[cut] * sizes[stop],
                    cut,
                )
                for cut in range(start + 1, stop)
            )
    return splits


@op
def multi_dot(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Multiply a chain of matrices in the cheapest order. The first and last may be vectors.

    >>> rushlight.linalg.multi_dot([rushlight.ones(2), rushlight.ones(2, 3), rushlight.ones(3)])
    tensor(6.)
    """
    if len(tensors) < 2:
        raise RuntimeError(f"there must be at least 2 tensors, not {len(tensors)}")
    specs = [tensor._spec for tensor in tensors]
    for spec in specs[1:]:
        check_same_dtype(specs[0].dtype, spec.dtype)
    for number, spec in enumerate(specs):
        if len(spec.shape) != 2 and (len(spec.shape) != 1 or 0 < number < len(specs) - 1):
            raise RuntimeError(
                f"tensor {number} has shape {list(spec.shape)}, but must be a matrix, or a vector "
                "at either end"
            )
    first, last = (1, *specs[0].shape), (*specs[-1].shape, 1)
    splits = _best_splits([first[-2], *[spec.shape[0] for spec in specs[1:]], last[1]])

    def multiply(start: int, stop: int) -> Tensor:
        if stop == start + 1:
            return tensors[start]
        return product(multiply(start, splits[start, stop]), multiply(splits[start, stop], stop))

    return multiply(0, len(tensors))


@op
def cross(input: Tensor, other: Tensor, *, dim: int = -1, out: Tensor | None = None) -> Tensor:
    """Return the cross products of 3-vectors along a dimension. The others broadcast.

    >>> rushlight.linalg.cross(rushlight.tensor([1, 0, 0]), rushlight.tensor([0, 1, 0]))
    tensor([0, 0, 1])
    """
    first, second = input._spec, other._spec
    check_factors(first, second)
    shapes = f"{list(first.shape)} and {list(second.shape)}"
    if len(first.shape) != len(second.shape):
        raise RuntimeError(f"shapes {shapes} must have the same number of dimensions")
    if input.size(dim) != 3 or other.size(dim) != 3:
        raise RuntimeError(f"shapes {shapes} must both have size 3 in dimension {dim}")
    dim = layout.wrap_dim(dim, len(first.shape))
    spec = spec_of(first.dtype, layout.broadcast_shapes(first.shape, second.shape))
    a, b = (widen(each).split(1, dim) for each in (input, other))
    pieces = [a[j] * b[k] - a[k] * b[j] for j, k in ((1, 2), (2, 0), (0, 1))]
    region = spec_of(spec.dtype, pieces[0]._spec.shape, spec.strides)
    return assemble(spec, pieces, [(region, n * spec.strides[dim]) for n in range(3)])


@op(aliases=True)
def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Return a view of each matrix's diagonal.

    >>> rushlight.linalg.diagonal(rushlight.tensor([[[1, 2], [3, 4]]]))
    tensor([[1, 4]])
    """
    return A.diagonal(offset, dim1, dim2)

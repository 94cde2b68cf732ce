"""Diagonal, triangular and block-diagonal matrices."""

from __future__ import annotations

from functools import reduce
from operator import index
from typing import Unpack

from ..._core import dtypes
from ..._core.dtypes import DType, float64, int32, int64
from ..._core.layout import wrap_dims
from ..._core.promotion import promote_types
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.primitives import WHERE
from ..._prims import Tensor, apply, assign, cast, copy, positions, view
from ..checks import check_least_rank
from ..creation.options import Options, check_options
from ..layouts import with_spec
from .common import new_dim
from .joining import stack
from .reshaping import atleast_2d, with_shape
from .windows import diagonal, narrow

__all__ = [
    "block_diag",
    "diag",
    "diag_embed",
    "diagflat",
    "tril",
    "tril_indices",
    "triu",
    "triu_indices",
]


@op
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Return matrices of zeros with the last dimension on a diagonal, `offset` above the main one.

    >>> rushlight.tensor([[1, 2]]).diag_embed()
    tensor([[[1, 0],
             [0, 2]]])
    """
    spec = input._spec
    rank = len(spec.shape) + 1
    dims = wrap_dims((new_dim(dim1, rank), new_dim(dim2, rank)), rank)
    *shape, length = spec.shape
    for dim in sorted(dims):
        shape.insert(dim, length + abs(index(offset)))
    result = copy(0, spec_of(spec.dtype, tuple(shape)))
    assign(diagonal(result, offset, *dims), input)
    return result


_diagonal_of = diagonal  # Ops below have a parameter of that name.


@op
def diag(input: Tensor, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Return a matrix with this vector on a diagonal, or a copy of this matrix's diagonal.

    >>> rushlight.tensor([1, 2]).diag()
    tensor([[1, 0],
            [0, 2]])
    """
    spec = input._spec
    if len(spec.shape) == 1:
        return diag_embed(input, diagonal)
    if len(spec.shape) != 2:
        raise RuntimeError(f"expected a vector or a matrix, but got shape {list(spec.shape)}")
    line = _diagonal_of(input, diagonal)
    return copy(line, spec_of(spec.dtype, line._spec.shape))


@op
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """Return a matrix with all the input's elements on a diagonal.

    >>> rushlight.tensor([[1], [2]]).diagflat()
    tensor([[1, 0],
            [0, 2]])
    """
    return diag_embed(with_shape(input, (-1,)), offset)


def _triangle(input: Tensor, diagonal: int, k: int | None, *, is_lower: bool) -> Tensor:
    check_least_rank(input, 2)
    if k is not None and diagonal:
        raise TypeError("got both 'k' and 'diagonal', which mean the same")
    result = spec_of(input._spec.dtype, input._spec.shape)
    if not result.numel:
        return copy(input, result)
    height, width = result.shape[-2:]
    offset = min(max(index(diagonal if k is None else k), -height), width)
    counter = int32 if height + width < 1 << 31 else int64  # Narrow lanes match float32's.
    edges = view(positions(height, counter) + offset, (height, 1), None)
    columns = positions(width, counter)
    mask = columns <= edges if is_lower else columns >= edges
    return with_spec(apply(WHERE, mask, input, False), result)


@op(has_second_pass=True)
def tril(
    input: Tensor, diagonal: int = 0, *, k: int | None = None, out: Tensor | None = None
) -> Tensor:
    """Return each matrix with zeros above a diagonal. `k` is the old name of `diagonal`.

    >>> rushlight.tensor([[1, 2], [3, 4]]).tril()
    tensor([[1, 0],
            [3, 4]])
    """
    return _triangle(input, diagonal, k, is_lower=True)


@op(has_second_pass=True)
def triu(
    input: Tensor, diagonal: int = 0, *, k: int | None = None, out: Tensor | None = None
) -> Tensor:
    """Return each matrix with zeros below a diagonal. `k` is the old name of `diagonal`.

    >>> rushlight.tensor([[1, 2], [3, 4]]).triu(1)
    tensor([[0, 2],
            [0, 0]])
    """
    return _triangle(input, diagonal, k, is_lower=False)


def _lower_places(numbers: Tensor, width: int, offset: int) -> tuple[Tensor, Tensor]:
    """Return the rows and the columns of a lower triangle's elements, given their numbers.

    The rows grow by one until they are as wide as the matrix. So the number that starts a row is
    quadratic in that row, and a square root undoes it. All are whole numbers in float64.
    """
    shortest = min(max(offset + 1, 1), width)
    growing, slope = width - shortest, shortest - 0.5
    sloping = numbers.clamp(max=growing * (growing / 2 + slope))
    rows = ((sloping * 2 + slope**2).sqrt() - slope).round()  # Right, or one too many.
    rows = apply(WHERE, rows * (rows * 0.5 + slope) > sloping, rows - 1, rows)
    rest = numbers - rows * (rows * 0.5 + slope)
    full_rows = (rest / width).floor()
    return rows + full_rows + max(-offset, 0), rest - full_rows * width


def triangle_places(
    height: int, width: int, offset: int, *, is_lower: bool
) -> tuple[Tensor, Tensor]:
    """Return the rows and the columns of a triangle, which a kernel computes without memory."""
    if not is_lower:  # Half a turn makes it a lower one.
        offset = width - height - offset
    # Count a whole triangle, less the triangles that stick out beside the matrix and above it.
    sides = [max(rows + offset - columns, 0) for rows in (height, 0) for columns in (0, width)]
    whole, beyond, above, both = (side * (side + 1) // 2 for side in sides)
    count = whole - beyond - above + both
    if not count:
        return positions(0), positions(0)
    # Processors convert vectors of floats to and from int32, but int64 only one at a time.
    counter = int32 if max(count, height, width) < 1 << 31 else int64
    numbers = cast(positions(count, counter), float64)
    if is_lower:
        rows, columns = _lower_places(numbers, width, offset)
    else:
        rows, columns = _lower_places(count - 1 - numbers, width, offset)
        rows, columns = height - 1 - rows, width - 1 - columns
    return cast(cast(rows, counter), int64), cast(cast(columns, counter), int64)


def _triangle_indices(
    row: int, col: int, offset: int, dtype: DType | None, *, is_lower: bool
) -> Tensor:
    height, width = index(row), index(col)
    if min(height, width) < 0:
        raise RuntimeError(f"row and col must not be negative, but are {height} and {width}")
    places = triangle_places(height, width, index(offset), is_lower=is_lower)
    return stack([cast(each, dtype or int64) for each in places])


@op
def tril_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType | None = None, **options: Unpack[Options]
) -> Tensor:
    """Return the rows and the columns of the elements that `tril` keeps in a matrix of this size.

    >>> rushlight.tril_indices(2, 2)
    tensor([[0, 1, 1],
            [0, 0, 1]])
    """
    check_options(options)
    return _triangle_indices(row, col, offset, dtype, is_lower=True)


@op
def triu_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType | None = None, **options: Unpack[Options]
) -> Tensor:
    """Return the rows and the columns of the elements that `triu` keeps in a matrix of this size.

    >>> rushlight.triu_indices(3, 3, 1)
    tensor([[0, 0, 1],
            [1, 2, 2]])
    """
    check_options(options)
    return _triangle_indices(row, col, offset, dtype, is_lower=False)


@op
def block_diag(*tensors: Tensor) -> Tensor:
    """Return a matrix of zeros with these blocks along its diagonal. Vectors count as rows.

    >>> rushlight.block_diag(rushlight.tensor([1, 2]), rushlight.tensor(3))
    tensor([[1, 2, 0],
            [0, 0, 3]])
    """
    if not tensors:
        return copy(0, spec_of(dtypes.float32, (1, 0)))
    blocks = atleast_2d(tensors)
    shapes = [block._spec.shape for block in blocks]
    for shape in shapes:
        if len(shape) > 2:
            raise RuntimeError(f"a block has at most 2 dimensions, but got shape {list(shape)}")
    dtype = reduce(promote_types, [block._spec.dtype for block in blocks])
    result = copy(0, spec_of(dtype, tuple(map(sum, zip(*shapes, strict=True)))))
    row = column = 0
    for block, (height, width) in zip(blocks, shapes, strict=True):
        assign(narrow(narrow(result, 0, row, height), 1, column, width), block)
        row, column = row + height, column + width
    return result

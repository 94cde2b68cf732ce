"""Triangular systems, and the Cholesky factorisation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core import layout
from ..._core.dtypes import Array
from ..._core.layout import Shape
from ..._dispatch import op
from ..._prims import Tensor, array_of
from ..._prims.legacy import is_on_gpu
from ..checks import check_same_dtype
from . import gpu_solvers, lapack, routines
from .lapack import column_major, dtype_of, for_each, square_sizes_of, stack_of, statuses


class CholeskyResult(NamedTuple):
    L: Tensor
    info: Tensor


def system_batch(a: Tensor, b: Tensor, left: bool = True) -> Shape:
    """Check the operands of `a @ x = b`, or of `x @ a = b`, and return their common batch."""
    a_batch, size = square_sizes_of(a, "A")
    b_batch, rows, columns = lapack.sizes_of(b, "B")
    check_same_dtype(a._spec.dtype, b._spec.dtype)
    if size != (rows if left else columns):
        raise RuntimeError(
            f"A is {size} by {size}, so B must have {size} {'rows' if left else 'columns'}, but it "
            f"is {rows} by {columns}"
        )
    return a_batch if a_batch == b_batch else layout.broadcast_shapes(a_batch, b_batch)


@op
def solve_triangular(
    input: Tensor,
    B: Tensor,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Return `X` with `input @ X = B`, or `X @ input = B`, reading one triangle of `input`.

    A zero on the diagonal gives infinities or NaNs.

    >>> A = rushlight.tensor([[2.0, 1.0], [0.0, 4.0]])
    >>> rushlight.linalg.solve_triangular(A, rushlight.tensor([[4.0], [8.0]]), upper=True)
    tensor([[1.],
            [2.]])
    """
    batch, dtype = system_batch(input, B, left), dtype_of(input)
    if is_on_gpu(B):
        return gpu_solvers.solve_triangular(input, B, batch, upper, left, unitriangular)

    def solve(a: Array, b: Array) -> list[Array]:
        return [routines.trsm(a, b, left, upper, unitriangular)]

    operands = stack_of(input, batch), stack_of(B, batch)
    spec = column_major(dtype, batch, *B._spec.shape[-2:])
    return for_each(solve, batch, operands, [spec])[0]


@op
def cholesky_ex(
    input: Tensor,
    *,
    upper: bool = False,
    check_errors: bool = False,
    out: tuple[Tensor, Tensor] | None = None,
) -> CholeskyResult:
    """Do `cholesky`, but give the order of the first minor that is not positive definite, or 0.

    >>> rushlight.linalg.cholesky_ex(rushlight.tensor([[1.0, 2.0], [2.0, 1.0]])).info
    tensor(2, dtype=torch.int32)
    """
    square_sizes_of(input)
    dtype_of(input)
    triangle, info = (gpu_solvers.cholesky if is_on_gpu(input) else _cholesky)(input, upper)
    if check_errors:
        lapack.check_status(info, "is not positive definite, from its leading minor of order {}")
    return CholeskyResult(triangle, info)


def _triangle_mask(size: int, upper: bool) -> Array:
    """Say which elements are in a triangle, in column-major order like LAPACK's matrices."""
    numbers = np.arange(size, dtype=np.int32)
    return (numbers <= numbers[:, None] if upper else numbers >= numbers[:, None]).T


def _cholesky(input: Tensor, upper: bool) -> tuple[Tensor, Tensor]:
    (batch, size), dtype = square_sizes_of(input), dtype_of(input)

    is_computed = _triangle_mask(size, upper)

    def factor(a: Array) -> tuple[Array, Array]:
        info = routines.potrf(a, upper)
        # Some LAPACKs take NaN for a positive pivot. It reaches every later one.
        is_nan = np.isnan(a.diagonal(0, 1, 2))
        if np.count_nonzero(is_nan):
            info = np.where(is_nan[:, -1] & (info == 0), is_nan.argmax(1) + 1, info)
        return np.where(is_computed, a, 0), info

    specs = column_major(dtype, batch, size, size), statuses(batch)
    triangle, info = for_each(factor, batch, [array_of(input)], specs)
    return triangle, info


@op
def cholesky(input: Tensor, *, upper: bool = False, out: Tensor | None = None) -> Tensor:
    """Return the lower triangle `L` with `L @ L.mH = input`, or with `upper` its adjoint.

    >>> rushlight.linalg.cholesky(rushlight.tensor([[4.0, 2.0], [2.0, 10.0]]))
    tensor([[2., 0.],
            [1., 3.]])
    """
    return cholesky_ex(input, upper=upper, check_errors=True).L


@op
def cholesky_solve(
    input: Tensor, input2: Tensor, upper: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Return `X` with `A @ X = input`, where `input2` is the Cholesky factor of `A`.

    >>> L = rushlight.tensor([[2.0, 0.0], [1.0, 2.0]])
    >>> rushlight.tensor([[8.0], [12.0]]).cholesky_solve(L)
    tensor([[1.],
            [2.]])
    """
    system_batch(input2, input)
    lower = input2.mH if upper else input2
    return solve_triangular(lower.mH, solve_triangular(lower, input, upper=False), upper=True)


@op
def cholesky_inverse(input: Tensor, upper: bool = False, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse of the matrix whose Cholesky factor is `input`.

    >>> rushlight.tensor([[2.0]]).cholesky_inverse()
    tensor([[0.2500]])
    """
    (batch, size), dtype = square_sizes_of(input), dtype_of(input)
    if is_on_gpu(input):
        if size:
            is_zero = input.diagonal(0, -2, -1) == 0
            lapack.check_nonsingular((is_zero.byte().argmax(-1) + 1) * is_zero.any(-1))
        return cholesky_solve(lapack.identities(column_major(dtype, (), size, size)), input, upper)
    is_computed = _triangle_mask(size, upper)

    def invert(a: Array) -> tuple[Array, Array]:
        info = routines.potri(a, upper)
        return np.where(is_computed, a, a.mT.conj()), info

    specs = column_major(dtype, batch, size, size), statuses(batch)
    inverse, info = for_each(invert, batch, [array_of(input)], specs)
    lapack.check_nonsingular(info)
    return inverse

"""The LU factorisation, and the solutions, inverses and determinants that come from it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core import dtypes
from ..._core.dtypes import Array
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, array_of, copy, from_array
from ..._prims.legacy import is_on_gpu
from ..indexing.offsets import extremes
from . import gpu_solvers, lapack, many_small, routines
from .lapack import column_major, dtype_of, for_each, square_sizes_of, stack_of, statuses
from .triangular import system_batch

Pair = tuple[Tensor, Tensor]
Triple = tuple[Tensor, Tensor, Tensor]


class LUFactorResult(NamedTuple):
    LU: Tensor
    pivots: Tensor


class LUFactorExResult(NamedTuple):
    LU: Tensor
    pivots: Tensor
    info: Tensor


class LUResult(NamedTuple):
    P: Tensor
    L: Tensor
    U: Tensor


class SolveResult(NamedTuple):
    result: Tensor
    info: Tensor


class InverseResult(NamedTuple):
    inverse: Tensor
    info: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


@op
def lu_factor_ex(
    A: Tensor, *, pivot: bool = True, check_errors: bool = False, out: Triple | None = None
) -> LUFactorExResult:
    """Do `lu_factor`, but give the position from 1 of the first zero on the diagonal, or 0.

    >>> rushlight.linalg.lu_factor_ex(rushlight.ones(2, 2)).info
    tensor(2, dtype=torch.int32)
    """
    (batch, rows, columns), dtype = lapack.sizes_of(A), dtype_of(A)
    if not pivot:
        raise RuntimeError("pivot must be True, since LAPACK has no LU without pivoting")
    pivots = spec_of(dtypes.int32, (*batch, min(rows, columns)))
    specs = column_major(dtype, batch, rows, columns), pivots, statuses(batch)
    if is_on_gpu(A):
        result = LUFactorExResult(*gpu_solvers.lu_factor(A))
    else:
        result = LUFactorExResult(*for_each(routines.getrf, batch, [array_of(A)], specs))
    if check_errors:
        lapack.check_nonsingular(result.info)
    return result


@op
def lu_factor(A: Tensor, *, pivot: bool = True, out: Pair | None = None) -> LUFactorResult:
    """Return both triangles of `lu` in one matrix, and the row swaps, counted from 1.

    >>> rushlight.linalg.lu_factor(rushlight.tensor([[1.0, 3.0], [2.0, 4.0]])).LU
    tensor([[2.0000, 4.0000],
            [0.5000, 1.0000]])
    """
    return LUFactorResult(*lu_factor_ex(A, pivot=pivot, check_errors=True)[:2])


def _check_pivots(packed: Tensor, pivots: Tensor) -> None:
    batch, rows, columns = lapack.sizes_of(packed)
    spec, shape = pivots._spec, (*batch, min(rows, columns))
    if spec.dtype is not dtypes.int32 or spec.shape != shape:
        raise RuntimeError(f"pivots must be int32{list(shape)}, as from lu_factor, not {spec}")
    for swap in reversed(extremes(pivots)) if spec.numel else ():
        if not 1 <= swap <= rows:
            raise RuntimeError(f"pivots must be from 1 to {rows}, but one is {swap}")


def _row_order(pivots: Array, rows: int) -> Array:
    """Return which of the original rows each row is, after LAPACK's swaps."""
    order = np.broadcast_to(np.arange(rows), (*pivots.shape[:-1], rows)).copy()
    matrices = np.indices(pivots.shape[:-1], sparse=True)
    for row in range(pivots.shape[-1]):
        other = (*matrices, pivots[..., row] - 1)
        order[..., row], order[other] = order[other], order[..., row].copy()
    return order


@op
def lu_unpack(
    LU_data: Tensor,
    LU_pivots: Tensor,
    unpack_data: bool = True,
    unpack_pivots: bool = True,
    *,
    out: Triple | None = None,
) -> LUResult:
    """Turn the results of `linalg.lu_factor` into those of `linalg.lu`.

    >>> rushlight.lu_unpack(*rushlight.linalg.lu_factor(rushlight.eye(2).flip(0))).P
    tensor([[0., 1.],
            [1., 0.]])
    """
    (_, rows, columns), dtype = lapack.sizes_of(LU_data), dtype_of(LU_data)
    permutation, lower, upper = (lapack.absent(dtype) for _ in range(3))
    if unpack_pivots:
        _check_pivots(LU_data, LU_pivots)
        if is_on_gpu(LU_pivots):
            permutation = gpu_solvers.permutations(LU_pivots, rows, dtype)
        else:
            order = _row_order(array_of(LU_pivots), rows)
            permutation = from_array(np.arange(rows)[:, None] == order[..., None, :], dtype)
    if unpack_data:
        size = min(rows, columns)
        lower = LU_data[..., :size].tril(-1) + lapack.identities(spec_of(dtype, (rows, size)))
        lower, upper = lower.contiguous(), LU_data[..., :size, :].triu().contiguous()
    return LUResult(permutation, lower, upper)


@op
def lu(A: Tensor, *, pivot: bool = True, out: Triple | None = None) -> LUResult:
    """Return a permutation, a unit lower triangle and an upper one, with `P @ L @ U = A`.

    >>> rushlight.linalg.lu(rushlight.tensor([[1.0, 3.0], [2.0, 4.0]])).U
    tensor([[2., 4.],
            [0., 1.]])
    """
    return lu_unpack(*lu_factor_ex(A, pivot=pivot)[:2])


@op
def lu_solve(
    LU: Tensor,
    pivots: Tensor,
    B: Tensor,
    *,
    left: bool = True,
    adjoint: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Do `solve` with the results of `lu_factor`. With `adjoint`, the matrix is `A.mH`.

    >>> factors = rushlight.linalg.lu_factor(rushlight.tensor([[1.0, 3.0], [2.0, 4.0]]))
    >>> rushlight.linalg.lu_solve(*factors, rushlight.tensor([[7.0], [10.0]]))
    tensor([[1.],
            [2.]])
    """
    batch, dtype = system_batch(LU, B, left), dtype_of(LU)
    if not left:
        return lu_solve(LU, pivots, B.mH, adjoint=not adjoint).adjoint()
    _check_pivots(LU, pivots)
    if is_on_gpu(B):
        return gpu_solvers.lu_solve(LU, pivots, B, batch, adjoint)

    def substitute(packed: Array, swaps: Array, b: Array) -> list[Array]:
        return [routines.getrs(packed, swaps, b, adjoint)]

    operands = stack_of(LU, batch), stack_of(pivots, batch, 1), stack_of(B, batch)
    spec = column_major(dtype, batch, *B._spec.shape[-2:])
    return for_each(substitute, batch, operands, [spec])[0]


def holds_vectors(a: Tensor, b: Tensor) -> bool:
    """Say whether the right-hand side `b` is one vector, or one for each matrix in `a`."""
    return len(b._spec.shape) == 1 or b._spec.shape == a._spec.shape[:-1]


def _solve_matrices(A: Tensor, B: Tensor) -> SolveResult:
    batch, dtype = system_batch(A, B), dtype_of(A)
    if A._spec.shape[:-2] != batch or not B._spec.numel or is_on_gpu(A):
        packed, pivots, info = lu_factor_ex(A)
        return SolveResult(lu_solve(packed, pivots, B), info)
    if many_small.suits(A, B):
        return SolveResult(*many_small.solve(A, B))

    def factor_and_solve(a: Array, b: Array) -> tuple[Array, Array]:
        packed, swaps, info = routines.getrf(a)
        return routines.getrs(packed, swaps, b), info

    operands = array_of(A), stack_of(B, batch)
    specs = column_major(dtype, batch, *B._spec.shape[-2:]), statuses(batch)
    return SolveResult(*for_each(factor_and_solve, batch, operands, specs))


@op
def solve_ex(
    A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False, out: Pair | None = None
) -> SolveResult:
    """Do `solve`, but give a code for each matrix, which is 0 unless it is singular.

    >>> rushlight.linalg.solve_ex(rushlight.ones(2, 2), rushlight.ones(2)).info
    tensor(2, dtype=torch.int32)
    """
    is_vector = holds_vectors(A, B)
    matrices = lapack.with_column(B) if is_vector else B
    if left:
        solution, info = _solve_matrices(A, matrices)
    else:
        system_batch(A, matrices, left=False)
        solution, info = _solve_matrices(A.mT, matrices.mT)
        solution = solution.mT
    if check_errors:
        lapack.check_nonsingular(info)
    if is_vector:
        solution = solution.squeeze(-1)
        if solution.ndim > 1 and left:  # PyTorch lays a batch of vectors out as columns.
            solution = copy(solution, column_major(solution.dtype, *lapack.sizes_of(solution)))
    return SolveResult(solution, info)


@op
def solve(A: Tensor, B: Tensor, *, left: bool = True, out: Tensor | None = None) -> Tensor:
    """Return `X` with `A @ X = B`, or `X @ A = B`. `B` holds matrices or vectors.

    >>> A = rushlight.tensor([[1.0, 3.0], [2.0, 4.0]])
    >>> rushlight.linalg.solve(A, rushlight.tensor([7.0, 10.0]))
    tensor([1., 2.])
    """
    return solve_ex(A, B, left=left, check_errors=True).result


@op
def inv_ex(A: Tensor, *, check_errors: bool = False, out: Pair | None = None) -> InverseResult:
    """Do `inv`, but give a code for each matrix, which is 0 unless it is singular.

    >>> rushlight.linalg.inv_ex(rushlight.ones(2, 2)).info
    tensor(2, dtype=torch.int32)
    """
    (_, size), dtype = square_sizes_of(A), dtype_of(A)
    if is_on_gpu(A):
        identity = lapack.identities(spec_of(dtype, (size, size)))
    else:
        identity = from_array(np.eye(size, dtype=dtype._numpy))
    inverse, info = _solve_matrices(A, identity)
    if check_errors:
        lapack.check_nonsingular(info)
    return InverseResult(inverse, info)


@op
def inv(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse of each matrix.

    >>> rushlight.linalg.inv(rushlight.tensor([[1.0, 3.0], [2.0, 4.0]]))
    tensor([[-2.0000,  1.5000],
            [ 1.0000, -0.5000]])
    """
    return inv_ex(A, check_errors=True).inverse


def _signed_diagonals(A: Tensor) -> Tensor:
    """Return a vector for each matrix, whose product is its determinant."""
    (batch, size), dtype = square_sizes_of(A), dtype_of(A)
    if is_on_gpu(A):
        return gpu_solvers.signed_diagonals(A)
    if A._spec.is_contiguous and not dtype.is_complex:
        A = A.mT  # PyTorch factors this too, so the same matrices of integers come out exact.
    if many_small.suits(A):
        return many_small.signed_diagonals(A)

    def factor(a: Array) -> list[Array]:
        packed, swaps, _ = routines.getrf(a)
        diagonals = packed.diagonal(0, 1, 2)
        return [np.where(swaps == np.arange(1, size + 1), diagonals, -diagonals)]

    return for_each(factor, batch, [array_of(A)], [spec_of(dtype, (*batch, size))])[0]


@op
def det(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the determinant of each matrix.

    >>> rushlight.linalg.det(rushlight.tensor([[1.0, 2.0], [3.0, 4.0]]))
    tensor(-2.)
    """
    return _signed_diagonals(A).prod(-1)


@op
def slogdet(A: Tensor, *, out: Pair | None = None) -> SlogdetResult:
    """Return each determinant's sign, and the logarithm of its size, which does not overflow.

    >>> tuple(rushlight.linalg.slogdet(rushlight.tensor([[1.0, 3.0], [2.0, 4.0]])))
    (tensor(-1.), tensor(0.6931))
    """
    factors = _signed_diagonals(A)
    return SlogdetResult(factors.sgn().prod(-1) + 0, factors.abs().log().sum(-1))


@op
def logdet(input: Tensor) -> Tensor:
    """Return the logarithm of each determinant, which is NaN for a negative real one.

    >>> rushlight.tensor([[2.0, 1.0], [0.0, 4.0]]).logdet()
    tensor(2.0794)
    """
    sign, logarithm = slogdet(input)
    if sign.dtype.is_complex:
        return sign.log() + logarithm
    return logarithm.where(sign >= 0, np.nan)

"""The LU factorisation, and the solutions, inverses and determinants that come from it."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..._core import dtypes
from ..._core.dtypes import Array
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, cast, check_none, contiguous, copy, gather, linalg, positions
from ..._prims.matrices import by_columns, transposed
from . import common
from .common import dtype_of, solved, square_sizes_of, stack_of
from .triangular import solve_triangular, system_batch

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
    common.sizes_of(A)
    dtype_of(A)
    if not pivot:
        raise RuntimeError("pivot must be True, since LAPACK has no LU without pivoting")
    result = LUFactorExResult(*solved(linalg.lu_factor, A))
    if check_errors:
        common.check_nonsingular(result.info)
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
    batch, rows, columns = common.sizes_of(packed)
    spec, shape = pivots._spec, (*batch, min(rows, columns))
    if spec.dtype is not dtypes.int32 or spec.shape != shape:
        raise RuntimeError(f"pivots must be int32{list(shape)}, as from lu_factor, not {spec}")

    def explain(swaps: Array) -> None:
        worst = swaps.max() if swaps.max() > rows else swaps.min()
        raise RuntimeError(f"pivots must be from 1 to {rows}, but one is {worst}")

    check_none((pivots < 1) | (pivots > rows), explain, pivots)


def _row_order(pivots: Tensor, rows: int, is_undone: bool = False) -> Tensor:
    """Return which of the original rows each row is, after LAPACK's swaps or their reverse."""
    if not pivots._spec.numel:
        return positions(rows).expand(*pivots._spec.shape[:-1], rows)
    order: Tensor = linalg.row_order(contiguous(pivots), rows=rows, is_undone=is_undone)
    return order


def _rows_at(matrices: Tensor, order: Tensor) -> Tensor:
    """Return a column-major copy with the rows in this order, whose batch broadcasts."""
    turned = transposed(matrices)._spec
    layout = spec_of(turned.dtype, turned.shape, (*turned.strides[:-1], 0))
    return transposed(gather(matrices, layout, (order * turned.strides[-1]).unsqueeze(-2)))


def _substituted(packed: Tensor, pivots: Tensor, B: Tensor, adjoint: bool) -> Tensor:
    """Solve with the two triangles, for right-hand sides that have the whole batch."""
    order = _row_order(pivots, packed._spec.shape[-1], adjoint)
    if not adjoint:
        B = solve_triangular(packed, _rows_at(B, order), upper=False, unitriangular=True)
        return solve_triangular(packed, B, upper=True)
    packed = packed.mH
    B = solve_triangular(packed, B, upper=False)
    return _rows_at(solve_triangular(packed, B, upper=True, unitriangular=True), order)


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
    (_, rows, columns), dtype = common.sizes_of(LU_data), dtype_of(LU_data)
    permutation, lower, upper = (common.absent(dtype) for _ in range(3))
    if unpack_pivots:
        _check_pivots(LU_data, LU_pivots)
        order = _row_order(LU_pivots, rows).unsqueeze(-2)
        permutation = contiguous(cast(common.with_column(positions(rows)) == order, dtype))
    if unpack_data:
        size = min(rows, columns)
        lower = LU_data[..., :size].tril(-1) + common.identities(spec_of(dtype, (rows, size)))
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
    batch, _ = system_batch(LU, B, left), dtype_of(LU)
    if not left:
        return lu_solve(LU, pivots, B.mH, adjoint=not adjoint).adjoint()
    _check_pivots(LU, pivots)
    return _substituted(LU, pivots, stack_of(B, batch), bool(adjoint))


def holds_vectors(a: Tensor, b: Tensor) -> bool:
    """Say whether the right-hand side `b` is one vector, or one for each matrix in `a`."""
    return len(b._spec.shape) == 1 or b._spec.shape == a._spec.shape[:-1]


def _factor_and_solve(A: Tensor, B: Tensor) -> Pair:
    packed, pivots, info = solved(linalg.lu_factor, A)
    return _substituted(packed, pivots, B, False), info


linalg.solve.composite = _factor_and_solve


def _solve_matrices(A: Tensor, B: Tensor) -> SolveResult:
    batch, _ = system_batch(A, B), dtype_of(A)
    B = stack_of(B, batch)
    if A._spec.shape[:-2] == batch and B._spec.numel:
        return SolveResult(*linalg.solve(A, B))
    return SolveResult(*_factor_and_solve(A, B))  # A matrix that is shared is factored once.


@op
def solve_ex(
    A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False, out: Pair | None = None
) -> SolveResult:
    """Do `solve`, but give a code for each matrix, which is 0 unless it is singular.

    >>> rushlight.linalg.solve_ex(rushlight.ones(2, 2), rushlight.ones(2)).info
    tensor(2, dtype=torch.int32)
    """
    is_vector = holds_vectors(A, B)
    matrices = common.with_column(B) if is_vector else B
    if left:
        solution, info = _solve_matrices(A, matrices)
    else:
        system_batch(A, matrices, left=False)
        solution, info = _solve_matrices(A.mT, matrices.mT)
        solution = solution.mT
    if check_errors:
        common.check_nonsingular(info)
    if is_vector:
        solution = solution.squeeze(-1)
        if solution.ndim > 1 and left:  # PyTorch lays a batch of vectors out as columns.
            solution = copy(solution, by_columns(solution._spec))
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
    inverse, info = _solve_matrices(A, common.identities(spec_of(dtype, (size, size))))
    if check_errors:
        common.check_nonsingular(info)
    return InverseResult(inverse, info)


@op
def inv(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse of each matrix.

    >>> rushlight.linalg.inv(rushlight.tensor([[1.0, 3.0], [2.0, 4.0]]))
    tensor([[-2.0000,  1.5000],
            [ 1.0000, -0.5000]])
    """
    return inv_ex(A, check_errors=True).inverse


def _signed_diagonal_of_factors(A: Tensor) -> Tensor:
    packed, pivots, _ = linalg.lu_factor(A)
    diagonal, is_kept = packed.diagonal(0, -2, -1), pivots == positions(pivots.size(-1)) + 1
    return contiguous(diagonal.where(is_kept, -diagonal))


linalg.signed_diagonal.composite = _signed_diagonal_of_factors


def _signed_diagonals(A: Tensor) -> Tensor:
    """Return a vector for each matrix, whose product is its determinant."""
    _, dtype = square_sizes_of(A), dtype_of(A)
    if A._spec.is_contiguous and not dtype.is_complex:
        A = A.mT  # PyTorch factors this too, so the same matrices of integers come out exact.
    diagonals: Tensor = solved(linalg.signed_diagonal, A)
    return diagonals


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
    return logarithm.where(sign >= 0, math.nan)

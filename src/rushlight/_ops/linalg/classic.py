"""Early Torch's names for LAPACK's routines."""

from __future__ import annotations

from typing import NamedTuple

from ..._dispatch import op
from ..._prims import Tensor, as_pairs, linalg, positions
from ..._prims.matrices import column_copy
from . import common, elimination, least_squares, older, spectral, triangular
from .elimination import Pair
from .older import TriangularSolveResult
from .spectral import EigenResult


class GesvResult(NamedTuple):
    solution: Tensor
    LU: Tensor


class GelsResult(NamedTuple):
    solution: Tensor
    QR: Tensor


class PstrfResult(NamedTuple):
    u: Tensor
    pivot: Tensor


def _as_matrix(right_side: Tensor) -> Tensor:
    return common.with_column(right_side) if len(right_side._spec.shape) == 1 else right_side


def _shaped_like(solution: Tensor, right_side: Tensor) -> Tensor:
    return solution.squeeze(-1) if right_side.ndim == 1 else solution


@op
def gesv(B: Tensor, A: Tensor, *, out: Pair | None = None) -> GesvResult:
    """Return `X` with `A @ X = B`, and the packed LU factors of `A`.

    >>> A = rushlight.tensor([[1.0, 3.0], [2.0, 4.0]])
    >>> rushlight.tensor([[7.0], [10.0]]).gesv(A).solution.T
    tensor([[1., 2.]])
    """
    triangular.system_batch(A, _as_matrix(B))
    packed, pivots = elimination.lu_factor(A)
    return GesvResult(_shaped_like(elimination.lu_solve(packed, pivots, _as_matrix(B)), B), packed)


@op
def gels(B: Tensor, A: Tensor, *, out: Pair | None = None) -> GelsResult:
    """Return the least-squares or least-norm `X` for `A @ X = B`, and the packed factors of `A`.

    `A` must have full rank. If it is tall, `X` has extra rows, whose squares sum to the residuals.

    >>> rushlight.tensor([[1.0], [2.0]]).gels(rushlight.ones(2, 1)).solution[:1]
    tensor([[1.5000]])
    """
    found = least_squares.fit(A, _as_matrix(B), "gels")
    return GelsResult(_shaped_like(found.padded, B), found.factors)


@op
def potrf(A: Tensor, upper: bool = True, *, out: Tensor | None = None) -> Tensor:
    """Return the Cholesky factor `U`, with `U.T @ U = A`, or without `upper` its transpose.

    >>> rushlight.tensor([[4.0, 2.0], [2.0, 10.0]]).potrf()
    tensor([[2., 1.],
            [0., 3.]])
    """
    return triangular.cholesky(A, upper=upper)


@op
def potri(U: Tensor, upper: bool = True, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse of the matrix whose Cholesky factor is `U`.

    >>> rushlight.tensor([[2.0]]).potri()
    tensor([[0.2500]])
    """
    return triangular.cholesky_inverse(U, upper)


@op
def potrs(B: Tensor, U: Tensor, upper: bool = True, *, out: Tensor | None = None) -> Tensor:
    """Return `X` with `A @ X = B`, where `U` is the Cholesky factor of `A`.

    >>> rushlight.tensor([[8.0], [12.0]]).potrs(rushlight.tensor([[2.0, 1.0], [0.0, 2.0]])).T
    tensor([[1., 2.]])
    """
    return _shaped_like(triangular.cholesky_solve(_as_matrix(B), U, upper), B)


@op
def pstrf(
    A: Tensor, upper: bool = True, tol: float = -1, *, out: Pair | None = None
) -> PstrfResult:
    """Return `U` and `piv`, with `U.T @ U = A[piv][:, piv]`, for a positive semidefinite `A`.

    Pivots up to `tol` count as zero; a negative `tol` stands for the type's precision.

    >>> tuple(rushlight.tensor([[1.0, 2.0], [2.0, 4.0]]).pstrf())
    (tensor([[2., 1.],
            [0., 0.]]), tensor([1, 0], dtype=torch.int32))
    """
    (_, size), _ = common.square_sizes_of(A), common.dtype_of(A)
    common.check_finite(A)
    options = {"upper": bool(upper), "tolerance": float(tol)}
    factor, order, rank = common.solved(linalg.pivoted_cholesky, A, **options)
    is_past = positions(size) >= rank.unsqueeze(-1)
    is_unfinished = is_past.unsqueeze(-1) & is_past.unsqueeze(-2)
    return PstrfResult(column_copy(factor.masked_fill(is_unfinished, 0)), order - 1)


@op
def trtrs(
    B: Tensor,
    A: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    *,
    out: Pair | None = None,
) -> TriangularSolveResult:
    """Do `triangular_solve`, but raise if `A` is singular.

    >>> A = rushlight.tensor([[2.0, 1.0], [0.0, 4.0]])
    >>> rushlight.tensor([[4.0], [8.0]]).trtrs(A).solution.T
    tensor([[1., 2.]])
    """
    solution, twin = older.triangular_solve(_as_matrix(B), A, upper, transpose, unitriangular)
    if not unitriangular:
        has_zero = (A.diagonal(0, -2, -1) == 0).any(-1)
        common.check_status(has_zero, "is singular, since its diagonal holds a zero")
    return TriangularSolveResult(_shaped_like(solution, B), twin)


@op
def eig(A: Tensor, eigenvectors: bool = False, *, out: Pair | None = None) -> EigenResult:
    """Return the eigenvalues as rows of a real and an imaginary part, and their vectors if asked.

    The vectors of a conjugate pair are `V[:, j] + 1j * V[:, j + 1]` and its conjugate.

    >>> rushlight.tensor([[0.0, -1.0], [1.0, 0.0]]).eig().eigenvalues
    tensor([[ 0.,  1.],
            [ 0., -1.]])
    """
    values, vectors = spectral.general_eigen(A, bool(eigenvectors))
    if not eigenvectors:
        vectors = common.absent(A.dtype)
    elif not A.dtype.is_complex:
        vectors = column_copy((-vectors.imag).where(values.imag.unsqueeze(-2) < 0, vectors.real))
    return EigenResult(as_pairs(values), vectors)


@op
def symeig(
    A: Tensor, eigenvectors: bool = False, upper: bool = True, *, out: Pair | None = None
) -> EigenResult:
    """Return the ascending eigenvalues of a symmetric matrix, and their vectors if asked.

    >>> rushlight.tensor([[2.0, 1.0], [1.0, 2.0]]).symeig().eigenvalues
    tensor([1., 3.])
    """
    return spectral.hermitian_eigen(A, "U" if upper else "L", bool(eigenvectors))

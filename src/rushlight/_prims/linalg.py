"""The prims that factor matrices and solve systems.

Their operands have elements, one of LAPACK's types and one batch shape, and are finite if the
algorithm iterates. Their matrices are column-major. Each `info` has an int32 code for every matrix,
which is 0 if it succeeded.
"""

from __future__ import annotations

from typing import Any, NoReturn

from .._core.dtypes import int32, int64
from .._core.spec import Spec, spec_of
from .batches import take_batches
from .elementwise import contiguous
from .matrices import by_columns, column_major
from .routines import RoutinePrim, routine

Specs = tuple[Spec, ...]


class LinAlgError(RuntimeError):
    """A matrix is singular, is not positive definite, or holds values that are not finite.

    >>> try:
    ...     rushlight.zeros(2, 2).inverse()
    ... except rushlight.linalg.LinAlgError as error:
    ...     print(error)
    inverse: the matrix is singular, since diagonal element 1 of its factor is zero
    """


def statuses(a: Spec) -> Spec:
    return spec_of(int32, a.shape[:-2])


def _shorter_side(a: Spec) -> tuple[int, ...]:
    """Return the shape of a vector for each matrix, which is as long as its diagonal."""
    return (*a.shape[:-2], min(a.shape[-2:]))


def _matrices(a: Spec, rows: int, columns: int) -> Spec:
    return column_major(a.dtype, a.shape[:-2], rows, columns)


@routine("linalg")
def cholesky(a: Spec, *, upper: bool) -> Specs:
    """Return the factor, which depends only on the same triangle of `a`, and info.

    A NaN pivot may pass for a positive one.
    """
    return by_columns(a), statuses(a)


@routine("linalg")
def cholesky_inverse(factor: Spec, *, upper: bool) -> Spec:
    """Invert the matrix that has this factor, whose diagonal holds no zero."""
    return by_columns(factor)


@routine("linalg")
def pivoted_cholesky(a: Spec, *, upper: bool, tolerance: float) -> Specs:
    """Return the factor, unfinished past the rank, its rows' order from 1, and the rank."""
    return by_columns(a), spec_of(int32, _shorter_side(a)), statuses(a)


@routine("linalg")
def lu_factor(a: Spec) -> Specs:
    """Return both triangles in one matrix, the row that each was swapped with, from 1, and info."""
    return by_columns(a), spec_of(int32, _shorter_side(a)), statuses(a)


@routine("linalg")
def ldl_factor(a: Spec, *, is_hermitian: bool) -> Specs:
    """Return `L` and `D` in a lower triangle, the swaps from 1, and info.

    Both swaps of a block of two are negative.
    """
    return by_columns(a), spec_of(int32, _shorter_side(a)), statuses(a)


@routine("linalg")
def ldl_solve(packed: Spec, swaps: Spec, b: Spec, *, is_hermitian: bool) -> Spec:
    """Solve with the results of `ldl_factor`, whose swaps are trusted."""
    return by_columns(b)


@routine("linalg")
def row_order(pivots: Spec, *, rows: int, is_undone: bool) -> Spec:
    """Return which of the original rows each row is, once contiguous swaps are done or undone."""
    return spec_of(int64, (*pivots.shape[:-1], rows))


@routine("linalg")
def triangular_solve(a: Spec, b: Spec, *, upper: bool, left: bool, is_unit: bool) -> Spec:
    """Return `x` with `a @ x = b` or `x @ a = b`, reading one triangle of `a`."""
    return by_columns(b)


@routine("linalg")
def solve(a: Spec, b: Spec) -> Specs:
    """Return `x` with `a @ x = b`, and the info of `lu_factor`."""
    return by_columns(b), statuses(a)


@routine("linalg")
def signed_diagonal(a: Spec) -> Spec:
    """Return the diagonal of `lu_factor`, negated at each swap. Its product is the determinant."""
    return spec_of(a.dtype, _shorter_side(a))


@routine("linalg")
def cofactors(a: Spec) -> Spec:
    """Return the signed minors of each matrix. It takes more work for a singular one."""
    return spec_of(a.dtype, a.shape)


@routine("linalg")
def geqrf(a: Spec) -> Specs:
    """Return `R` above the reflectors that make up `Q`, and their scales."""
    return by_columns(a), spec_of(a.dtype, _shorter_side(a))


@routine("linalg")
def householder_product(reflectors: Spec, scales: Spec) -> Spec:
    """Return the first columns of `Q`, as many as `reflectors` has."""
    return by_columns(reflectors)


@routine("linalg")
def ormqr(reflectors: Spec, scales: Spec, other: Spec, *, left: bool, is_adjoint: bool) -> Spec:
    """Multiply `other` by `Q`, or by its adjoint."""
    return by_columns(other)


@routine("linalg")
def qr(a: Spec, *, inner: int) -> Specs:
    """Return `Q`, with `inner` columns, and `R`."""
    rows, columns = a.shape[-2:]
    return _matrices(a, rows, inner), _matrices(a, inner, columns)


@routine("linalg")
def svd(a: Spec, *, vectors: str, driver: str | None) -> Specs:
    """Return `U`, `S`, `Vh` and info. The `vectors` are "full", "reduced" or "none"."""
    (rows, columns), least = a.shape[-2:], min(a.shape[-2:])
    left, right = {"full": (rows, columns), "reduced": (least, least), "none": (0, 0)}[vectors]
    values = spec_of(a.dtype.to_real(), _shorter_side(a))
    return _matrices(a, rows, left), values, _matrices(a, right, columns), statuses(a)


@routine("linalg")
def eigh(a: Spec, *, upper: bool, has_vectors: bool) -> Specs:
    """Return a Hermitian matrix's ascending eigenvalues, their vectors or no columns, and info.

    `upper` says which triangle to work on, which decides the vectors' signs.
    """
    size, values = a.shape[-1], spec_of(a.dtype.to_real(), _shorter_side(a))
    return values, _matrices(a, size, size * has_vectors), statuses(a)


@routine("linalg")
def eig(a: Spec, *, has_vectors: bool) -> Specs:
    """Return the complex eigenvalues, their complex unit vectors or no columns, and info."""
    size, dtype = a.shape[-1], a.dtype.to_complex()
    vectors = column_major(dtype, a.shape[:-2], size, size * has_vectors)
    return spec_of(dtype, _shorter_side(a)), vectors, statuses(a)


@routine("linalg")
def geev(a: Spec, *, has_vectors: bool) -> Specs:
    """Do `eig`, but keep two conjugate vectors of a real matrix as the first one's two parts.

    Its elements must not be so large or so small that LAPACK would scale them.
    """
    size, values = a.shape[-1], spec_of(a.dtype.to_complex(), _shorter_side(a))
    return values, _matrices(a, size, size * has_vectors), statuses(a)


@routine("linalg")
def least_squares(a: Spec, b: Spec, *, driver: str, cutoff: float) -> Specs:
    """Return the solution, the factors of `a`, its rank, its singular values, and info.

    `b` has a row for each row or column of `a`, whichever is more, and so does the solution. Only
    "gels" gives factors. What else a driver does not find is zero.
    """
    factors = by_columns(a) if driver == "gels" else _matrices(a, 0, 0)
    values = spec_of(a.dtype.to_real(), _shorter_side(a))
    return by_columns(b), factors, spec_of(int64, a.shape[:-2]), values, statuses(a)


@routine("linalg")
def matrix_exp(a: Spec) -> Spec:
    """Return each matrix's exponential. How much work that takes depends on their norms."""
    return spec_of(a.dtype, a.shape)


def _without_derivative(prim: RoutinePrim, advice: str) -> None:
    """A prim with no rule is followed into a device's plan, where LAPACK's writes go unseen."""

    @prim.derivative()
    def refuse(grad: Any) -> NoReturn:
        raise NotImplementedError(f"the derivative for '{prim}' is not implemented; use {advice}")


_without_derivative(ldl_solve, "linalg.solve")
_without_derivative(geqrf, "linalg.qr")
_without_derivative(pivoted_cholesky, "linalg.cholesky")
_without_derivative(least_squares, "linalg.lstsq")

take_batches(cholesky, cholesky_inverse, pivoted_cholesky, lu_factor, triangular_solve, solve)
take_batches(signed_diagonal, geqrf, householder_product, ormqr, qr, least_squares)
take_batches(svd, eigh, eig, geev, matrix_exp, cofactors, ldl_factor, ldl_solve)
row_order.batching(lambda batch, pivots, **options: row_order(contiguous(pivots), **options))

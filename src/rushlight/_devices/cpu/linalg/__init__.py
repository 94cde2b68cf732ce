"""Factorisations and solvers on the CPU: SciPy's LAPACK, and kernels for many small systems."""

from .many_small import row_order, signed_diagonal, solve
from .routines import (
    cholesky,
    cholesky_inverse,
    eigh,
    geev,
    geqrf,
    householder_product,
    ldl_factor,
    ldl_solve,
    least_squares,
    lu_factor,
    ormqr,
    pivoted_cholesky,
    svd,
    triangular_solve,
)

__all__ = [
    "cholesky",
    "cholesky_inverse",
    "eigh",
    "geev",
    "geqrf",
    "householder_product",
    "ldl_factor",
    "ldl_solve",
    "least_squares",
    "lu_factor",
    "ormqr",
    "pivoted_cholesky",
    "row_order",
    "signed_diagonal",
    "solve",
    "svd",
    "triangular_solve",
]

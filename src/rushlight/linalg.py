"""Linear algebra on batches of matrices, as in `torch.linalg`."""

from ._ops.linalg.contractions import cross, diagonal, multi_dot
from ._ops.linalg.determinants import det, slogdet
from ._ops.linalg.elimination import (
    inv,
    inv_ex,
    lu,
    lu_factor,
    lu_factor_ex,
    lu_solve,
    solve,
    solve_ex,
)
from ._ops.linalg.indefinite import ldl_factor, ldl_factor_ex, ldl_solve
from ._ops.linalg.least_squares import lstsq
from ._ops.linalg.norms import cond, matrix_norm, norm
from ._ops.linalg.orthogonal import householder_product, qr
from ._ops.linalg.powers import matrix_exp, matrix_power, vander
from ._ops.linalg.products import matmul, vecdot
from ._ops.linalg.spectral import eig, eigh, eigvals, eigvalsh, matrix_rank, pinv, svd, svdvals
from ._ops.linalg.tensor_systems import tensorinv, tensorsolve
from ._ops.linalg.triangular import cholesky, cholesky_ex, solve_triangular
from ._ops.reductions.norms import vector_norm
from ._prims.linalg import LinAlgError

__all__ = [
    "LinAlgError",
    "cholesky",
    "cholesky_ex",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "householder_product",
    "inv",
    "inv_ex",
    "ldl_factor",
    "ldl_factor_ex",
    "ldl_solve",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_factor_ex",
    "lu_solve",
    "matmul",
    "matrix_exp",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "multi_dot",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_ex",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensorinv",
    "tensorsolve",
    "vander",
    "vecdot",
    "vector_norm",
]

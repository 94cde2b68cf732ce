"""The standard's linear algebra extension."""

from .._array_api.linalg import (
    cross,
    matmul,
    matrix_norm,
    outer,
    solve,
    tensordot,
    trace,
    vecdot,
    vector_norm,
)
from .._array_api.manipulation import matrix_transpose
from .._ops.linalg.contractions import diagonal
from .._ops.linalg.determinants import det, slogdet
from .._ops.linalg.elimination import inv
from .._ops.linalg.orthogonal import qr
from .._ops.linalg.powers import matrix_power
from .._ops.linalg.spectral import eig, eigh, eigvals, eigvalsh, matrix_rank, pinv, svd, svdvals
from .._ops.linalg.triangular import cholesky

__all__ = [
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]

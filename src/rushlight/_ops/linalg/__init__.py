"""Products, decompositions and solvers. `rushlight.linalg` names the rest of them."""

from .classic import eig, gels, gesv, potrf, potri, potrs, pstrf, symeig, trtrs
from .contractions import inner, tensordot
from .determinants import logdet
from .elimination import lu_unpack
from .iterative import lobpcg
from .low_rank import pca_lowrank, svd_lowrank
from .norms import cdist
from .older import (
    addmv_,
    chain_matmul,
    cholesky,
    cross,
    det,
    inverse,
    lu,
    lu_solve,
    orgqr,
    pinverse,
    qr,
    slogdet,
    svd,
    triangular_solve,
    vander,
)
from .orthogonal import geqrf, ormqr
from .powers import matrix_exp, matrix_power
from .products import bmm, dot, ger, kron, matmul, mm, mv, outer, vdot
from .scaled import addbmm, addmm, addmv, addr, baddbmm
from .summation import einsum
from .triangular import cholesky_inverse, cholesky_solve

__all__ = [
    "addbmm",
    "addmm",
    "addmv",
    "addmv_",
    "addr",
    "baddbmm",
    "bmm",
    "cdist",
    "chain_matmul",
    "cholesky",
    "cholesky_inverse",
    "cholesky_solve",
    "cross",
    "det",
    "dot",
    "eig",
    "einsum",
    "gels",
    "geqrf",
    "ger",
    "gesv",
    "inner",
    "inverse",
    "kron",
    "lobpcg",
    "logdet",
    "lu",
    "lu_solve",
    "lu_unpack",
    "matmul",
    "matrix_exp",
    "matrix_power",
    "mm",
    "mv",
    "orgqr",
    "ormqr",
    "outer",
    "pca_lowrank",
    "pinverse",
    "potrf",
    "potri",
    "potrs",
    "pstrf",
    "qr",
    "slogdet",
    "svd",
    "svd_lowrank",
    "symeig",
    "tensordot",
    "triangular_solve",
    "trtrs",
    "vander",
    "vdot",
]

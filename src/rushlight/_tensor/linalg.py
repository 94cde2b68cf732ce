"""The methods of the linalg ops."""

from .._dispatch import in_place
from .._lazy.base import Methods
from .._ops.linalg import (
    classic,
    contractions,
    determinants,
    older,
    orthogonal,
    powers,
    products,
    scaled,
    triangular,
)


class LinalgMethods(Methods):
    __slots__ = ()

    __matmul__ = products.matmul_operator
    __rmatmul__ = products.reflected_matmul_operator
    addbmm = scaled.addbmm
    addbmm_ = in_place(addbmm)
    addmm = scaled.addmm
    addmm_ = in_place(addmm)
    addmv = scaled.addmv
    addmv_ = older.addmv_
    addr = scaled.addr
    addr_ = in_place(addr)
    baddbmm = scaled.baddbmm
    baddbmm_ = in_place(baddbmm)
    bmm = products.bmm
    cholesky = older.cholesky
    cholesky_inverse = triangular.cholesky_inverse
    cholesky_solve = triangular.cholesky_solve
    cross = older.cross
    det = older.det
    dot = products.dot
    eig = classic.eig
    gels = classic.gels
    geqrf = orthogonal.geqrf
    ger = products.ger
    gesv = classic.gesv
    inner = contractions.inner
    inverse = older.inverse
    kron = products.kron
    logdet = determinants.logdet
    lu = older.lu
    lu_solve = older.lu_solve
    matmul = products.matmul
    matrix_exp = powers.matrix_exp
    matrix_power = powers.matrix_power
    mm = products.mm
    mv = products.mv
    orgqr = older.orgqr
    ormqr = orthogonal.ormqr
    outer = products.outer
    pinverse = older.pinverse
    potrf = classic.potrf
    potri = classic.potri
    potrs = classic.potrs
    pstrf = classic.pstrf
    qr = older.qr
    slogdet = older.slogdet
    svd = older.svd
    symeig = classic.symeig
    triangular_solve = older.triangular_solve
    trtrs = classic.trtrs
    vdot = products.vdot

"""The largest singular values and their vectors, found from a random sample of the range."""

from __future__ import annotations

from ..._dispatch import op
from ..._prims import Tensor
from . import common, orthogonal, spectral

Factors = tuple[Tensor, Tensor, Tensor]


@op
def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> Factors:
    """Return `U`, `S` and `V` of rank `q`, such that `U * S @ V.mH` is near `A`, or `A - M`.

    Each of `niter` rounds sharpens the estimate.

    >>> rushlight.svd_lowrank(rushlight.ones(4, 9), q=1)[1].round()
    tensor([6.])
    """
    _, rows, columns = common.sizes_of(A, "A")
    matrix = A if M is None else A - M
    tall = matrix.mH if rows < columns else matrix
    probes = tall.new_empty(tall.size(-1), 6 if q is None else q).normal_()
    basis = orthogonal.qr(tall @ probes).Q
    for _ in range(2 if niter is None else niter):
        basis = orthogonal.qr(tall @ orthogonal.qr(tall.mH @ basis).Q).Q
    inner, values, adjoint = spectral.svd(basis.mH @ tall, full_matrices=False)
    left, right = basis @ inner, adjoint.mH
    return (right, values, left) if rows < columns else (left, values, right)


@op
def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2) -> Factors:
    """Do `svd_lowrank` on rows less their mean. The columns of `V` are the principal directions.

    >>> points = rushlight.tensor([[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]])
    >>> rushlight.pca_lowrank(points, q=1)[2].abs().T
    tensor([[0.6000, 0.8000]])
    """
    most = min(common.sizes_of(A, "A")[1:])
    q = min(6, most) if q is None else q
    if not 0 <= q <= most or niter < 0:
        raise ValueError(f"q is {q} and niter {niter}, but must be from 0 to {most} and 0 or more")
    return svd_lowrank(A, q, niter, A.mean(-2, True) if center else None)

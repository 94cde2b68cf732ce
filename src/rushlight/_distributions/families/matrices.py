"""The linear algebra that Gaussian and Wishart distributions share."""

from __future__ import annotations

import math

from ..._core.layout import Size
from ..._ops.creation import eye
from ..._ops.linalg.triangular import cholesky, cholesky_inverse, solve_triangular
from ..._tensor import Tensor
from .. import constraints
from ..utils import lazy_property

SCALES = {
    "covariance_matrix": constraints.positive_definite,
    "precision_matrix": constraints.positive_definite,
    "scale_tril": constraints.lower_cholesky,
}


def identity_like(matrix: Tensor) -> Tensor:
    return eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)


def log_diagonal(factor: Tensor) -> Tensor:
    """Return the log determinant of a triangular matrix."""
    return factor.diagonal(0, -2, -1).log().sum(-1)


def whitened_size(factor: Tensor, matrix: Tensor) -> Tensor:
    """Return the sum of the squares of `inverse(factor) @ matrix`."""
    return solve_triangular(factor, matrix, upper=False).square().sum((-2, -1))


def _batch_mv(bmat: Tensor, bvec: Tensor) -> Tensor:
    if bmat.dim() == 2:
        return bvec.matmul(bmat.mT)
    return (bmat @ bvec.unsqueeze(-1)).squeeze(-1)


def _batch_mahalanobis(bL: Tensor, bx: Tensor) -> Tensor:
    """Return the squared length of `inverse(bL) @ bx`, for batches that broadcast."""
    rank = max(bL.dim() - 2, bx.dim() - 1)
    factors, vectors = bL[(None,) * (rank + 2 - bL.dim())], bx[(None,) * (rank + 1 - bx.dim())]
    # The vectors that share a factor become the columns of one solve.
    shared = [dim for dim in range(rank) if factors.shape[dim] == 1]
    last = list(range(-len(shared), 0))
    sizes, own = [vectors.shape[dim] for dim in shared], rank - len(shared)
    columns = vectors.to(bL.dtype).movedim(shared, last)
    columns = columns.reshape(*columns.shape[: own + 1], math.prod(sizes))
    lengths = solve_triangular(factors.squeeze(shared), columns, upper=False).square().sum(-2)
    return lengths.reshape((*lengths.shape[:-1], *sizes)).movedim(last, shared)


def _precision_to_scale_tril(P: Tensor) -> Tensor:
    """Invert a factor of the reversed matrix, which is more accurate than factoring an inverse."""
    inverse = cholesky(P.flip(-2, -1)).flip(-2, -1).mT
    return solve_triangular(inverse, identity_like(P), upper=False)


def chosen_scale(*matrices: Tensor | None) -> tuple[str, Tensor]:
    """Return the one of a covariance, a precision and a factor that was given, with its name."""
    given = [(name, each) for name, each in zip(SCALES, matrices, strict=True) if each is not None]
    if len(given) != 1:
        raise ValueError(
            "Exactly one of covariance_matrix or precision_matrix or scale_tril may be specified."
        )
    if given[0][1].dim() < 2:
        raise ValueError(
            f"{given[0][0]} must be at least two-dimensional, "
            "with optional leading batch dimensions"
        )
    return given[0]


def factor_of(name: str, matrix: Tensor) -> Tensor:
    if name == "scale_tril":
        return matrix
    return cholesky(matrix) if name == "covariance_matrix" else _precision_to_scale_tril(matrix)


class Scaled:
    """Computes each form of a scale matrix from its Cholesky factor, when it is first read."""

    _unbroadcasted_scale_tril: Tensor
    _batch_shape: Size

    def _batched(self, matrix: Tensor) -> Tensor:
        return matrix.expand(*self._batch_shape, *matrix.shape[-2:])

    @lazy_property
    def scale_tril(self) -> Tensor:
        return self._batched(self._unbroadcasted_scale_tril)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        return self._batched(self._unbroadcasted_scale_tril @ self._unbroadcasted_scale_tril.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        return self._batched(cholesky_inverse(self._unbroadcasted_scale_tril))

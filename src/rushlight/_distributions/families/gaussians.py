"""Normal distributions over vectors."""

from __future__ import annotations

from ..._ops.linalg.triangular import cholesky, solve_triangular
from ..._ops.shaping import broadcast_shapes
from ..._tensor import Tensor
from .. import constraints
from ..base import NO_SHAPE, Distribution, expanding
from ..utils import LOG_TAU, Shape, lazy_property, normals
from .matrices import (
    SCALES,
    Scaled,
    _batch_mahalanobis,
    _batch_mv,
    chosen_scale,
    factor_of,
    identity_like,
    log_diagonal,
)


def _check_loc(loc: Tensor) -> None:
    if loc.dim() < 1:
        raise ValueError("loc must be at least one-dimensional.")


class MultivariateNormal(Distribution, Scaled):
    """A mean, with one of a covariance, a precision, and the covariance's Cholesky factor.

    >>> from rushlight.distributions import MultivariateNormal
    >>> MultivariateNormal(rushlight.zeros(2), scale_tril=rushlight.ones(2, 2).tril()).variance
    tensor([1., 2.])
    """

    arg_constraints = {"loc": constraints.real_vector, **SCALES}
    support = constraints.real_vector
    has_rsample = True
    expand = expanding("loc", *SCALES, shared=("_unbroadcasted_scale_tril",))

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        _check_loc(loc)
        name, matrix = chosen_scale(covariance_matrix, precision_matrix, scale_tril)
        batch_shape = broadcast_shapes(matrix.shape[:-2], loc.shape[:-1])
        setattr(self, name, matrix.expand(*batch_shape, -1, -1))
        self.loc = loc.expand(*batch_shape, -1)
        super().__init__(batch_shape, loc.shape[-1:], validate_args=validate_args)
        self._unbroadcasted_scale_tril = factor_of(name, matrix)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        diagonal = self._unbroadcasted_scale_tril.square().sum(-1)
        return diagonal.expand(*self._batch_shape, *self._event_shape)

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        noise = normals(self._extended_shape(sample_shape), self.loc)
        return self.loc + _batch_mv(self._unbroadcasted_scale_tril, noise)

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        distance = _batch_mahalanobis(self._unbroadcasted_scale_tril, value - self.loc)
        return -(distance + self._log_determinant() + self._event_shape[0] * LOG_TAU) / 2

    def entropy(self) -> Tensor:
        doubled = self._log_determinant() + self._event_shape[0] * (1 + LOG_TAU)
        return (doubled / 2).expand(self._batch_shape)

    def _log_determinant(self) -> Tensor:
        return 2 * log_diagonal(self._unbroadcasted_scale_tril)


def _batch_capacitance_tril(W: Tensor, D: Tensor) -> Tensor:
    """Return the Cholesky factor of `I + W.mT @ inverse(D) @ W`, for a diagonal `D`."""
    return cholesky((W.mT / D.unsqueeze(-2)) @ W + identity_like(W))


def _batch_lowrank_logdet(W: Tensor, D: Tensor, capacitance_tril: Tensor) -> Tensor:
    return 2 * log_diagonal(capacitance_tril) + D.log().sum(-1)


def _batch_lowrank_mahalanobis(W: Tensor, D: Tensor, x: Tensor, capacitance_tril: Tensor) -> Tensor:
    """Return `x @ inverse(W @ W.mT + D) @ x`, by Woodbury's identity."""
    scaled = x / D
    return (x * scaled).sum(-1) - _batch_mahalanobis(capacitance_tril, _batch_mv(W.mT, scaled))


class LowRankMultivariateNormal(Distribution):
    """A normal distribution whose covariance is `cov_factor @ cov_factor.mT + diag(cov_diag)`.

    Its densities and samples never form that matrix.

    >>> from rushlight.distributions import LowRankMultivariateNormal
    >>> ones = rushlight.ones(2)
    >>> LowRankMultivariateNormal(ones, ones[:, None], ones).covariance_matrix
    tensor([[2., 1.],
            [1., 2.]])
    """

    arg_constraints = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }
    support = constraints.real_vector
    has_rsample = True
    expand = expanding(
        *arg_constraints,
        shared=("_unbroadcasted_cov_factor", "_unbroadcasted_cov_diag", "_capacitance_tril"),
    )

    def __init__(
        self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None
    ) -> None:
        _check_loc(loc)
        event_shape = loc.shape[-1:]
        if cov_factor.dim() < 2:
            raise ValueError(
                "cov_factor must be at least two-dimensional, "
                "with optional leading batch dimensions"
            )
        if cov_factor.shape[-2:-1] != event_shape:
            raise ValueError(
                f"cov_factor must be a batch of matrices with shape {event_shape[0]} x m"
            )
        if cov_diag.shape[-1:] != event_shape:
            raise ValueError(f"cov_diag must be a batch of vectors with shape {event_shape}")
        try:
            batch = broadcast_shapes(loc.shape[:-1], cov_factor.shape[:-2], cov_diag.shape[:-1])
        except RuntimeError as error:
            raise ValueError(
                f"Incompatible batch shapes: loc {loc.shape}, cov_factor {cov_factor.shape}, "
                f"cov_diag {cov_diag.shape}"
            ) from error
        self.loc, self.cov_diag = loc.expand(*batch, -1), cov_diag.expand(*batch, -1)
        self.cov_factor = cov_factor.expand(*batch, -1, -1)
        self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag = cov_factor, cov_diag
        self._capacitance_tril = _batch_capacitance_tril(cov_factor, cov_diag)
        super().__init__(batch, event_shape, validate_args=validate_args)

    @property
    def _parts(self) -> tuple[Tensor, Tensor]:
        return self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag

    def _batched(self, matrix: Tensor) -> Tensor:
        return matrix.expand(*self._batch_shape, -1, -1)

    def _correction(self) -> Tensor:
        """Return the matrix `A` for which the precision is `inverse(D) - A.mT @ A`."""
        factor, diagonal = self._parts
        scaled = factor.mT / diagonal.unsqueeze(-2)
        return solve_triangular(self._capacitance_tril, scaled, upper=False)

    def _log_determinant(self) -> Tensor:
        return _batch_lowrank_logdet(*self._parts, self._capacitance_tril)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @lazy_property
    def variance(self) -> Tensor:
        factor, diagonal = self._parts
        return (factor.square().sum(-1) + diagonal).expand(*self._batch_shape, -1)

    @lazy_property
    def scale_tril(self) -> Tensor:
        # With the diagonal scaled to 1, no eigenvalue is below 1, so factoring is stable.
        factor, diagonal = self._parts
        deviations = diagonal.sqrt().unsqueeze(-1)
        scaled = factor / deviations
        return self._batched(deviations * cholesky(scaled @ scaled.mT + identity_like(diagonal)))

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        factor, diagonal = self._parts
        return self._batched(factor @ factor.mT + diagonal.diag_embed())

    @lazy_property
    def precision_matrix(self) -> Tensor:
        correction = self._correction()
        return self._batched(self._parts[1].reciprocal().diag_embed() - correction.mT @ correction)

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        (factor, diagonal), shape = self._parts, self._extended_shape(sample_shape)
        common = _batch_mv(factor, normals((*shape[:-1], factor.shape[-1]), self.loc))
        return self.loc + common + diagonal.sqrt() * normals(shape, self.loc)

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        distance = _batch_lowrank_mahalanobis(
            *self._parts, value - self.loc, self._capacitance_tril
        )
        return -(distance + self._log_determinant() + self._event_shape[0] * LOG_TAU) / 2

    def entropy(self) -> Tensor:
        doubled = self._log_determinant() + self._event_shape[0] * (1 + LOG_TAU)
        return (doubled / 2).expand(self._batch_shape)

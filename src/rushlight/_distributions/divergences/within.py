"""Divergences between two members of one family."""

from __future__ import annotations

import math
from typing import Any

from ..._ops.nn.activations import logsigmoid
from ..._tensor import Tensor
from ..exponential_family import ExponentialFamily, tangent_at
from ..families.bounded import (
    Beta,
    ContinuousBernoulli,
    Dirichlet,
    log_multivariate_beta,
    mean_logs,
)
from ..families.categories import Categorical, OneHotCategorical
from ..families.combined import Independent, TransformedDistribution
from ..families.counts import Bernoulli, Binomial, Geometric, Poisson
from ..families.gammas import Exponential, Gamma
from ..families.gaussians import (
    LowRankMultivariateNormal,
    MultivariateNormal,
    _batch_lowrank_mahalanobis,
)
from ..families.matrices import _batch_mahalanobis, whitened_size
from ..families.real_line import Cauchy, Laplace, Normal
from ..families.transformed import HalfNormal
from ..utils import _sum_rightmost
from .registry import kl_divergence, register_kl

Gaussian = MultivariateNormal | LowRankMultivariateNormal


def _outcome(mass: Tensor, other_mass: Tensor, log_ratio: Tensor) -> Tensor:
    """Return one outcome's share of a divergence, also where a probability is 0."""
    return (mass * log_ratio).masked_fill(other_mass == 0, math.inf).masked_fill(mass == 0, 0)


@register_kl(Bernoulli, Bernoulli)
def _trials(p: Any, q: Any) -> Tensor:
    ones = _outcome(p.probs, q.probs, logsigmoid(p.logits) - logsigmoid(q.logits))
    return ones + _outcome(1 - p.probs, 1 - q.probs, logsigmoid(-p.logits) - logsigmoid(-q.logits))


@register_kl(Binomial, Binomial)
def _binomials(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise NotImplementedError(
            "KL between Binomials where q.total_count > p.total_count is not implemented"
        )
    each = p.probs * (p.logits - q.logits) + (-p.probs).log1p() - (-q.probs).log1p()
    return (p.total_count * each).masked_fill(p.total_count > q.total_count, math.inf)


@register_kl(Geometric, Geometric)
def _geometrics(p: Geometric, q: Geometric) -> Tensor:
    return -p.entropy() - (-q.probs).log1p() / p.probs - q.logits


@register_kl(Poisson, Poisson)
def _poissons(p: Poisson, q: Poisson) -> Tensor:
    return p.rate * (p.rate.log() - q.rate.log()) + q.rate - p.rate


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _choices(p: Any, q: Any) -> Tensor:
    return _outcome(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Normal, Normal)
def _normals(p: Normal, q: Normal) -> Tensor:
    ratio = (p.scale / q.scale).square()
    return (ratio - 1 - ratio.log() + ((p.loc - q.loc) / q.scale).square()) / 2


@register_kl(HalfNormal, HalfNormal)
def _half_normals(p: HalfNormal, q: HalfNormal) -> Tensor:
    return _normals(p.base_dist, q.base_dist)


@register_kl(Laplace, Laplace)
def _laplaces(p: Laplace, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc).abs()
    return (gap + p.scale * (-gap / p.scale).exp()) / q.scale - (p.scale / q.scale).log() - 1


@register_kl(Cauchy, Cauchy)
def _cauchys(p: Cauchy, q: Cauchy) -> Tensor:
    """Use the formula of Chyzak and Nielsen (2019)."""
    distance = (p.scale - q.scale).square() + (p.loc - q.loc).square()
    return (distance / (4 * p.scale * q.scale)).log1p()


@register_kl(Exponential, Exponential)
def _exponentials(p: Exponential, q: Exponential) -> Tensor:
    ratio = q.rate / p.rate
    return ratio - 1 - ratio.log()


@register_kl(Gamma, Gamma)
def _gammas(p: Gamma, q: Gamma) -> Tensor:
    a, b, ratio = p.concentration, q.concentration, q.rate / p.rate
    return (a - b) * a.digamma() + (b.lgamma() - a.lgamma()) + a * (ratio - 1) - b * ratio.log()


@register_kl(Dirichlet, Dirichlet)
def _dirichlets(p: Dirichlet, q: Dirichlet) -> Tensor:
    a, b = p.concentration, q.concentration
    return ((a - b) * mean_logs(a)).sum(-1) + (log_multivariate_beta(b) - log_multivariate_beta(a))


@register_kl(Beta, Beta)
def _betas(p: Beta, q: Beta) -> Tensor:
    return _dirichlets(p._dirichlet, q._dirichlet)


@register_kl(ContinuousBernoulli, ContinuousBernoulli)
def _continuous_bernoullis(p: ContinuousBernoulli, q: ContinuousBernoulli) -> Tensor:
    areas = q._log_normalizer(q.logits) - p._log_normalizer(p.logits)
    return (p.logits - q.logits) * p.mean + areas


@register_kl(ExponentialFamily, ExponentialFamily)
def _by_bregman(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise NotImplementedError(
            f"The KL-divergence between the exponential families {type(p).__name__} and "
            f"{type(q).__name__} cannot be computed using Bregman divergences"
        )
    point = q._natural_params
    return q._log_normalizer(*point) - tangent_at(p, point)


def _root(p: Gaussian) -> tuple[Tensor, Tensor | None]:
    """Return `R` and `d`, if any, for which the covariance is `R @ R.mT + diag(d)`."""
    if isinstance(p, LowRankMultivariateNormal):
        return p._parts
    return p._unbroadcasted_scale_tril, None


def _trace_of_ratio(p: Gaussian, q: Gaussian) -> Tensor:
    """Return the trace of the precision of `q` times the covariance of `p`."""
    root, diagonal = _root(p)
    if isinstance(q, MultivariateNormal):
        factor = q._unbroadcasted_scale_tril
        trace = whitened_size(factor, root)
        return (
            trace
            if diagonal is None
            else trace + whitened_size(factor, diagonal.sqrt().diag_embed())
        )
    correction, noise = q._correction(), q._parts[1]
    trace = (root.square().sum(-1) / noise).sum(-1) - (correction @ root).square().sum((-2, -1))
    if diagonal is None:
        return trace
    return trace + (diagonal * (1 / noise - correction.square().sum(-2))).sum(-1)


@register_kl(MultivariateNormal, MultivariateNormal)
@register_kl(MultivariateNormal, LowRankMultivariateNormal)
@register_kl(LowRankMultivariateNormal, MultivariateNormal)
@register_kl(LowRankMultivariateNormal, LowRankMultivariateNormal)
def _gaussians(p: Gaussian, q: Gaussian) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(
            "KL-divergence between two Multivariate Normals with different event shapes, "
            f"{p.event_shape} and {q.event_shape}, cannot be computed"
        )
    if isinstance(q, MultivariateNormal):
        distance = _batch_mahalanobis(q._unbroadcasted_scale_tril, p.loc - q.loc)
    else:
        distance = _batch_lowrank_mahalanobis(*q._parts, p.loc - q.loc, q._capacitance_tril)
    volumes = q._log_determinant() - p._log_determinant()
    return (volumes + _trace_of_ratio(p, q) - p.event_shape[0] + distance) / 2


@register_kl(Independent, Independent)
def _independents(p: Independent[Any], q: Independent[Any]) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("KL-divergence needs the same reinterpreted_batch_ndims")
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise NotImplementedError("KL-divergence needs the same transforms and event shapes")
    return kl_divergence(p.base_dist, q.base_dist)

"""Divergences between families.

Each is minus the entropy of `p`, less the mean of `q.log_prob` under `p`. That mean needs only a
few expectations of `p`, so there is one formula for each `q`, not for each pair.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import product
from typing import Any

from ..._ops.shaping import broadcast_shapes
from ..._tensor import Tensor
from ..base import Distribution
from ..families.bounded import Beta, ContinuousBernoulli, Uniform, mean_logs
from ..families.counts import Bernoulli, Binomial, Poisson
from ..families.gammas import Exponential, Gamma
from ..families.real_line import Laplace, Normal
from ..families.tails import Gumbel, Pareto
from ..utils import LOG_TAU, euler_constant, log_beta
from .registry import Formula, register_kl


def _mean_log_between(low: Tensor, high: Tensor) -> Tensor:
    return (high.xlogy(high) - low.xlogy(low)) / (high - low) - 1


def _mean_log(p: Any) -> Tensor:
    """Return the expectation of `log(x)`."""
    match p:
        case Beta():
            return mean_logs(p._dirichlet.concentration)[..., 0]
        case Exponential():
            return -p.rate.log() - euler_constant
        case Pareto():
            return p.scale.log() + 1 / p.alpha
    return _mean_log_between(p.low, p.high)


def _log_mean_decay(p: Any, scale: Tensor) -> Tensor:
    """Return the logarithm of the expectation of `exp(-x / scale)`."""
    match p:
        case Exponential():
            return -(1 / (p.rate * scale)).log1p()
        case Gamma():
            return -p.concentration * (1 / (p.rate * scale)).log1p()
        case Normal():
            return (p.scale / scale).square() / 2 - p.loc / scale
        case Gumbel():
            return (1 + p.scale / scale).lgamma() - p.loc / scale
    width: Tensor = (p.high - p.low) / scale
    return (-(-width).expm1() / width).log() - p.low / scale  # type: ignore[no-any-return]


def _ends(p: Any) -> tuple[Any, Any]:
    support = p.support
    return getattr(support, "lower_bound", -math.inf), getattr(support, "upper_bound", math.inf)


def _against(kind: type, *sources: type) -> Callable[[Formula], Formula]:
    """Register divergences to a class, given the mean of its `log_prob` under each source."""

    def register(mean_log_prob: Formula) -> Formula:
        def divergence(p: Any, q: Any) -> Tensor:
            (low, high), (lowest, highest) = _ends(p), _ends(q)
            finite: Tensor = -p.entropy() - mean_log_prob(p, q)
            escapes = (low < lowest) | (high > highest)
            return finite if escapes is False else finite.masked_fill(escapes, math.inf)

        for source in sources:
            register_kl(source, kind)(divergence)
        return mean_log_prob

    return register


@_against(Normal, Beta, ContinuousBernoulli, Exponential, Gamma, Gumbel, Laplace, Pareto, Uniform)
def _normal(p: Distribution, q: Normal) -> Tensor:
    return -((p.variance + (p.mean - q.loc).square()) / q.variance + LOG_TAU) / 2 - q.scale.log()


@_against(Laplace, Normal)
def _laplace(p: Normal, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc) / (p.scale * math.sqrt(2))
    distance = (
        p.scale * math.sqrt(2) * ((-gap.square()).exp() / math.sqrt(math.pi) + gap * gap.erf())
    )
    return -distance / q.scale - (2 * q.scale).log()


@_against(Gumbel, Exponential, Gamma, Gumbel, Normal, Uniform)
def _gumbel(p: Distribution, q: Gumbel) -> Tensor:
    decay = (q.loc / q.scale + _log_mean_decay(p, q.scale)).exp()
    return (q.loc - p.mean) / q.scale - decay - q.scale.log()


@_against(Exponential, Beta, ContinuousBernoulli, Gamma, Pareto, Uniform)
def _exponential(p: Distribution, q: Exponential) -> Tensor:
    return q.rate.log() - q.rate * p.mean


@_against(Gamma, Beta, Exponential, Pareto, Uniform)
def _gamma(p: Distribution, q: Gamma) -> Tensor:
    shape = q.concentration
    return shape * q.rate.log() - shape.lgamma() + (shape - 1) * _mean_log(p) - q.rate * p.mean


@_against(Pareto, Pareto, Uniform)
def _pareto(p: Distribution, q: Pareto) -> Tensor:
    return q.alpha.log() + q.alpha * q.scale.log() - (q.alpha + 1) * _mean_log(p)


@_against(Uniform, Beta, ContinuousBernoulli, Uniform)
def _uniform(p: Distribution, q: Uniform) -> Tensor:
    return -q.entropy()


@_against(Beta, Uniform)
def _beta(p: Uniform, q: Beta) -> Tensor:
    a, b = q.concentration1, q.concentration0
    powers = (a - 1) * _mean_log(p) + (b - 1) * _mean_log_between(1 - p.high, 1 - p.low)
    return powers - log_beta(a, b)


@_against(ContinuousBernoulli, Beta, Uniform)
def _continuous_bernoulli(p: Distribution, q: ContinuousBernoulli) -> Tensor:
    return q.logits * p.mean - q._log_normalizer(q.logits)


@register_kl(Bernoulli, Poisson)
def _bernoulli_to_poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - p.probs * q.rate.log() - p.entropy()


def _infinite(p: Any, q: Any) -> Tensor:
    """Return the divergence where `p` always has values that `q` cannot."""
    shape = broadcast_shapes(p.batch_shape, q.batch_shape)
    return p.mean.new_full(shape, math.inf)  # type: ignore[no-any-return]


_BOUNDED = Beta, ContinuousBernoulli, Uniform
for _pair in (
    *product((Gumbel, Laplace, Normal), (*_BOUNDED, Exponential, Gamma, Pareto)),
    *product((Exponential, Gamma), (*_BOUNDED, Pareto)),
    *product((Beta, ContinuousBernoulli), (Pareto,)),
    *product((Pareto,), _BOUNDED),
    *product((Poisson,), (Bernoulli, Binomial)),
):
    register_kl(*_pair)(_infinite)

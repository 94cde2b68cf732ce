"""Distributions over an interval, a simplex or a circle."""

from __future__ import annotations

import math
from typing import Any

from ..._ops.elementwise import where
from ..._ops.nn.layers import one_hot
from ..._ops.random.shaped import _sample_dirichlet, von_mises
from ..._ops.shaping import stack
from ..._ops.special.bessel import i0e, i1e
from ..._tensor import Tensor
from .. import constraints
from ..base import NO_SHAPE, Distribution, expanding
from ..exponential_family import ExponentialFamily
from ..utils import LOG_TAU, Shape, broadcast_all, clamp_probs, lazy_property, log_beta, uniforms
from .odds import BINARY, ODDS, Odds


class Uniform(Distribution):
    """An even density from `low` up to `high`.

    >>> rushlight.distributions.Uniform(1, 3).mean
    tensor(2.)
    """

    has_rsample = True
    expand = expanding("low", "high")

    def __init__(
        self, low: Tensor | float, high: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low.shape, validate_args=validate_args)

    @property
    def arg_constraints(self) -> Any:
        return {"low": constraints.less_than(self.high), "high": constraints.greater_than(self.low)}

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def mode(self) -> Tensor:
        return self.high * math.nan

    @property
    def stddev(self) -> Tensor:
        return (self.high - self.low) / math.sqrt(12)

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low).square() / 12

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return Uniform.icdf(self, uniforms(self._extended_shape(sample_shape), self.low))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        is_inside = (self.low <= value) & (self.high > value)
        return is_inside.to(self.low.dtype).log() - (self.high - self.low).log()

    def cdf(self, value: Tensor) -> Tensor:
        self._check(value)
        return ((value - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()


def log_multivariate_beta(concentration: Tensor) -> Tensor:
    return concentration.lgamma().sum(-1) - concentration.sum(-1).lgamma()


def mean_logs(concentration: Tensor) -> Tensor:
    """Return the expected logarithm of each element of a Dirichlet sample."""
    return concentration.digamma() - concentration.sum(-1, keepdim=True).digamma()


class Dirichlet(ExponentialFamily):
    """A distribution over vectors of probabilities.

    >>> rushlight.distributions.Dirichlet(rushlight.tensor([1.0, 3.0])).mean
    tensor([0.2500, 0.7500])
    """

    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True
    expand = expanding("concentration")

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.dim() < 1:
            raise ValueError("`concentration` parameter must be at least one-dimensional.")
        self.concentration, shape = concentration, concentration.shape
        super().__init__(shape[:-1], shape[-1:], validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def mode(self) -> Tensor:
        excess = (self.concentration - 1).clamp(min=0)
        peak = excess / excess.sum(-1, keepdim=True)
        # Every corner is then a peak, and the first stands for them.
        is_hollow = (self.concentration < 1).all(-1, keepdim=True)
        return where(is_hollow, one_hot(excess.argmax(-1), excess.shape[-1]).to(peak.dtype), peak)

    @property
    def variance(self) -> Tensor:
        own, total = self.concentration, self.concentration.sum(-1, keepdim=True)
        return own * (total - own) / (total.square() * (total + 1))

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return _sample_dirichlet(self.concentration.expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        powers = (self.concentration - 1).xlogy(value).sum(-1)
        return powers - log_multivariate_beta(self.concentration)

    def entropy(self) -> Tensor:
        powers = ((self.concentration - 1) * mean_logs(self.concentration)).sum(-1)
        return log_multivariate_beta(self.concentration) - powers

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.concentration,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return log_multivariate_beta(x)


class Beta(ExponentialFamily):
    """A density in proportion to `x ** (concentration1 - 1) * (1 - x) ** (concentration0 - 1)`.

    >>> rushlight.distributions.Beta(1, 3).mean
    tensor(0.2500)
    """

    arg_constraints = dict.fromkeys(("concentration1", "concentration0"), constraints.positive)
    support = constraints.unit_interval
    has_rsample = True
    expand = expanding("_dirichlet")

    def __init__(
        self,
        concentration1: Tensor | float,
        concentration0: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        both = stack(broadcast_all(concentration1, concentration0), -1)
        self._dirichlet = Dirichlet(both, validate_args=validate_args)
        super().__init__(self._dirichlet.batch_shape, validate_args=validate_args)

    @property
    def concentration1(self) -> Tensor:
        """The parameter that draws samples toward 1.

        >>> rushlight.distributions.Beta(2, 3).concentration1
        tensor(2.)
        """
        return self._dirichlet.concentration[..., 0]

    @property
    def concentration0(self) -> Tensor:
        """The parameter that draws samples toward 0.

        >>> rushlight.distributions.Beta(2, 3).concentration0
        tensor(3.)
        """
        return self._dirichlet.concentration[..., 1]

    @property
    def mean(self) -> Tensor:
        return self._dirichlet.mean[..., 0]

    @property
    def mode(self) -> Tensor:
        return self._dirichlet.mode[..., 0]

    @property
    def variance(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return a * b / ((a + b).square() * (a + b + 1))

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return self._dirichlet.rsample(sample_shape)[..., 0]

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        a, b = self.concentration1, self.concentration0
        return (a - 1).xlogy(value) + (b - 1).xlogy(1 - value) - log_beta(a, b)

    def entropy(self) -> Tensor:
        return self._dirichlet.entropy()

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return self.concentration1, self.concentration0

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        return log_beta(x, y)


class ContinuousBernoulli(ExponentialFamily, Odds):
    """A density from 0 to 1, in proportion to `probs ** x * (1 - probs) ** (1 - x)`.

    For `probs` between the `lims`, series stand in for formulas that tend to 0 / 0.

    >>> rushlight.distributions.ContinuousBernoulli(0.5).variance
    tensor(0.0833)
    """

    arg_constraints = dict(BINARY)
    support = constraints.unit_interval
    has_rsample = True
    _mean_carrier_measure = 0
    expand = expanding(*ODDS, shared=("_lims",))

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        self._set_odds(probs, logits)
        self._lims = lims
        super().__init__(self._param.shape, validate_args=validate_args)
        if probs is not None:
            self.probs = self._param = clamp_probs(self._param)

    @lazy_property
    def probs(self) -> Tensor:
        return clamp_probs(self.logits.sigmoid())

    def _slopes(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Return where the density is nearly flat, and logits that are away from 0 there."""
        probs = logits.sigmoid()
        is_flat = (probs > self._lims[0]) & (probs <= self._lims[1])
        return is_flat, logits.masked_fill(is_flat, 1)

    @property
    def mean(self) -> Tensor:
        (is_flat, slope), near = self._slopes(self.logits), self.logits
        far = 0.5 / (slope / 2).tanh() - 1 / slope
        return 0.5 + where(is_flat, near / 12 - near**3 / 720, far)

    @property
    def variance(self) -> Tensor:
        (is_flat, slope), near = self._slopes(self.logits), self.logits.square()
        far = 1 / slope.square() - 0.25 / (slope / 2).sinh().square()
        return where(is_flat, 1 / 12 - near / 240 + near.square() / 6048, far)

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return self.icdf(uniforms(self._extended_shape(sample_shape), self._param))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        return self.logits * value - self._log_normalizer(self.logits)

    def cdf(self, value: Tensor) -> Tensor:
        self._check(value)
        (is_flat, slope), x = self._slopes(self.logits), value.clamp(0, 1)
        # Measured from the likelier end, no exponential overflows.
        falling = (-slope.abs() * x).expm1() / (-slope.abs()).expm1()
        far = falling * (slope.clamp(min=0) * (x - 1)).exp()
        return where(is_flat, x + x * (x - 1) * self.logits / 2, far)

    def icdf(self, value: Tensor) -> Tensor:
        is_flat, slope = self._slopes(self.logits)
        is_rising = slope > 0
        mass = where(is_rising, 1 - value, value)
        far = (mass * (-slope.abs()).expm1()).log1p() / slope + is_rising
        return where(is_flat, value + value * (1 - value) * self.logits / 2, far).clamp(0, 1)

    def entropy(self) -> Tensor:
        return self._log_normalizer(self.logits) - self.logits * self.mean

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.logits,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        is_flat, slope = self._slopes(x)
        far = slope.clamp(min=0) + (-(-slope.abs()).expm1() / slope.abs()).log()
        return where(is_flat, x / 2 + x.square() / 24 - x**4 / 2880, far)


class VonMises(Distribution):
    """A bell-shaped density over angles. Its samples are from -π up to π.

    >>> rushlight.distributions.VonMises(0, 1).log_prob(rushlight.tensor(0.0))
    tensor(-1.0738)
    """

    arg_constraints = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real
    expand = expanding("loc", "concentration")

    def __init__(
        self, loc: Tensor | float, concentration: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.concentration = broadcast_all(loc, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @lazy_property
    def variance(self) -> Tensor:
        """The circular variance."""
        return 1 - i1e(self.concentration) / i0e(self.concentration)

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        offsets = von_mises(self.concentration.expand(self._extended_shape(sample_shape)))
        angles = offsets + self.loc.detach()
        return angles - math.tau * (angles / math.tau).round()

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        drop = 2 * self.concentration * ((value - self.loc) / 2).sin().square()
        return -drop - (i0e(self.concentration).log() + LOG_TAU)

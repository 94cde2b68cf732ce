"""Distributions of extremes and lifetimes, and others whose quantiles have a closed form."""

from __future__ import annotations

import math
from typing import Any

from ..._ops.elementwise import where
from ..._ops.traits import finfo
from ..._tensor import Tensor
from .. import constraints
from ..base import NO_SHAPE, Distribution, expanding
from ..transforms.elementwise import AffineTransform, ExpTransform, PowerTransform
from ..utils import Shape, broadcast_all, euler_constant, log_beta, uniforms
from .bounded import Beta, Uniform
from .combined import TransformedDistribution
from .gammas import Exponential
from .real_line import LOCATED


def _uniform(low: float, high: float, like: Tensor, validate_args: bool | None) -> Uniform:
    return Uniform(like.new_full(like.shape, low), high, validate_args)


class Gumbel(TransformedDistribution):
    """The limit of the largest of many samples from a light tail.

    >>> rushlight.distributions.Gumbel(0, 1).mean
    tensor(0.5772)
    """

    arg_constraints = dict(LOCATED)
    support = constraints.real
    expand = expanding("loc", "scale", "base_dist", shared=("transforms",))

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        limits = finfo(self.loc.dtype)
        negated_log = [ExpTransform().inv, AffineTransform(0, -1)]
        steps = [*negated_log, ExpTransform().inv, AffineTransform(self.loc, -self.scale)]
        base = _uniform(limits.tiny, 1 - limits.eps, self.loc, validate_args)
        super().__init__(base, steps, validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc + euler_constant * self.scale

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def stddev(self) -> Tensor:
        return self.scale * (math.pi / math.sqrt(6))

    @property
    def variance(self) -> Tensor:
        return self.stddev.square()

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        below = (self.loc - value) / self.scale
        return below - below.exp() - self.scale.log()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + euler_constant)


class Weibull(TransformedDistribution):
    """A lifetime that outlasts `x` with probability `exp(-(x / scale) ** concentration)`.

    >>> rushlight.distributions.Weibull(2, 1).mean
    tensor(2.)
    """

    arg_constraints = {"scale": constraints.positive, "concentration": constraints.positive}
    support = constraints.positive
    expand = expanding(
        *arg_constraints, "concentration_reciprocal", "base_dist", shared=("transforms",)
    )

    def __init__(
        self,
        scale: Tensor | float,
        concentration: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        self.scale, self.concentration = broadcast_all(scale, concentration)
        self.concentration_reciprocal = self.concentration.reciprocal()
        base = Exponential(self.scale.new_ones(self.scale.shape), validate_args)
        steps = [PowerTransform(self.concentration_reciprocal), AffineTransform(0, self.scale)]
        super().__init__(base, steps, validate_args)

    def _moment(self, order: int) -> Tensor:
        return (1 + order * self.concentration_reciprocal).lgamma().exp()

    @property
    def mean(self) -> Tensor:
        return self.scale * self._moment(1)

    @property
    def mode(self) -> Tensor:
        return self.scale * (1 - self.concentration_reciprocal) ** self.concentration_reciprocal

    @property
    def variance(self) -> Tensor:
        return self.scale.square() * (self._moment(2) - self._moment(1).square())

    def entropy(self) -> Tensor:
        inverse = self.concentration_reciprocal
        return euler_constant * (1 - inverse) + (self.scale * inverse).log() + 1


class Pareto(TransformedDistribution):
    """A power law, which exceeds `x` with probability `(scale / x) ** alpha`.

    >>> rushlight.distributions.Pareto(1, 2).mean
    tensor(2.)
    """

    arg_constraints = {"alpha": constraints.positive, "scale": constraints.positive}
    expand = expanding("scale", "alpha", "base_dist", shared=("transforms",))

    def __init__(
        self, scale: Tensor | float, alpha: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.scale, self.alpha = broadcast_all(scale, alpha)
        steps = [ExpTransform(), AffineTransform(0, self.scale)]
        super().__init__(Exponential(self.alpha, validate_args), steps, validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Any:
        return constraints.greater_than_eq(self.scale)

    @property
    def mean(self) -> Tensor:
        alpha = self.alpha.clamp(min=1)
        return self.scale * alpha / (alpha - 1)

    @property
    def mode(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        alpha = self.alpha.clamp(min=2)
        return (self.scale / (alpha - 1)).square() * alpha / (alpha - 2)

    def entropy(self) -> Tensor:
        return (self.scale / self.alpha).log() + 1 / self.alpha + 1


class GeneralizedPareto(Distribution):
    """The excess over a high threshold. Its tail is exponential where `concentration` is 0.

    >>> rushlight.distributions.GeneralizedPareto(0, 1, 0.5).mean
    tensor(2.)
    """

    arg_constraints = {**LOCATED, "concentration": constraints.real}
    has_rsample = True
    expand = expanding(*arg_constraints)

    def __init__(
        self,
        loc: Tensor | float,
        scale: Tensor | float,
        concentration: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        self.loc, self.scale, self.concentration = broadcast_all(loc, scale, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Any:
        end = (self.loc - self.scale / self.concentration).where(self.concentration < 0, math.inf)
        return constraints.interval(self.loc, end)

    @property
    def mean(self) -> Tensor:
        is_finite = self.concentration < 1
        shape = self.concentration.where(is_finite, 0)
        return (self.loc + self.scale / (1 - shape)).where(is_finite, math.nan)

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        is_finite = self.concentration < 0.5
        shape = self.concentration.where(is_finite, 0)
        return ((self.scale / (1 - shape)).square() / (1 - 2 * shape)).where(is_finite, math.nan)

    def _over_shape(self, function: Any, x: Tensor) -> Tensor:
        """Return `function(concentration * x) / concentration`, which tends to `x`."""
        is_zero = self.concentration.abs() <= 1e-8
        shape = self.concentration.masked_fill(is_zero, 1)
        return where(is_zero, x, function(shape * x.masked_fill(is_zero, 0)) / shape)

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return self.icdf(uniforms(self._extended_shape(sample_shape), self.loc))

    def log_prob(self, value: Tensor) -> Tensor:
        return (1 + self.concentration) * self.log_survival_function(value) - self.scale.log()

    def log_survival_function(self, value: Tensor) -> Tensor:
        """Return the logarithm of the probability of exceeding each value.

        >>> tail = rushlight.distributions.GeneralizedPareto(0, 1, 0)
        >>> tail.log_survival_function(rushlight.tensor(3.0))
        tensor(-3.)
        """
        self._check(value)
        return -self._over_shape(Tensor.log1p, (value - self.loc) / self.scale)

    def log_cdf(self, value: Tensor) -> Tensor:
        """Return the logarithm of `cdf`.

        >>> rushlight.distributions.GeneralizedPareto(0, 1, 1).log_cdf(rushlight.tensor(1.0))
        tensor(-0.6931)
        """
        return (-self.log_survival_function(value).exp()).log1p()

    def cdf(self, value: Tensor) -> Tensor:
        return -self.log_survival_function(value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * self._over_shape(Tensor.expm1, -(-value).log1p())

    def entropy(self) -> Tensor:
        return self.scale.log() + self.concentration + 1


class Kumaraswamy(TransformedDistribution):
    """A likeness of `Beta`, whose `cdf` is `1 - (1 - x ** concentration1) ** concentration0`.

    >>> rushlight.distributions.Kumaraswamy(2, 1).cdf(rushlight.tensor(0.5))
    tensor(0.2500)
    """

    arg_constraints = dict(Beta.arg_constraints)
    support = constraints.unit_interval
    has_rsample = True
    expand = expanding(*arg_constraints, "base_dist", shared=("transforms",))

    def __init__(
        self,
        concentration1: Tensor | float,
        concentration0: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        a, b = self.concentration1, self.concentration0 = broadcast_all(
            concentration1, concentration0
        )
        steps = [PowerTransform(1 / b), AffineTransform(1.0, -1.0), PowerTransform(1 / a)]
        super().__init__(_uniform(0, 1, a, validate_args), steps, validate_args)

    def _moment(self, order: int) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return b * log_beta(1 + order / a, b).exp()

    @property
    def mean(self) -> Tensor:
        return self._moment(1)

    @property
    def mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return (((a - 1) / (a * b - 1)) ** (1 / a)).masked_fill((a < 1) | (b < 1), math.nan)

    @property
    def variance(self) -> Tensor:
        return self._moment(2) - self._moment(1).square()

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        harmonic = (b + 1).digamma() + euler_constant
        return 1 - 1 / b + (1 - 1 / a) * harmonic - a.log() - b.log()

"""Distributions over the real numbers that have a location and a scale."""

from __future__ import annotations

import math

from ..._ops.random import normal
from ..._ops.traits import finfo
from ..._tensor import Tensor
from .. import constraints
from ..base import NO_SHAPE, Distribution, expanding
from ..exponential_family import ExponentialFamily
from ..utils import LOG_TAU, Shape, broadcast_all, normals, uniforms
from .gammas import Chi2

LOCATED = {"loc": constraints.real, "scale": constraints.positive}


class Normal(ExponentialFamily):
    """The Gaussian distribution, with a mean and a standard deviation.

    >>> rushlight.distributions.Normal(0, 1).cdf(rushlight.tensor([0.0, 1.0]))
    tensor([0.5000, 0.8413])
    """

    arg_constraints = dict(LOCATED)
    support = constraints.real
    has_rsample = True
    _mean_carrier_measure = 0
    expand = expanding("loc", "scale")

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.stddev.square()

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        shape = self._extended_shape(sample_shape)
        return normal(self.loc.detach().expand(shape), self.scale.detach())

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return self.loc + normals(self._extended_shape(sample_shape), self.loc) * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        scale = self.scale  # A program may have set it to a number.
        log_scale = scale.log() if isinstance(scale, Tensor) else math.log(scale)
        return ((value - self.loc) / scale).square() * -0.5 - (log_scale + LOG_TAU / 2)

    def cdf(self, value: Tensor) -> Tensor:
        self._check(value)
        return ((self.loc - value) / self.scale * math.sqrt(0.5)).erfc() / 2

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * (2 * value - 1).erfinv() * math.sqrt(2)

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + LOG_TAU) / 2

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return self.loc / self.variance, -0.5 / self.variance

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        return (-math.pi / y).log() / 2 - x.square() / (4 * y)


class Laplace(Distribution):
    """A density that falls exponentially on both sides of its centre.

    >>> rushlight.distributions.Laplace(0, 2).variance
    tensor(8.)
    """

    arg_constraints = dict(LOCATED)
    support = constraints.real
    has_rsample = True
    expand = expanding("loc", "scale")

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        units = uniforms(self._extended_shape(sample_shape), self.loc)
        return Laplace.icdf(self, units.clamp(min=finfo(units.dtype).eps / 2))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        return -(value - self.loc).abs() / self.scale - (2 * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        self._check(value)
        distance = (value - self.loc) / self.scale
        return (1 - distance.sign() * (-distance.abs()).expm1()) / 2

    def icdf(self, value: Tensor) -> Tensor:
        centred = 2 * value - 1
        return self.loc - self.scale * (centred.sign() * (-centred.abs()).log1p())

    def entropy(self) -> Tensor:
        return (2 * self.scale).log() + 1


class Cauchy(Distribution):
    """The ratio of two normal variables, whose tails are too heavy for a mean.

    >>> rushlight.distributions.Cauchy(0, 1).cdf(rushlight.tensor(1.0))
    tensor(0.7500)
    """

    arg_constraints = dict(LOCATED)
    support = constraints.real
    has_rsample = True
    expand = expanding("loc", "scale")

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc.new_full(self._extended_shape(), math.nan)

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self.loc.new_full(self._extended_shape(), math.inf)

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return (
            self.loc + self.loc.new_empty(self._extended_shape(sample_shape)).cauchy_() * self.scale
        )

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        return -((value - self.loc) / self.scale).square().log1p() - (math.pi * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        self._check(value)
        return ((value - self.loc) / self.scale).atan() / math.pi + 0.5

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * (math.pi * (value - 0.5)).tan()

    def entropy(self) -> Tensor:
        return self.scale.log() + math.log(4 * math.pi)


class StudentT(Distribution):
    """Student's t distribution, with `df` degrees of freedom.

    >>> rushlight.distributions.StudentT(4).variance
    tensor(2.)
    """

    arg_constraints = {"df": constraints.positive, **LOCATED}
    support = constraints.real
    has_rsample = True
    expand = expanding("df", "loc", "scale", "_chi2")

    def __init__(
        self,
        df: Tensor | float,
        loc: Tensor | float = 0.0,
        scale: Tensor | float = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self.df, self.loc, self.scale = broadcast_all(df, loc, scale)
        self._chi2 = Chi2(self.df, validate_args=False)
        super().__init__(self.df.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc.masked_fill(self.df <= 1, math.nan)

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        df = self.df.masked_fill(self.df <= 2, 3)
        finite = self.scale.square() * df / (df - 2)
        return finite.masked_fill(self.df <= 2, math.inf).masked_fill(self.df <= 1, math.nan)

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        spread = (self._chi2.rsample(sample_shape) / self.df).rsqrt()
        return self.loc + self.scale * normals(self._extended_shape(sample_shape), self.df) * spread

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        squares = ((value - self.loc) / self.scale).square()
        return (self.df + 1) * -0.5 * (squares / self.df).log1p() - self._log_area()

    def entropy(self) -> Tensor:
        half = (self.df + 1) / 2
        return half * (half.digamma() - (self.df / 2).digamma()) + self._log_area()

    def _log_area(self) -> Tensor:
        gammas = (self.df / 2).lgamma() - ((self.df + 1) / 2).lgamma()
        return self.scale.log() + (math.pi * self.df).log() / 2 + gammas

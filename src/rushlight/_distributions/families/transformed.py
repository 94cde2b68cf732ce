"""Named transforms of the normal, Cauchy and gamma distributions."""

from __future__ import annotations

import math
from typing import Any

from ..._tensor import Tensor
from .. import constraints
from ..base import expanding
from ..transforms.elementwise import AbsTransform, ExpTransform, PowerTransform
from ..transforms.structured import StickBreakingTransform
from .combined import TransformedDistribution
from .gammas import Gamma
from .odds import delegated
from .real_line import LOCATED, Cauchy, Normal


class LogNormal(TransformedDistribution):
    """The exponential of a normal variable.

    >>> rushlight.distributions.LogNormal(0, 1).mean
    tensor(1.6487)
    """

    arg_constraints = dict(LOCATED)
    support = constraints.positive
    has_rsample = True
    expand = expanding("base_dist", shared=("transforms",))
    base_dist: Normal
    loc = delegated("base_dist.loc")
    scale = delegated("base_dist.scale")

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        super().__init__(Normal(loc, scale, validate_args), ExpTransform(), validate_args)

    @property
    def mean(self) -> Tensor:
        return (self.base_dist.loc + self.base_dist.variance / 2).exp()

    @property
    def mode(self) -> Tensor:
        return (self.base_dist.loc - self.base_dist.variance).exp()

    @property
    def variance(self) -> Tensor:
        spread = self.base_dist.variance
        return spread.expm1() * (2 * self.base_dist.loc + spread).exp()

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.base_dist.loc


class LogisticNormal(TransformedDistribution):
    """Probabilities that break a stick at normal logits. There is one more of them than logits.

    >>> rushlight.distributions.LogisticNormal(rushlight.zeros(2), 1).event_shape
    torch.Size([3])
    """

    arg_constraints = dict(LOCATED)
    support = constraints.simplex
    has_rsample = True
    expand = expanding("base_dist", shared=("transforms",))
    loc = delegated("base_dist.base_dist.loc")
    scale = delegated("base_dist.base_dist.scale")

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        logits = Normal(loc, scale, validate_args)
        vectors = logits if logits.batch_shape else logits.expand((1,))
        super().__init__(vectors, StickBreakingTransform(), validate_args)


class _Folded:
    """The size of a variable that is symmetric about 0."""

    base_dist: Any
    _check: Any
    scale = delegated("base_dist.scale")

    @property
    def mode(self) -> Tensor:
        return self.scale.new_zeros(self.scale.shape)  # type: ignore[no-any-return]

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        value = value if isinstance(value, Tensor) else self.scale.new_tensor(value)
        doubled: Tensor = self.base_dist.log_prob(value) + math.log(2)
        return doubled.where(value >= 0, -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        self._check(value)
        return 2 * self.base_dist.cdf(value) - 1  # type: ignore[no-any-return]

    def icdf(self, prob: Tensor) -> Tensor:
        return self.base_dist.icdf((prob + 1) / 2)  # type: ignore[no-any-return]

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)  # type: ignore[no-any-return]


class HalfNormal(_Folded, TransformedDistribution):
    """The size of a normal variable whose mean is 0.

    >>> rushlight.distributions.HalfNormal(1).mean
    tensor(0.7979)
    """

    arg_constraints = {"scale": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    expand = expanding("base_dist", shared=("transforms",))
    base_dist: Normal

    def __init__(self, scale: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(Normal(0, scale, validate_args=False), AbsTransform(), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.base_dist.scale * math.sqrt(2 / math.pi)

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance * (1 - 2 / math.pi)


class HalfCauchy(_Folded, TransformedDistribution):
    """The size of a Cauchy variable whose centre is 0.

    >>> rushlight.distributions.HalfCauchy(2).cdf(rushlight.tensor(2.0))
    tensor(0.5000)
    """

    arg_constraints = {"scale": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    expand = expanding("base_dist", shared=("transforms",))
    base_dist: Cauchy

    def __init__(self, scale: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(Cauchy(0, scale, validate_args=False), AbsTransform(), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.base_dist.scale.new_full(self._extended_shape(), math.inf)

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance


class InverseGamma(TransformedDistribution):
    """The reciprocal of a gamma variable.

    >>> rushlight.distributions.InverseGamma(3, 4).mean
    tensor(2.)
    """

    arg_constraints = dict(Gamma.arg_constraints)
    support = constraints.positive
    has_rsample = True
    expand = expanding("base_dist", shared=("transforms",))
    base_dist: Gamma
    concentration = delegated("base_dist.concentration")
    rate = delegated("base_dist.rate")

    def __init__(
        self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None
    ) -> None:
        base = Gamma(concentration, rate, validate_args)
        super().__init__(base, PowerTransform(base.rate.new_full((), -1)), validate_args)

    @property
    def mean(self) -> Tensor:
        shape = self.base_dist.concentration
        return (self.base_dist.rate / (shape - 1)).where(shape > 1, math.inf)

    @property
    def mode(self) -> Tensor:
        return self.base_dist.rate / (self.base_dist.concentration + 1)

    @property
    def variance(self) -> Tensor:
        shape = self.base_dist.concentration
        finite = (self.base_dist.rate / (shape - 1)).square() / (shape - 2)
        return finite.where(shape > 2, math.inf)

    def entropy(self) -> Tensor:
        shape = self.base_dist.concentration
        return shape + shape.lgamma() - (1 + shape) * shape.digamma() + self.base_dist.rate.log()

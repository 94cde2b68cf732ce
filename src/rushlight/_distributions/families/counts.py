"""Distributions over whole numbers."""

from __future__ import annotations

import math

from ..._autograd.modes import no_grad
from ..._ops.creation import arange
from ..._ops.nn.activations import logsigmoid
from ..._ops.nn.cross_entropies import binary_cross_entropy_with_logits
from ..._ops.random import bernoulli, binomial, poisson
from ..._ops.traits import finfo
from ..._tensor import Tensor
from .. import constraints
from ..base import NO_SHAPE, Distribution, expanding
from ..exponential_family import ExponentialFamily
from ..utils import Shape, broadcast_all, holds, lazy_property, uniforms
from .gammas import Gamma
from .odds import BINARY, ODDS, Odds


class Bernoulli(ExponentialFamily, Odds):
    """1 with some probability, and otherwise 0.

    >>> rushlight.distributions.Bernoulli(logits=0.0).mean
    tensor(0.5000)
    """

    arg_constraints = dict(BINARY)
    support = constraints.boolean
    has_enumerate_support = True
    _mean_carrier_measure = 0
    expand = expanding(*ODDS)

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_odds(probs, logits)
        super().__init__(self._param.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return bernoulli(self.probs.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        logits, value = broadcast_all(self.logits, value)
        return -binary_cross_entropy_with_logits(logits, value, reduction="none")

    def entropy(self) -> Tensor:
        return binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._listed(arange(2, dtype=self._param.dtype, device=self._param.device), expand)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.probs.logit(),)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return -logsigmoid(-x)


class Binomial(Distribution, Odds):
    """The number of successes in `total_count` trials.

    >>> rushlight.distributions.Binomial(10, 0.25).mean
    tensor(2.5000)
    """

    arg_constraints = {"total_count": constraints.nonnegative_integer, **BINARY}
    has_enumerate_support = True
    expand = expanding("total_count", *ODDS)

    def __init__(
        self,
        total_count: Tensor | int = 1,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.total_count = self._set_odds(probs, logits, total_count)[0].type_as(self._param)
        super().__init__(self._param.shape, validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().minimum(self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.total_count * self.probs * (1 - self.probs)

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        counts = self.total_count.detach().expand(self._extended_shape(sample_shape))
        return binomial(counts, self.probs.detach())

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        logits, failures = self.logits, self.total_count - value
        ways = (self.total_count + 1).lgamma() - (value + 1).lgamma() - (failures + 1).lgamma()
        return ways + value * logsigmoid(logits) + failures * logsigmoid(-logits)

    def entropy(self) -> Tensor:
        self._common_count("entropy")
        log_probs = self.log_prob(self.enumerate_support(False))
        return -(log_probs.exp() * log_probs).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        end, like = self._common_count("enumerate_support") + 1, self._param
        return self._listed(arange(end, dtype=like.dtype, device=like.device), expand)

    def _common_count(self, method: str) -> int:
        most = int(self.total_count.max())
        if self.total_count.min() != most:
            raise NotImplementedError(f"Inhomogeneous total count not supported by `{method}`.")
        return most


class Geometric(Distribution, Odds):
    """The number of failures before the first success.

    >>> rushlight.distributions.Geometric(0.25).mean
    tensor(3.)
    """

    arg_constraints = dict(BINARY)
    support = constraints.nonnegative_integer
    expand = expanding("probs", "logits")

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_odds(probs, logits)
        super().__init__(self._param.shape, validate_args=validate_args)
        if self._validate_args and probs is not None and not holds(self.probs > 0):
            raise ValueError(
                f"Expected parameter probs (Tensor of shape {tuple(self.batch_shape)}) of "
                f"distribution {self!r} to be positive but found invalid values:\n{self.probs}"
            )

    @property
    def mean(self) -> Tensor:
        return 1 / self.probs - 1

    @property
    def mode(self) -> Tensor:
        return self.probs.new_zeros(self.probs.shape)

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        probs = self.probs.detach()
        units = uniforms(self._extended_shape(sample_shape), probs)
        return (units.clamp(min=finfo(probs.dtype).tiny).log() / (-probs).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        value, probs = broadcast_all(value, self.probs)
        # No failures of a sure success would be 0 times infinity.
        failing = probs.masked_fill((probs == 1) & (value == 0), 0)
        return value * (-failing).log1p() + probs.log()

    def entropy(self) -> Tensor:
        per_trial = binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none")
        return per_trial / self.probs


class NegativeBinomial(Distribution, Odds):
    """The number of successes before `total_count` failures.

    >>> rushlight.distributions.NegativeBinomial(3, 0.5).mean
    tensor(3.)
    """

    arg_constraints = {
        "total_count": constraints.greater_than_eq(0),
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer
    expand = expanding("total_count", *ODDS)

    def __init__(
        self,
        total_count: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.total_count = self._set_odds(probs, logits, total_count)[0].type_as(self._param)
        super().__init__(self._param.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.logits.exp()

    @property
    def mode(self) -> Tensor:
        return ((self.total_count - 1) * self.logits.exp()).floor().clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.mean / (-self.logits).sigmoid()

    @lazy_property
    def _gamma(self) -> Gamma:
        """The rates of the Poisson distributions that this is a mixture of."""
        return Gamma(self.total_count, (-self.logits).exp(), validate_args=False)

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        with no_grad():
            return poisson(self._gamma.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        count, trials = self.total_count, self.total_count + value
        ways = trials.lgamma() - (value + 1.0).lgamma() - count.lgamma()
        ways = ways.masked_fill(trials == 0, 0)
        return ways + count * logsigmoid(-self.logits) + value * logsigmoid(self.logits)


class Poisson(ExponentialFamily):
    """The number of independent events that come at a rate.

    >>> rushlight.distributions.Poisson(2).log_prob(rushlight.tensor(0.0))
    tensor(-2.)
    """

    arg_constraints = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer
    expand = expanding("rate")

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def mode(self) -> Tensor:
        return self.rate.floor()

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return poisson(self.rate.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        rate, value = broadcast_all(self.rate, value)
        return value.xlogy(rate) - rate - (value + 1).lgamma()

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.rate.log(),)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return x.exp()

"""Continuous stand-ins for discrete choices (Maddison et al., 2017; Jang et al., 2017)."""

from __future__ import annotations

import math

from ..._ops.nn.activations import logsigmoid
from ..._tensor import Tensor
from .. import constraints
from ..base import NO_SHAPE, Distribution, expanding
from ..transforms.elementwise import ExpTransform, SigmoidTransform
from ..utils import Shape, broadcast_all, clamp_probs, probs_to_logits, uniforms
from .categories import Categorical
from .combined import TransformedDistribution
from .odds import BINARY, CATEGORICAL, ODDS, CategoricalOdds, Odds, delegated


class LogitRelaxedBernoulli(Distribution, Odds):
    """The logit of a `RelaxedBernoulli`, which does not round to 0 or 1.

    >>> from rushlight.distributions.relaxed_bernoulli import LogitRelaxedBernoulli
    >>> LogitRelaxedBernoulli(rushlight.tensor(1.0), 0.5).log_prob(rushlight.tensor(0.0)).exp()
    tensor(0.2500)
    """

    arg_constraints = dict(BINARY)
    support = constraints.real
    expand = expanding(*ODDS, shared=("temperature",))

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        self._set_odds(probs, logits)
        super().__init__(self._param.shape, validate_args=validate_args)

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        units = uniforms(self._extended_shape(sample_shape), self._param)
        noise, centre = (probs_to_logits(each, is_binary=True) for each in (units, self.probs))
        return (centre + noise) / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        noise = value * self.temperature - self.logits
        return self.temperature.log() + logsigmoid(noise) + logsigmoid(-noise)


class RelaxedBernoulli(TransformedDistribution):
    """A value between 0 and 1 that tends to a `Bernoulli` sample as the temperature falls.

    >>> rushlight.distributions.RelaxedBernoulli(rushlight.tensor(0.01), logits=15.0).sample()
    tensor(1.0000)
    """

    arg_constraints = dict(BINARY)
    support = constraints.unit_interval
    has_rsample = True
    expand = expanding("base_dist", shared=("transforms",))
    temperature = delegated("base_dist.temperature")
    probs = delegated("base_dist.probs")
    logits = delegated("base_dist.logits")

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = LogitRelaxedBernoulli(temperature, probs, logits, validate_args)
        super().__init__(base, SigmoidTransform(), validate_args)


class ExpRelaxedCategorical(Distribution, CategoricalOdds):
    """The logarithm of a `RelaxedOneHotCategorical`, which does not underflow.

    >>> from rushlight.distributions.relaxed_categorical import ExpRelaxedCategorical
    >>> ExpRelaxedCategorical(rushlight.tensor(1.0), rushlight.ones(3)).sample().exp().sum().round()
    tensor(1.)
    """

    arg_constraints = dict(CATEGORICAL)
    support = constraints.real_vector
    has_rsample = True
    expand = expanding("_categorical", shared=("temperature",))
    _categorical: Categorical

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._categorical, self.temperature = Categorical(probs, logits, validate_args), temperature
        shape = self._categorical.param_shape
        super().__init__(shape[:-1], shape[-1:], validate_args=validate_args)

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        logits = self._categorical.logits
        units = clamp_probs(uniforms(self._extended_shape(sample_shape), logits))
        return ((logits - (-units.log()).log()) / self.temperature).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        count = self._categorical._num_events
        scores = self._categorical.logits - value * self.temperature
        log_temperature = broadcast_all(scores.new_zeros(()), self.temperature)[1].log()
        return scores.log_softmax(-1).sum(-1) + (math.lgamma(count) + (count - 1) * log_temperature)


class RelaxedOneHotCategorical(TransformedDistribution):
    """Probabilities that tend to a `OneHotCategorical` sample as the temperature falls.

    >>> from rushlight.distributions import RelaxedOneHotCategorical
    >>> logits = rushlight.tensor([0.0, 50.0])
    >>> RelaxedOneHotCategorical(rushlight.tensor(0.1), logits=logits).sample()
    tensor([0., 1.])
    """

    arg_constraints = dict(CATEGORICAL)
    support = constraints.simplex
    has_rsample = True
    expand = expanding("base_dist", shared=("transforms",))
    temperature = delegated("base_dist.temperature")
    probs = delegated("base_dist.probs")
    logits = delegated("base_dist.logits")

    def __init__(
        self,
        temperature: Tensor,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = ExpRelaxedCategorical(temperature, probs, logits, validate_args)
        super().__init__(base, ExpTransform(), validate_args)

"""Distributions over a choice among categories, and over the counts of many choices."""

from __future__ import annotations

import math

from ..._ops.creation import arange, eye
from ..._ops.nn.layers import one_hot
from ..._ops.random import multinomial
from ..._ops.shaping import broadcast_tensors
from ..._ops.traits import finfo
from ..._tensor import Tensor
from .. import constraints
from ..base import NO_SHAPE, Distribution, expanding
from ..utils import Shape, broadcast_all
from .counts import Binomial
from .odds import CATEGORICAL, ODDS, CategoricalOdds, Odds, chosen


class Categorical(Distribution, Odds):
    """An index into the last dimension of some weights, which need not add up to 1.

    >>> rushlight.distributions.Categorical(rushlight.tensor([0.0, 2.0, 0.0])).sample((3,))
    tensor([1, 1, 1])
    """

    arg_constraints = dict(CATEGORICAL)
    has_enumerate_support = True
    _is_binary = False
    expand = expanding(*ODDS, shared=("_num_events",))

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, given = chosen(probs, logits)
        if given.dim() < 1:
            raise ValueError(f"`{name}` parameter must be at least one-dimensional.")
        if probs is None:
            self._param = given - given.logsumexp(-1, keepdim=True)
        else:
            self._param = given / given.sum(-1, keepdim=True)
        setattr(self, name, self._param)
        self._num_events: int = given.shape[-1]
        super().__init__(given.shape[:-1], validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self._num_events - 1)

    @property
    def mean(self) -> Tensor:
        return self.probs.new_full(self._extended_shape(), math.nan)

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    @property
    def variance(self) -> Tensor:
        return self.probs.new_full(self._extended_shape(), math.nan)

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        rows = self.probs.reshape(-1, self._num_events)
        drawn = multinomial(rows, math.prod(sample_shape), replacement=True)
        return drawn.t().reshape(self._extended_shape(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        places, logits = broadcast_tensors(value.long().unsqueeze(-1), self.logits)
        return logits.gather(-1, places[..., :1]).squeeze(-1)

    def entropy(self) -> Tensor:
        finite = self.logits.clamp(min=finfo(self.logits.dtype).min)
        return -(finite * self.probs).sum(-1)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._listed(arange(self._num_events, device=self._param.device), expand)


class OneHotCategorical(Distribution, CategoricalOdds):
    """A `Categorical` whose samples are vectors with a single 1.

    >>> rushlight.distributions.OneHotCategorical(rushlight.tensor([0.0, 2.0, 0.0])).sample()
    tensor([0., 1., 0.])
    """

    arg_constraints = dict(CATEGORICAL)
    support = constraints.one_hot
    has_enumerate_support = True
    expand = expanding("_categorical")
    _categorical: Categorical

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._categorical = Categorical(probs, logits, validate_args)
        shape = self._categorical.param_shape
        super().__init__(shape[:-1], shape[-1:], validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self._categorical.probs

    @property
    def mode(self) -> Tensor:
        return self._marked(self._categorical.mode)

    @property
    def variance(self) -> Tensor:
        return self._categorical.probs * (1 - self._categorical.probs)

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return self._marked(self._categorical.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        return self._categorical.log_prob(value.max(-1)[1])

    def entropy(self) -> Tensor:
        return self._categorical.entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        like = self._categorical._param
        return self._listed(eye(self.event_shape[0], dtype=like.dtype, device=like.device), expand)

    def _marked(self, places: Tensor) -> Tensor:
        return one_hot(places, self._categorical._num_events).to(self._categorical.probs.dtype)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """A `OneHotCategorical` whose samples pass their gradients on to the probabilities.

    >>> from rushlight.distributions import OneHotCategoricalStraightThrough
    >>> OneHotCategoricalStraightThrough(rushlight.ones(2).requires_grad_()).rsample().requires_grad
    True
    """

    has_rsample = True

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        probs = self._categorical.probs
        return self.sample(sample_shape) + (probs - probs.detach())


class Multinomial(Distribution, CategoricalOdds):
    """How often each category comes up in `total_count` choices.

    >>> rushlight.distributions.Multinomial(5, rushlight.tensor([0.0, 1.0])).sample()
    tensor([0., 5.])
    """

    arg_constraints = dict(CATEGORICAL)
    expand = expanding("_categorical", "_binomial", shared=("total_count",))
    _categorical: Categorical

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError("inhomogeneous total_count is not supported")
        self.total_count = total_count
        self._categorical = Categorical(probs, logits, validate_args)
        self._binomial = Binomial(total_count, self.probs, validate_args=validate_args)
        shape = self._categorical.param_shape
        super().__init__(shape[:-1], shape[-1:], validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> constraints.Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self._categorical.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self._categorical.probs)

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        choices = self._categorical.sample((self.total_count, *sample_shape)).movedim(0, -1)
        counts = choices.new_zeros(self._extended_shape(sample_shape))
        counts = counts.scatter_add(-1, choices, choices.new_ones(()).expand(choices.shape))
        return counts.to(self._categorical.probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        logits, value = broadcast_all(self.logits, value)
        logits = logits.masked_fill((value == 0) & (logits == -math.inf), 0)
        return (value.sum(-1) + 1).lgamma() + (value * logits - (value + 1).lgamma()).sum(-1)

    def entropy(self) -> Tensor:
        counts = self._binomial.enumerate_support(expand=False)[1:]
        orders = (self._binomial.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        total = self.total_count
        return total * self._categorical.entropy() - math.lgamma(total + 1) + orders

"""Distributions that are made from others."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

from ..._autograd.modes import no_grad
from ..._core.layout import Size
from ..._tensor import Tensor
from .. import constraints
from ..base import NO_SHAPE, Distribution, expanding
from ..transforms.base import Transform, widened
from ..transforms.combined import ComposeTransform
from ..utils import Shape, _sum_rightmost
from .categories import Categorical

Base = TypeVar("Base", bound=Distribution)


class Independent(Distribution, Generic[Base]):
    """Takes the last dimensions of another distribution's batch as part of its event.

    >>> from rushlight.distributions import Independent, Normal
    >>> Independent(Normal(rushlight.zeros(2, 3), 1), 1).log_prob(rushlight.zeros(3)).shape
    torch.Size([2])
    """

    arg_constraints: dict[str, Any] = {}
    expand = expanding("base_dist", shared=("reinterpreted_batch_ndims",))

    def __init__(
        self,
        base_distribution: Base,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        batch, count = base_distribution.batch_shape, reinterpreted_batch_ndims
        if count > len(batch):
            raise ValueError(
                "Expected reinterpreted_batch_ndims <= len(base_distribution.batch_shape), "
                f"actual {count} vs {len(batch)}"
            )
        self.base_dist, self.reinterpreted_batch_ndims = base_distribution, count
        kept = len(batch) - count
        event_shape = Size((*batch[kept:], *base_distribution.event_shape))
        super().__init__(batch[:kept], event_shape, validate_args=validate_args)

    @property
    def has_rsample(self) -> Any:
        return self.base_dist.has_rsample

    @property
    def has_enumerate_support(self) -> Any:
        return not self.reinterpreted_batch_ndims and self.base_dist.has_enumerate_support

    @constraints.dependent_property
    def support(self) -> Any:
        inner, count = self.base_dist.support, self.reinterpreted_batch_ndims
        return constraints.independent(inner, count) if count else inner

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        if self.reinterpreted_batch_ndims:
            raise NotImplementedError("Enumeration over cartesian product is not implemented")
        return self.base_dist.enumerate_support(expand=expand)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"


class TransformedDistribution(Distribution):
    """Another distribution's samples, put through some transforms in turn.

    >>> from rushlight.distributions import AffineTransform, TransformedDistribution, Uniform
    >>> wide = TransformedDistribution(Uniform(0, 1), AffineTransform(1, 4))
    >>> wide.log_prob(rushlight.tensor(2.0)).exp()
    tensor(0.2500)
    """

    arg_constraints: dict[str, Any] = {}
    expand = expanding("base_dist", shared=("transforms",))

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | list[Transform],
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(transforms, Transform | list):
            raise ValueError(f"transforms must be a Transform or list, but was {transforms}")
        self.transforms = [transforms] if isinstance(transforms, Transform) else transforms
        if not all(isinstance(each, Transform) for each in self.transforms):
            raise ValueError("transforms must be a Transform or a list of Transforms")
        whole, base = ComposeTransform(self.transforms), base_distribution
        given, rank = Size((*base.batch_shape, *base.event_shape)), len(base.event_shape)
        taken = whole.domain.event_dim
        if len(given) < taken:
            raise ValueError(
                f"base_distribution needs to have shape with size at least {taken}, "
                f"but got {given}."
            )
        shape = Size(whole.forward_shape(given))
        # The transforms' parameters may enlarge the batch, and their events may span part of it.
        if (needed := whole.inverse_shape(shape)) != given:
            base = base.expand(Size(needed[: len(needed) - rank]))
        self.base_dist: Any = Independent(base, taken - rank) if taken > rank else base
        split = len(shape) - whole.codomain.event_dim - max(rank - taken, 0)
        super().__init__(shape[:split], shape[split:], validate_args=validate_args)

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> Any:
        if not self.transforms:
            return self.base_dist.support
        return widened(self.transforms[-1].codomain, len(self.event_shape))

    @property
    def has_rsample(self) -> Any:
        return self.base_dist.has_rsample

    def _forward(self, value: Tensor) -> Tensor:
        for transform in self.transforms:
            value = transform(value)
        return value

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        with no_grad():
            return self._forward(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        return self._forward(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check(value)
        rank, stretches = len(self.event_shape), []
        for transform in reversed(self.transforms):
            source, spare = transform.inv(value), rank - transform.codomain.event_dim
            stretches.append(_sum_rightmost(transform.log_abs_det_jacobian(source, value), spare))
            value, rank = source, spare + transform.domain.event_dim
        total = _sum_rightmost(
            self.base_dist.log_prob(value), rank - len(self.base_dist.event_shape)
        )
        for stretch in stretches:
            total = total - stretch
        return total

    def _monotonize_cdf(self, value: Tensor) -> Tensor:
        """Turn probabilities round wherever the transforms reverse the order of values."""
        sign = ComposeTransform(self.transforms).sign
        return value if isinstance(sign, int) and sign == 1 else sign * (value - 0.5) + 0.5

    def cdf(self, value: Tensor) -> Tensor:
        for transform in reversed(self.transforms):
            value = transform.inv(value)
        if self._validate_args:
            self.base_dist._validate_sample(value)
        return self._monotonize_cdf(self.base_dist.cdf(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self._forward(self.base_dist.icdf(self._monotonize_cdf(value)))


class MixtureSameFamily(Distribution):
    """A choice, by a `Categorical`, along the last dimension of another distribution's batch.

    >>> from rushlight.distributions import Categorical, MixtureSameFamily, Normal
    >>> bells = Normal(rushlight.tensor([0.0, 4.0]), 1)
    >>> MixtureSameFamily(Categorical(rushlight.tensor([0.75, 0.25])), bells).mean
    tensor(1.)
    """

    arg_constraints: dict[str, Any] = {}
    expand = expanding(
        "_mixture_distribution",
        "_component_distribution",
        shared=("_num_component", "_event_ndims"),
    )

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        weights, components = mixture_distribution, component_distribution
        if not isinstance(weights, Categorical):
            raise ValueError(
                "The Mixture distribution needs to be an instance of "
                "torch.distributions.Categorical"
            )
        if not isinstance(components, Distribution):
            raise ValueError(
                "The Component distribution needs to be an instance of "
                "torch.distributions.Distribution"
            )
        batch_shape, count = components.batch_shape[:-1], weights.logits.shape[-1]
        pairs = zip(weights.batch_shape[::-1], batch_shape[::-1], strict=False)
        if any(a != b and 1 not in (a, b) for a, b in pairs):
            raise ValueError(
                f"`mixture_distribution.batch_shape` ({weights.batch_shape}) is not compatible "
                f"with `component_distribution.batch_shape` ({batch_shape})"
            )
        if components.batch_shape[-1:] != (count,):
            raise ValueError(
                f"`mixture_distribution` has {count} components, which is not the last size in "
                f"`component_distribution.batch_shape` ({components.batch_shape})"
            )
        self._mixture_distribution, self._component_distribution = weights, components
        self._num_component, self._event_ndims = count, len(components.event_shape)
        super().__init__(batch_shape, components.event_shape, validate_args=validate_args)

    @constraints.dependent_property
    def support(self) -> Any:
        return constraints.MixtureSameFamilyConstraint(self._component_distribution.support)

    @property
    def mixture_distribution(self) -> Categorical:
        """The distribution that chooses a component.

        >>> from rushlight.distributions import Categorical, MixtureSameFamily, Poisson
        >>> ones = rushlight.ones(2)
        >>> MixtureSameFamily(Categorical(ones), Poisson(ones)).mixture_distribution.probs
        tensor([0.5000, 0.5000])
        """
        return self._mixture_distribution

    @property
    def component_distribution(self) -> Distribution:
        """The batch of components.

        >>> from rushlight.distributions import Categorical, MixtureSameFamily, Poisson
        >>> ones = rushlight.ones(2)
        >>> MixtureSameFamily(Categorical(ones), Poisson(ones)).component_distribution.rate
        tensor([1., 1.])
        """
        return self._component_distribution

    def _pad(self, x: Tensor) -> Tensor:
        """Give events a dimension for the components."""
        return x.unsqueeze(-1 - self._event_ndims)

    def _pad_mixture_dimensions(self, x: Tensor) -> Tensor:
        """Give what each component has the dimensions of an event."""
        return x.reshape(*x.shape, *[1] * self._event_ndims)

    def _average(self, values: Tensor) -> Tensor:
        weights = self._pad_mixture_dimensions(self.mixture_distribution.probs)
        return (weights * values).sum(-1 - self._event_ndims)

    @property
    def mean(self) -> Tensor:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        components = self.component_distribution
        return self._average(
            components.variance + (components.mean - self._pad(self.mean)).square()
        )

    def cdf(self, x: Tensor) -> Tensor:
        each = self.component_distribution.cdf(self._pad(x))
        return (each * self.mixture_distribution.probs).sum(-1)

    def log_prob(self, x: Tensor) -> Tensor:
        self._check(x)
        each = self.component_distribution.log_prob(self._pad(x))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        weights, dim = self.mixture_distribution, -1 - self._event_ndims
        if weights.batch_shape != self.batch_shape:  # Each member of the batch chooses for itself.
            weights = weights.expand(self.batch_shape)
        places = self._pad_mixture_dimensions(weights.sample(sample_shape).unsqueeze(-1))
        every = self.component_distribution.sample(sample_shape)
        return every.take_along_dim(places, dim).squeeze(dim)

    def __repr__(self) -> str:
        return (
            f"MixtureSameFamily(\n  {self.mixture_distribution},\n  {self.component_distribution})"
        )

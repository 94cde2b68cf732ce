"""What every distribution has, and how one is expanded to a larger batch."""

from __future__ import annotations

import warnings
from typing import Any, Self, cast

from .._autograd.modes import no_grad
from .._core.layout import Size
from .._tensor import Tensor
from .constraints import is_dependent
from .utils import Shape, holds, is_unset

NO_SHAPE = Size()


class Distribution:
    """A batch of distributions. A sample's shape is `sample_shape + batch_shape + event_shape`.

    >>> dice = rushlight.distributions.OneHotCategorical(rushlight.ones(2, 6))
    >>> dice.sample((5,)).shape
    torch.Size([5, 2, 6])
    """

    has_rsample: Any = False
    has_enumerate_support: Any = False
    _validate_args = __debug__

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Say whether distributions check their parameters and samples, unless told otherwise."""
        if value not in (True, False):
            raise ValueError(f"expected True or False, but got {value!r}")
        Distribution._validate_args = value

    def __init__(
        self,
        batch_shape: Shape = NO_SHAPE,
        event_shape: Shape = NO_SHAPE,
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape = cast(Size, batch_shape)
        self._event_shape = cast(Size, event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()
        super().__init__()

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        """Return the distribution with a larger batch, without copying its parameters.

        A subclass with its own `__init__` passes the object to fill as `_instance`.

        >>> rushlight.distributions.Normal(0, 1).expand((3,)).mean
        tensor([0., 0., 0.])
        """
        raise self._lacks("expand")

    @property
    def batch_shape(self) -> Size:
        """The shape that the parameters are batched over.

        >>> rushlight.distributions.Dirichlet(rushlight.ones(2, 3)).batch_shape
        torch.Size([2])
        """
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one sample of one member of the batch.

        >>> rushlight.distributions.Dirichlet(rushlight.ones(2, 3)).event_shape
        torch.Size([3])
        """
        return self._event_shape

    @property
    def arg_constraints(self) -> Any:
        """The constraint on each parameter, by name.

        >>> rushlight.distributions.Exponential(1).arg_constraints
        {'rate': GreaterThan(lower_bound=0.0)}
        """
        raise self._lacks("arg_constraints")

    @property
    def support(self) -> Any:
        """The constraint that samples satisfy.

        >>> rushlight.distributions.Bernoulli(0.5).support
        Boolean()
        """
        raise self._lacks("support")

    @property
    def mean(self) -> Tensor:
        """The expected value.

        >>> rushlight.distributions.Gamma(3, 2).mean
        tensor(1.5000)
        """
        raise self._lacks("mean")

    @property
    def mode(self) -> Tensor:
        """The likeliest value.

        >>> rushlight.distributions.Gamma(3, 2).mode
        tensor(1.)
        """
        raise self._lacks("mode")

    @property
    def variance(self) -> Tensor:
        """The variance of each element.

        >>> rushlight.distributions.Gamma(3, 2).variance
        tensor(0.7500)
        """
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        """The standard deviation of each element.

        >>> rushlight.distributions.Poisson(4).stddev
        tensor(2.)
        """
        return self.variance.sqrt()

    def sample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        """Return samples, through which no gradient flows.

        >>> rushlight.distributions.Bernoulli(1.0).sample((3,))
        tensor([1., 1., 1.])
        """
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Shape = NO_SHAPE) -> Tensor:
        """Return samples that can be differentiated with respect to the parameters.

        >>> loc = rushlight.tensor(0.0, requires_grad=True)
        >>> rushlight.distributions.Normal(loc, 1).rsample((3,)).sum().backward()
        >>> loc.grad
        tensor(3.)
        """
        raise self._lacks("rsample")

    def sample_n(self, n: int) -> Tensor:
        """Do `sample((n,))`. It is deprecated.

        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore"):
        ...     rushlight.distributions.Bernoulli(1.0).sample_n(2)
        tensor([1., 1.])
        """
        message = "`sample_n(n)` will be deprecated. Use `sample((n,))` instead."
        warnings.warn(message, FutureWarning, stacklevel=2)
        return self.sample(Size((n,)))

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density, or of the probability, at each value.

        >>> rushlight.distributions.Exponential(1).log_prob(rushlight.tensor([1.0, 2.0]))
        tensor([-1., -2.])
        """
        raise self._lacks("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """Return the probability of a sample that is at most each value.

        >>> rushlight.distributions.Uniform(0, 4).cdf(rushlight.tensor(1.0))
        tensor(0.2500)
        """
        raise self._lacks("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """Return the inverse of `cdf`.

        >>> rushlight.distributions.Uniform(0, 4).icdf(rushlight.tensor(0.25))
        tensor(1.)
        """
        raise self._lacks("icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Return all possible values along a new first dimension, for the batch if `expand`.

        >>> rushlight.distributions.Binomial(3, 0.5).enumerate_support()
        tensor([0., 1., 2., 3.])
        """
        raise self._lacks("enumerate_support")

    def entropy(self) -> Tensor:
        """Return the entropy, in nats.

        >>> rushlight.distributions.Bernoulli(0.5).entropy()
        tensor(0.6931)
        """
        raise self._lacks("entropy")

    def perplexity(self) -> Tensor:
        """Return the exponential of the entropy.

        >>> rushlight.distributions.Bernoulli(0.5).perplexity().round()
        tensor(2.)
        """
        return self.entropy().exp()

    def __repr__(self) -> str:
        given = [(name, vars(self)[name]) for name in self.arg_constraints if name in vars(self)]
        shown = [f"{name}: {each if each.numel() == 1 else each.size()}" for name, each in given]
        return f"{type(self).__name__}({', '.join(shown)})"

    def _lacks(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self)} does not implement {name}")

    def _extended_shape(self, sample_shape: Shape = NO_SHAPE) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _listed(self, values: Tensor, expand: bool) -> Tensor:
        """Shape a list of events as `enumerate_support` returns it."""
        count, *event = values.shape
        values = values.view(count, *[1] * len(self._batch_shape), *event)
        return values.expand(count, *self._batch_shape, *event) if expand else values

    def _get_checked_instance(self, cls: type, _instance: Any = None) -> Any:
        if _instance is not None:
            return _instance
        if type(self).__init__ != cls.__init__:  # type: ignore[misc]
            raise NotImplementedError(
                f"Subclass {type(self).__name__} of {cls.__name__} that defines a custom __init__ "
                "method must also define a custom .expand() method."
            )
        return self.__new__(type(self))

    def _warn_of_missing(self, name: str, remedy: str) -> None:
        warnings.warn(
            f"{type(self)} does not define `{name}`. Please {remedy} or initialize the "
            "distribution with `validate_args=False` to turn off validation.",
            stacklevel=4,
        )

    def _validate_parameters(self) -> None:
        try:
            constraints = self.arg_constraints
        except NotImplementedError:
            return self._warn_of_missing("arg_constraints", "set `arg_constraints = {}`")
        for name, constraint in constraints.items():
            if is_dependent(constraint) or is_unset(self, name):
                continue
            if not holds(constraint.check(value := getattr(self, name))):
                raise ValueError(
                    f"Expected parameter {name} ({_described(value)}) of distribution {self!r} to "
                    f"satisfy the constraint {constraint!r}, but found invalid values:\n{value}"
                )

    def _validate_sample(self, value: Tensor) -> None:
        """Refuse a value whose shape does not fit, or that is outside the support."""
        if not isinstance(value, Tensor):
            raise ValueError("The value argument to log_prob must be a Tensor")
        shape, event = value.shape, self._event_shape
        if event and shape[-len(event) :] != event:
            raise ValueError(
                f"The right-most size of value must match event_shape: {shape} vs {event}."
            )
        whole = (*self._batch_shape, *event)
        if any(a != b and 1 not in (a, b) for a, b in zip(shape[::-1], whole[::-1], strict=False)):
            raise ValueError(
                "Value is not broadcastable with batch_shape+event_shape: "
                f"{shape} vs {Size(whole)}."
            )
        try:
            support = self.support
        except NotImplementedError:
            return self._warn_of_missing("support", "set `support`")
        if not holds(support.check(value)):
            raise ValueError(
                f"Expected value argument ({_described(value)}) to be within the support "
                f"({support!r}) of the distribution {self!r}, but found invalid values:\n{value}"
            )

    def _check(self, value: Tensor) -> None:
        if self._validate_args:
            self._validate_sample(value)


def _described(value: Tensor) -> str:
    return f"{type(value).__name__} of shape {tuple(value.shape)}"


class _Expander:
    def __init__(self, batched: tuple[str, ...], shared: tuple[str, ...]) -> None:
        self.batched, self.shared = batched, shared

    def __set_name__(self, owner: type, name: str) -> None:
        batched, shared = self.batched, self.shared

        def expand(self: Distribution, batch_shape: Shape, _instance: Any = None) -> Any:
            new, rank = self._get_checked_instance(owner, _instance), len(self._batch_shape)
            for name in batched:
                if not is_unset(self, name):
                    part = getattr(self, name)
                    shape = part.batch_shape if isinstance(part, Distribution) else part.shape
                    setattr(new, name, part.expand(Size((*batch_shape, *shape[rank:]))))
            for name in shared:
                setattr(new, name, getattr(self, name))
            Distribution.__init__(new, Size(batch_shape), self._event_shape, validate_args=False)
            new._validate_args = self._validate_args
            return new

        expand.__module__, expand.__qualname__ = owner.__module__, f"{owner.__name__}.expand"
        setattr(owner, name, expand)


def expanding(*batched: str, shared: tuple[str, ...] = ()) -> Any:
    """Define `expand` by the attributes that it expands, and those that it passes on as they are.

    The first kind are tensors or distributions whose shapes begin with the batch's.
    """
    return _Expander(batched, shared)

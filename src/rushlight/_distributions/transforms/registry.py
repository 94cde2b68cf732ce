"""Finds a transform from unconstrained numbers to the set that a constraint describes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._tensor import Tensor
from .. import constraints
from .base import Transform
from .combined import (
    CatTransform,
    ComposeTransform,
    IndependentTransform,
    StackTransform,
    identity_transform,
)
from .elementwise import AffineTransform, ExpTransform, SigmoidTransform
from .structured import (
    CorrCholeskyTransform,
    LowerCholeskyTransform,
    PositiveDefiniteTransform,
    SoftmaxTransform,
    StickBreakingTransform,
)

Factory = Callable[[Any], Transform]


class ConstraintRegistry:
    """A transform for each class of constraint.

    `biject_to` has bijections with Jacobians. `transform_to` may have cheaper maps that are not.

    >>> from rushlight.distributions import biject_to, constraints
    >>> biject_to(constraints.interval(2, 4))(rushlight.tensor(0.0))
    tensor(3.)
    """

    def __init__(self) -> None:
        self._registry: dict[type, Factory] = {}

    def register(self, constraint: Any, factory: Factory | None = None) -> Any:
        """Say what makes the transform for a constraint's class. It is also a decorator.

        >>> from rushlight.distributions import SoftplusTransform, constraint_registry, constraints
        >>> softly = constraint_registry.ConstraintRegistry()
        >>> _ = softly.register(constraints.positive, lambda constraint: SoftplusTransform())
        >>> softly(constraints.positive)
        SoftplusTransform()
        """
        if factory is None:
            return lambda factory: self.register(constraint, factory)
        kind = type(constraint) if isinstance(constraint, constraints.Constraint) else constraint
        if not (isinstance(kind, type) and issubclass(kind, constraints.Constraint)):
            raise TypeError(
                "Expected constraint to be either a Constraint subclass or instance, "
                f"but got {constraint}"
            )
        self._registry[kind] = factory
        return factory

    def __call__(self, constraint: constraints.Constraint) -> Transform:
        if (factory := self._registry.get(type(constraint))) is None:
            raise NotImplementedError(f"Cannot transform {type(constraint).__name__} constraints")
        return factory(constraint)


def _to_interval(bounds: Any) -> Transform:
    low, high = bounds.lower_bound, bounds.upper_bound
    if not (isinstance(low, Tensor) or isinstance(high, Tensor)) and (low, high) == (0, 1):
        return SigmoidTransform()
    return ComposeTransform([SigmoidTransform(), AffineTransform(low, high - low)])


def _to_ray(start: Any, direction: int) -> Transform:
    return ComposeTransform([ExpTransform(), AffineTransform(start, direction)])


def _registry_with(own: dict[Any, Factory]) -> ConstraintRegistry:
    find = ConstraintRegistry()
    common: dict[Any, Factory] = {
        constraints.real: lambda _: identity_transform,
        constraints.greater_than: lambda c: _to_ray(c.lower_bound, 1),
        constraints.greater_than_eq: lambda c: _to_ray(c.lower_bound, 1),
        constraints.less_than: lambda c: _to_ray(c.upper_bound, -1),
        constraints.interval: _to_interval,
        constraints.half_open_interval: _to_interval,
        constraints.corr_cholesky: lambda _: CorrCholeskyTransform(),
        constraints.independent: lambda c: IndependentTransform(
            find(c.base_constraint), c.reinterpreted_batch_ndims
        ),
        constraints.cat: lambda c: CatTransform(map(find, c.cseq), c.dim, c.lengths),
        constraints.stack: lambda c: StackTransform(map(find, c.cseq), c.dim),
    }
    for constraint, factory in (common | own).items():
        find.register(constraint, factory)
    return find


biject_to = _registry_with({constraints.simplex: lambda _: StickBreakingTransform()})
transform_to = _registry_with(
    {
        constraints.simplex: lambda _: SoftmaxTransform(),
        constraints.lower_cholesky: lambda _: LowerCholeskyTransform(),
        constraints.positive_definite: lambda _: PositiveDefiniteTransform(),
        constraints.positive_semidefinite: lambda _: PositiveDefiniteTransform(),
    }
)

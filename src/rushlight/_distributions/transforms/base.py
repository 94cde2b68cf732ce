"""What every transform has: an inverse, and a cache of its latest pair of values."""

from __future__ import annotations

import weakref
from typing import Any

from ..._tensor import Tensor
from .. import constraints
from ..utils import Shape


class Transform:
    """A map from `domain` to `codomain`. A subclass gives `_call`, `_inverse` and the Jacobian.

    With a `cache_size` of 1, it remembers its latest input and output. Inverting that output then
    costs nothing and is exact.

    >>> tanh = rushlight.distributions.TanhTransform(cache_size=1)
    >>> tanh.inv(tanh(rushlight.tensor(20.0)))
    tensor(20.)
    """

    bijective: Any = False
    domain: Any
    codomain: Any

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError("cache_size must be 0 or 1")
        self._cache_size = cache_size
        self._inv: Any = None
        if cache_size:
            self._cached_x_y: tuple[Any, Any] = None, None
        super().__init__()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_inv": None}  # A weak reference cannot be pickled.

    @property
    def event_dim(self) -> int:
        """The number of dimensions that are transformed together, if both sides agree.

        >>> rushlight.distributions.StickBreakingTransform().event_dim
        1
        """
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError("Please use either .domain.event_dim or .codomain.event_dim")
        return self.domain.event_dim  # type: ignore[no-any-return]

    @property
    def inv(self) -> Transform:
        """The inverse, which shares the cache.

        >>> rushlight.distributions.ExpTransform().inv(rushlight.tensor(1.0))
        tensor(0.)
        """
        if (inverse := self._inv and self._inv()) is None:
            inverse = self._inverted()
            self._inv = weakref.ref(inverse)
        return inverse  # type: ignore[no-any-return]

    def _inverted(self) -> Transform:
        return _InverseTransform(self)

    @property
    def sign(self) -> Any:
        """1 where a transform of single numbers rises, and -1 where it falls.

        >>> rushlight.distributions.AffineTransform(0, -2).sign
        -1
        """
        raise self._lacks("sign")

    def with_cache(self, cache_size: int = 1) -> Transform:
        """Return the same transform with a cache of this size.

        >>> exp, x = rushlight.distributions.ExpTransform().with_cache(), rushlight.ones(2)
        >>> exp.inv(exp(x)) is x
        True
        """
        return self if cache_size == self._cache_size else self._with_cache(cache_size)

    def _with_cache(self, cache_size: int) -> Transform:
        if type(self).__init__ is not Transform.__init__:
            raise NotImplementedError(f"{type(self)}.with_cache is not implemented")
        return type(self)(cache_size=cache_size)

    def __eq__(self, other: object) -> Any:
        return self is other

    def __ne__(self, other: object) -> bool:
        return not self.__eq__(other)

    def __call__(self, x: Tensor) -> Tensor:
        if not self._cache_size:
            return self._call(x)
        pair = self._cached_x_y
        if x is not pair[0]:
            pair = self._cached_x_y = x, self._call(x)
        return pair[1]  # type: ignore[no-any-return]

    def _inv_call(self, y: Tensor) -> Tensor:
        if not self._cache_size:
            return self._inverse(y)
        pair = self._cached_x_y
        if y is not pair[1]:
            pair = self._cached_x_y = self._inverse(y), y
        return pair[0]  # type: ignore[no-any-return]

    def _call(self, x: Tensor) -> Tensor:
        raise self._lacks("_call")

    def _inverse(self, y: Tensor) -> Tensor:
        raise self._lacks("_inverse")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the logarithm of how much volume grows at `x`, whose image is `y`.

        >>> x = rushlight.tensor([1.0, 2.0])
        >>> rushlight.distributions.ExpTransform().log_abs_det_jacobian(x, x.exp())
        tensor([1., 2.])
        """
        raise self._lacks("log_abs_det_jacobian")

    def forward_shape(self, shape: Shape) -> Shape:
        """Return the shape of the output for an input's.

        >>> rushlight.distributions.StickBreakingTransform().forward_shape((5, 2))
        (5, 3)
        """
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        """Return the shape of the input for an output's.

        >>> rushlight.distributions.StickBreakingTransform().inverse_shape((5, 3))
        (5, 2)
        """
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def _lacks(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self)} does not implement {name}")


class Parameterless(Transform):
    """A transform whose instances are all the same map."""

    def __eq__(self, other: object) -> bool:
        is_related = isinstance(other, type(self)) or isinstance(self, type(other))
        return is_related and isinstance(other, Parameterless)


class _InverseTransform(Transform):
    """Another transform, backward. `_inv` holds that one strongly."""

    _inv: Transform

    def __init__(self, transform: Transform) -> None:
        super().__init__(transform._cache_size)
        self._inv = transform

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Any:
        return self._inv.codomain

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> Any:
        return self._inv.domain

    @property
    def bijective(self) -> Any:
        return self._inv.bijective

    @property
    def sign(self) -> Any:
        return self._inv.sign

    @property
    def inv(self) -> Transform:
        return self._inv

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._inv.with_cache(cache_size).inv

    def __eq__(self, other: object) -> Any:
        return isinstance(other, _InverseTransform) and self._inv == other._inv

    def __call__(self, x: Tensor) -> Tensor:
        return self._inv._inv_call(x)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inv.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Shape) -> Shape:
        return self._inv.inverse_shape(shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self._inv.forward_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._inv!r})"


def widened(constraint: Any, event_dim: int) -> Any:
    """Return a constraint whose events have at least this many dimensions."""
    spare = event_dim - constraint.event_dim
    return constraints.independent(constraint, spare) if spare > 0 else constraint


def check_rank(shape: Shape, rank: int) -> None:
    if len(shape) < rank:
        raise ValueError(f"Too few dimensions on input: expected {rank}, but the shape is {shape}")

"""Sets that a parameter or a sample must lie in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._core.dtypes import bool_
from .._ops import shaping
from .._ops.creation import full
from .._ops.linalg.spectral import eigvalsh
from .._ops.linalg.triangular import cholesky_ex
from .._ops.traits import finfo
from .._tensor import Tensor
from .utils import holds

_TOLERANCE = 1e-6


class Constraint:
    """A set of values. One member spans the last `event_dim` dimensions of a tensor.

    >>> simplex = rushlight.distributions.constraints.simplex
    >>> simplex.event_dim, simplex.is_discrete
    (1, False)
    """

    is_discrete: Any = False
    event_dim: Any = 0
    _shown: tuple[str, ...] = ()

    def check(self, value: Tensor) -> Tensor:
        """Return whether each event is in the set.

        >>> rushlight.distributions.constraints.positive.check(rushlight.tensor([0.0, 1.0]))
        tensor([False,  True])
        """
        raise NotImplementedError(f"{type(self).__name__} does not define `check`")

    def __repr__(self) -> str:
        bounds = ", ".join(f"{name}={getattr(self, name)}" for name in self._shown)
        return f"{type(self).__name__.removeprefix('_')}({bounds})"


class _Dependent(Constraint):
    """Stands for a set that depends on an instance, though its kind may be known without one."""

    def __init__(self, *, is_discrete: Any = NotImplemented, event_dim: Any = NotImplemented):
        self._is_discrete, self._event_dim = is_discrete, event_dim

    def _known(self, name: str) -> Any:
        if (value := getattr(self, f"_{name}")) is NotImplemented:
            raise NotImplementedError(f".{name} cannot be determined statically")
        return value

    @property
    def is_discrete(self) -> Any:
        return self._known("is_discrete")

    @property
    def event_dim(self) -> Any:
        return self._known("event_dim")

    def __call__(
        self, *, is_discrete: Any = NotImplemented, event_dim: Any = NotImplemented
    ) -> Any:
        return _Dependent(
            is_discrete=self._is_discrete if is_discrete is NotImplemented else is_discrete,
            event_dim=self._event_dim if event_dim is NotImplemented else event_dim,
        )

    def check(self, value: Tensor) -> Tensor:
        raise ValueError("Cannot determine validity of dependent constraint")


def is_dependent(constraint: object) -> bool:
    """Say whether a constraint only stands for one that depends on an instance.

    >>> from rushlight.distributions import Uniform, constraints
    >>> constraints.is_dependent(Uniform.support), constraints.is_dependent(Uniform(0, 1).support)
    (True, False)
    """
    return isinstance(constraint, _Dependent)


class _DependentProperty(property, _Dependent):
    """A property on an instance, and a dependent constraint on its class.

    >>> from rushlight.distributions import constraints
    >>> class Above:
    ...     @constraints.dependent_property(is_discrete=False, event_dim=0)
    ...     def support(self):
    ...         return constraints.greater_than(2)
    >>> Above.support.event_dim, Above().support
    (0, GreaterThan(lower_bound=2))
    """

    def __init__(
        self,
        fn: Callable[[Any], Any] | None = None,
        *,
        is_discrete: Any = NotImplemented,
        event_dim: Any = NotImplemented,
    ) -> None:
        property.__init__(self, fn)
        _Dependent.__init__(self, is_discrete=is_discrete, event_dim=event_dim)

    def __call__(self, fn: Callable[[Any], Any]) -> Any:  # type: ignore[override]
        return _DependentProperty(fn, is_discrete=self._is_discrete, event_dim=self._event_dim)


class _IndependentConstraint(Constraint):
    """Takes more dimensions as one event, all of whose parts must be in a set.

    >>> from rushlight.distributions import constraints
    >>> constraints.independent(constraints.positive, 1).check(rushlight.eye(2) + 1)
    tensor([True, True])
    """

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        _check_kinds([base_constraint], "base_constraint")
        if not isinstance(count := reinterpreted_batch_ndims, int) or count < 0:
            raise AssertionError(f"reinterpreted_batch_ndims must be >= 0, got {count!r}")
        self.base_constraint, self.reinterpreted_batch_ndims = base_constraint, count

    @property
    def is_discrete(self) -> Any:
        return self.base_constraint.is_discrete

    @property
    def event_dim(self) -> Any:
        return self.base_constraint.event_dim + self.reinterpreted_batch_ndims

    def check(self, value: Tensor) -> Tensor:
        is_in, count = self.base_constraint.check(value), self.reinterpreted_batch_ndims
        if is_in.dim() < count:
            raise ValueError(f"Expected value.dim() >= {self.event_dim} but got {value.dim()}")
        return is_in.flatten(-count).all(-1) if count else is_in

    def __repr__(self) -> str:
        name = type(self).__name__.removeprefix("_")
        return f"{name}({self.base_constraint!r}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamilyConstraint(Constraint):
    """The values that every component of a mixture allows.

    >>> from rushlight.distributions import constraints
    >>> each = constraints.greater_than(rushlight.tensor([0.0, 2.0]))
    >>> constraints.MixtureSameFamilyConstraint(each).check(rushlight.tensor([1.0, 3.0]))
    tensor([False,  True])
    """

    def __init__(self, base_constraint: Constraint) -> None:
        _check_kinds([base_constraint], "base_constraint")
        self.base_constraint = base_constraint

    @property
    def is_discrete(self) -> Any:
        return self.base_constraint.is_discrete

    @property
    def event_dim(self) -> Any:
        return self.base_constraint.event_dim

    def check(self, value: Tensor) -> Tensor:
        if value.dim() < self.event_dim:
            raise ValueError(f"Expected value.dim() >= {self.event_dim} but got {value.dim()}")
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).all(-1)

    def __repr__(self) -> str:
        return f"MixtureSameFamilyConstraint({self.base_constraint!r})"


def _check_kinds(parts: Iterable[object], name: str) -> None:
    for part in parts:
        if not isinstance(part, Constraint):
            raise AssertionError(f"{name} must be a Constraint, got {type(part).__name__}")


class _Real(Constraint):
    def check(self, value: Tensor) -> Tensor:
        return value == value


class _Boolean(Constraint):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value == 0) | (value == 1)


class _Above(Constraint):
    _shown = ("lower_bound",)

    def __init__(self, lower_bound: Tensor | float) -> None:
        self.lower_bound = lower_bound


class _Below(Constraint):
    _shown = ("upper_bound",)

    def __init__(self, upper_bound: Tensor | float) -> None:
        self.upper_bound = upper_bound


class _Between(Constraint):
    _shown = ("lower_bound", "upper_bound")

    def __init__(self, lower_bound: Tensor | float, upper_bound: Tensor | float) -> None:
        self.lower_bound, self.upper_bound = lower_bound, upper_bound


class _GreaterThan(_Above):
    """The numbers above a bound.

    >>> rushlight.distributions.constraints.greater_than(1).check(rushlight.arange(3))
    tensor([False, False,  True])
    """

    def check(self, value: Tensor) -> Tensor:
        return value > self.lower_bound


class _GreaterThanEq(_Above):
    """The numbers from a bound up.

    >>> rushlight.distributions.constraints.greater_than_eq(1).check(rushlight.arange(3))
    tensor([False,  True,  True])
    """

    def check(self, value: Tensor) -> Tensor:
        return value >= self.lower_bound


class _LessThan(_Below):
    """The numbers below a bound.

    >>> rushlight.distributions.constraints.less_than(1).check(rushlight.arange(3))
    tensor([ True, False, False])
    """

    def check(self, value: Tensor) -> Tensor:
        return value < self.upper_bound


class _Interval(_Between):
    """The numbers between two bounds, with both.

    >>> rushlight.distributions.constraints.interval(0, 1).check(rushlight.arange(3))
    tensor([ True,  True, False])
    """

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value <= self.upper_bound)


class _HalfOpenInterval(_Between):
    """The numbers between two bounds, with the lower.

    >>> rushlight.distributions.constraints.half_open_interval(0, 1).check(rushlight.arange(3))
    tensor([ True, False, False])
    """

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value < self.upper_bound)


class _IntegerInterval(_Between):
    """The whole numbers between two bounds, with both.

    >>> rushlight.distributions.constraints.integer_interval(0, 1).check(rushlight.arange(3) / 2)
    tensor([ True, False,  True])
    """

    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value % 1 == 0) & (value >= self.lower_bound) & (value <= self.upper_bound)


class _IntegerGreaterThan(_Above):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value % 1 == 0) & (value >= self.lower_bound)


class _IntegerLessThan(_Below):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value % 1 == 0) & (value <= self.upper_bound)


class _OneHot(Constraint):
    is_discrete, event_dim = True, 1

    def check(self, value: Tensor) -> Tensor:
        return boolean.check(value).all(-1) & (value.sum(-1) == 1)


class _Simplex(Constraint):
    event_dim = 1

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < _TOLERANCE)


class _Multinomial(_Below):
    """The vectors of counts whose sum is at most a bound.

    >>> rushlight.distributions.constraints.multinomial(3).check(rushlight.tensor([2, 2]))
    tensor(False)
    """

    is_discrete, event_dim = True, 1
    _shown = ()  # type: ignore[assignment]

    def check(self, x: Tensor) -> Tensor:
        return (x >= 0).all(-1) & (x.sum(-1) <= self.upper_bound)


def _throughout(is_in: Tensor) -> Tensor:
    return is_in.flatten(-2).all(-1)


class _LowerTriangular(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        return _throughout(value.tril() == value)


class _LowerCholesky(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        return lower_triangular.check(value) & (value.diagonal(0, -2, -1) > 0).all(-1)


class _CorrCholesky(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        slack = 10 * value.shape[-1] * finfo(value.dtype).eps
        lengths = value.detach().square().sum(-1).sqrt()
        return lower_cholesky.check(value) & ((lengths - 1).abs() <= slack).all(-1)


class _Square(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        *batch, rows, columns = value.shape
        return full(batch, rows == columns, dtype=bool_, device=value.device)


class _Symmetric(_Square):
    def check(self, value: Tensor) -> Tensor:
        if value.shape[-2] != value.shape[-1]:
            return super().check(value)
        return _throughout(value.isclose(value.mT, atol=_TOLERANCE))


class _PositiveSemidefinite(_Symmetric):
    def check(self, value: Tensor) -> Tensor:
        is_symmetric = super().check(value)
        return (eigvalsh(value) >= 0).all(-1) if holds(is_symmetric) else is_symmetric


class _PositiveDefinite(_Symmetric):
    def check(self, value: Tensor) -> Tensor:
        is_symmetric = super().check(value)
        return cholesky_ex(value)[1] == 0 if holds(is_symmetric) else is_symmetric


class _Joined(Constraint):
    def __init__(self, cseq: Iterable[Constraint], dim: int = 0) -> None:
        self.cseq, self.dim = list(cseq), dim
        _check_kinds(self.cseq, "each of cseq")

    @property
    def is_discrete(self) -> Any:
        return any(part.is_discrete for part in self.cseq)

    @property
    def event_dim(self) -> Any:
        return max(part.event_dim for part in self.cseq)

    def _check_dim(self, value: Tensor) -> None:
        if not -value.dim() <= self.dim < value.dim():
            raise AssertionError(f"dim {self.dim} out of range for {value.dim()} dimensions")


class _Cat(_Joined):
    """A constraint for each run of elements along a dimension.

    >>> from rushlight.distributions import constraints
    >>> both = constraints.cat([constraints.real, constraints.positive], lengths=[2, 1])
    >>> both.check(rushlight.zeros(3))
    tensor([ True,  True, False])
    """

    def __init__(
        self, cseq: Iterable[Constraint], dim: int = 0, lengths: Sequence[int] | None = None
    ) -> None:
        super().__init__(cseq, dim)
        self.lengths = [1] * len(self.cseq) if lengths is None else list(lengths)
        if len(self.lengths) != len(self.cseq):
            raise AssertionError(
                f"got {len(self.lengths)} lengths for {len(self.cseq)} constraints"
            )

    def check(self, value: Tensor) -> Tensor:
        self._check_dim(value)
        runs = value.narrow(self.dim, 0, sum(self.lengths)).split(self.lengths, self.dim)
        return shaping.cat([c.check(run) for c, run in zip(self.cseq, runs, strict=True)], self.dim)


class _Stack(_Joined):
    """A constraint for each position along a dimension.

    >>> from rushlight.distributions import constraints
    >>> constraints.stack([constraints.real, constraints.positive]).check(rushlight.zeros(2))
    tensor([ True, False])
    """

    @property
    def event_dim(self) -> Any:
        inner = super().event_dim
        return inner + 1 if self.dim + inner < 0 else inner

    def check(self, value: Tensor) -> Tensor:
        self._check_dim(value)
        pairs = zip(self.cseq, value.unbind(self.dim), strict=False)
        return shaping.stack([part.check(piece) for part, piece in pairs], self.dim)


dependent = _Dependent()
dependent_property = _DependentProperty
independent = _IndependentConstraint
cat = _Cat
stack = _Stack

greater_than = _GreaterThan
greater_than_eq = _GreaterThanEq
less_than = _LessThan
interval = _Interval
half_open_interval = _HalfOpenInterval
real = _Real()
positive = _GreaterThan(0.0)
nonnegative = _GreaterThanEq(0.0)
unit_interval = _Interval(0.0, 1.0)

integer_interval = _IntegerInterval
boolean = _Boolean()
nonnegative_integer = _IntegerGreaterThan(0)
positive_integer = _IntegerGreaterThan(1)

multinomial = _Multinomial
real_vector = _IndependentConstraint(real, 1)
one_hot = _OneHot()
simplex = _Simplex()

square = _Square()
symmetric = _Symmetric()
positive_semidefinite = _PositiveSemidefinite()
positive_definite = _PositiveDefinite()
lower_triangular = _LowerTriangular()
lower_cholesky = _LowerCholesky()
corr_cholesky = _CorrCholesky()

"""Finds the formula for the divergence between two classes of distribution."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from ..._tensor import Tensor
from ..base import Distribution

Pair = tuple[type, type]
Formula = Callable[[Any, Any], Tensor]
Function = TypeVar("Function", bound=Formula)

_KL_REGISTRY: dict[Pair, Formula] = {}
_KL_MEMOIZE: dict[Pair, Any] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Function], Function]:
    """Return a decorator that makes a function the divergence for two classes and their subclasses.

    >>> from rushlight.distributions import Normal, kl_divergence, register_kl
    >>> class Unit(Normal): ...
    >>> @register_kl(Unit, Unit)
    ... def between_units(p, q):
    ...     return (p.loc - q.loc) ** 2 / 2
    >>> kl_divergence(Unit(0, 1), Unit(2, 1))
    tensor(2.)
    """
    for name, kind in ("type_p", type_p), ("type_q", type_q):
        if not isinstance(kind, type):
            raise TypeError(f"Expected {name} to be a Distribution subclass but got {kind}")

    def register(formula: Function) -> Function:
        _KL_REGISTRY[type_p, type_q] = formula
        _KL_MEMOIZE.clear()
        return formula

    return register


def _narrowest(pairs: list[Pair], side: int) -> list[Pair]:
    """Keep the pairs whose class on one side has no subclass among the others."""
    kinds = {pair[side] for pair in pairs}
    return [p for p in pairs if not any(issubclass(k, p[side]) for k in kinds - {p[side]})]


def _dispatch_kl(type_p: type, type_q: type) -> Any:
    """Return the most specific formula, where the first class counts most, or NotImplemented."""
    pairs = [(p, q) for p, q in _KL_REGISTRY if issubclass(type_p, p) and issubclass(type_q, q)]
    if not pairs:
        return NotImplemented
    by_p, by_q = (_narrowest(_narrowest(pairs, side), 1 - side)[0] for side in (0, 1))
    if _KL_REGISTRY[by_p] is not _KL_REGISTRY[by_q]:
        warnings.warn(
            f"Ambiguous kl_divergence({type_p.__name__}, {type_q.__name__}). "
            f"Please register_kl({by_p[0].__name__}, {by_q[1].__name__})",
            RuntimeWarning,
            stacklevel=3,
        )
    return _KL_REGISTRY[by_p]


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """Return the mean under `p` of `p.log_prob(x) - q.log_prob(x)`, for the broadcast batch.

    >>> from rushlight.distributions import Normal, kl_divergence
    >>> kl_divergence(Normal(1, 1), Normal(0, 1))
    tensor(0.5000)
    """
    pair = type(p), type(q)
    if (formula := _KL_MEMOIZE.get(pair)) is None:
        formula = _KL_MEMOIZE[pair] = _dispatch_kl(*pair)
    if formula is NotImplemented:
        raise NotImplementedError(
            f"No KL(p || q) is implemented for p type {pair[0].__name__} and q type "
            f"{pair[1].__name__}"
        )
    return formula(p, q)  # type: ignore[no-any-return]

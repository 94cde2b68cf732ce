"""Lets subclasses, other classes and modes stand in for an op, through `__torch_function__`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .._history.edges import viewed_as
from .._lazy.base import Tensor, TensorBase
from .._lazy.state import current
from .signatures import plain_classes

SUBCLASSES, EVERYTHING = 1, 2  # What a thread may be ignoring.
_DEEPEST = 3


def disabled(
    cls: type, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
) -> Any:
    """A class whose `__torch_function__` this is takes no part, and its ops give plain tensors."""
    with ignoring(SUBCLASSES):
        return function(*args, **(kwargs or {}))


@contextmanager
def ignoring(level: int) -> Iterator[None]:
    context = current()
    outer = context.ignores_overrides
    try:
        context.ignores_overrides = max(outer, level) if level else 0
        yield
    finally:
        context.ignores_overrides = outer


def _overrides(kind: type) -> bool:
    method = getattr(kind, "__torch_function__", disabled)
    return kind not in plain_classes and getattr(method, "__func__", method) is not disabled


def overriding(things: Iterable[Any], depth: int = 0) -> list[Any]:
    """Return the first argument of each class that overrides, subclasses before their bases."""
    found: list[Any] = []
    if current().ignores_overrides:
        return found
    for thing in things:
        if _overrides(type(thing)):
            candidates = [thing]
        elif isinstance(thing, tuple | list) and depth < _DEEPEST:
            candidates = overriding(thing, depth + 1)
        else:
            continue
        for each in candidates:
            if type(each) not in map(type, found):
                bases = (n for n, other in enumerate(found) if isinstance(each, type(other)))
                found.insert(next(bases, len(found)), each)
    return found


def has_mode() -> bool:
    context = current()
    return bool(context.modes) and context.ignores_overrides < EVERYTHING


def hand_over(
    function: Callable[..., Any], takers: list[Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Offer a call to the innermost mode, which is off meanwhile, and then to each of `takers`."""
    types, modes = tuple(map(type, takers)), current().modes
    if has_mode():
        mode = modes[-1]
        try:
            modes.pop()
            result = mode.__torch_function__(function, types, args, kwargs)
        finally:
            modes.append(mode)
        if result is not NotImplemented:
            return result
    for taker in takers:
        result = taker.__torch_function__(function, types, args, kwargs)
        if result is not NotImplemented:
            return result
    raise TypeError(
        f"no implementation found for '{function.__name__}' on types that implement "
        f"__torch_function__: {list(types)}"
    )


def keep_class(
    cls: type[TensorBase], function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
) -> Any:
    """Run an op, and make its results instances of this subclass. Subclasses may override this.

    >>> class Metres(rushlight.Tensor):
    ...     pass
    >>> type(rushlight.ones(2).as_subclass(Metres) * 2).__name__
    'Metres'
    """
    if not all(issubclass(cls, kind) for kind in types):
        return NotImplemented
    return _converted(disabled(cls, function, types, args, kwargs), cls)


def _converted(result: Any, cls: type[TensorBase]) -> Any:
    if isinstance(result, Tensor):
        return result if isinstance(result, cls) else viewed_as(result, cls)
    if type(result) is list:
        return [_converted(each, cls) for each in result]
    if isinstance(result, tuple) and any(isinstance(each, Tensor) for each in result):
        return tuple.__new__(type(result), [_converted(each, cls) for each in result])
    return result

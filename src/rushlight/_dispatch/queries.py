"""Offers to `__torch_function__` the functions, methods and properties that are not ops."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from .._lazy import state
from . import overrides, signatures

Function = TypeVar("Function", bound=Callable[..., Any])

_OVERRIDES = signatures.OVERRIDES
_modes, _plain_classes = overrides.modes_anywhere, signatures.plain_classes


def overridable(function: Function) -> Function:
    """Let subclasses and modes stand in for a function that reads no elements but through ops."""

    def public(*args: Any, **kwargs: Any) -> Any:
        if not _modes and not kwargs and _are_plain(args):
            return function(*args)
        if _modes or not _are_plain((*args, *kwargs.values())):
            return overrides.offer(public, function, args, kwargs)
        return function(*args, **kwargs)

    return functools.update_wrapper(public, function)  # type: ignore[return-value]


def overridable_query(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Do `overridable` at less cost, for a method that takes nothing but its tensor."""

    def method(self: Any) -> Any:
        if type(self) in _plain_classes and not _modes:
            return function(self)
        return overrides.offer(method, function, (self,), {})

    return functools.update_wrapper(method, function)


def _are_plain(things: tuple[Any, ...]) -> bool:
    for thing in things:
        if type(thing) not in _plain_classes and type(thing) is not int:
            return not signatures.describe(things, [], [], state.current().device, 0) & _OVERRIDES
    return True

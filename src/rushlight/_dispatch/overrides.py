"""Lets subclasses, other classes and modes stand in for an op, through `__torch_function__`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

from .._history.edges import stand_for, take_over, viewed_as
from .._lazy.base import Tensor, TensorBase, public_class
from .._lazy.state import current
from .._prims.elementwise import OperandError
from .._prims.memory import rebind
from .arguments import DEEPEST, Run, mapped, with_each_tensor
from .signatures import plain_classes
from .signs import with_signs

SUBCLASSES, EVERYTHING = 1, 2  # What a thread may be ignoring.

modes_anywhere: list[object] = []  # Every thread's, so that a query need not find its own.


def _call_without_subclasses(
    func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
) -> Any:
    """A class whose `__torch_function__` this is takes no part, and its ops give plain tensors."""
    context = current()
    outer = context.ignores_overrides
    try:
        context.ignores_overrides = max(outer, SUBCLASSES)
        return func(*args, **(kwargs or {}))
    finally:
        context.ignores_overrides = outer


disabled: Any = staticmethod(_call_without_subclasses)


def keep_class(
    cls: type[TensorBase], func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
) -> Any:
    """Run an op, and make its results instances of this subclass. Subclasses may override this.

    >>> class Metres(rushlight.Tensor):
    ...     pass
    >>> type(rushlight.ones(2).as_subclass(Metres) * 2).__name__
    'Metres'
    """
    if not all(issubclass(cls, kind) for kind in types):
        return NotImplemented
    result = _call_without_subclasses(func, types, args, kwargs)
    if func in left_as_they_are():
        return result
    return mapped(result, lambda each: each if isinstance(each, cls) else viewed_as(each, cls))


@functools.cache
def left_as_they_are() -> list[Callable[..., Any]]:
    """Return the getters whose results are tensors that the user may already hold."""
    kind: Any = public_class()
    return [kind.grad.__get__, kind._grad.__get__]


def has_override(kind: type) -> bool:
    method = getattr(kind, "__torch_function__", _call_without_subclasses)
    return kind not in plain_classes and method is not _call_without_subclasses


def overriding(things: Iterable[Any], depth: int = 0) -> list[Any]:
    """Return the first argument of each class that overrides, subclasses before their bases."""
    found: list[Any] = []
    if current().ignores_overrides:
        return found
    for thing in things:
        if has_override(type(thing)):
            candidates = [thing]
        elif isinstance(thing, tuple | list) and depth < DEEPEST:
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
    types, context = tuple(map(type, takers)), current()
    args = args[::-1] if getattr(function, "_is_reflected", False) else args
    function = getattr(function, "_shown_as", function)
    if has_mode():
        modes = context.modes
        try:
            context.modes = modes[:-1]
            result = modes[-1].__torch_function__(function, types, args, {**kwargs})
        finally:
            context.modes = modes
        if result is not NotImplemented:
            return result
    for taker in takers:
        result = taker.__torch_function__(function, types, args, {**kwargs})
        if result is not NotImplemented:
            return result
    raise OperandError(
        f"no implementation found for '{function.__name__}' on types that implement "
        f"__torch_function__: {list(types)}"
    )


def offer(
    public: Callable[..., Any], body: Callable[..., Any], args: tuple[Any, ...], kwargs: Any
) -> Any:
    """Call the body of a function that is no op, unless something stands in for it."""
    if not current().is_inside_op:
        takers = overriding((*args, *kwargs.values()))
        if takers or has_mode():
            return hand_over(public, takers, args, kwargs)
    return body(*args, **kwargs)


def call_with_plain_classes(run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run an op on plain views of its subclasses' tensors, so it calls none of their methods."""
    views: dict[int, tuple[Tensor, Tensor]] = {}
    before: dict[int, tuple[Any, Any]] = {}

    def plain(tensor: Tensor) -> Tensor:
        if type(tensor) in plain_classes:
            return tensor
        if id(tensor) not in views:
            view = stand_for(with_signs(tensor, tensor._signs), tensor)
            views[id(tensor)], before[id(tensor)] = (tensor, view), (_layout_of(view), view._node)
        return views[id(tensor)][1]

    result = run(*with_each_tensor(plain, args, kwargs))
    for given, view in views.values():
        # Only what the op changed is handed back, since another thread may have changed the rest.
        layout, node = before[id(given)]
        if is_moved := _layout_of(view) != layout:  # As `t_` and `resize_` leave it.
            rebind(given, view)
        if view._node is not node:
            take_over(given, view, given._node if is_moved else node)
    originals = {id(view): given for given, view in views.values()}
    return mapped(result, lambda each: originals.get(id(each), each))


def _layout_of(tensor: Tensor) -> tuple[Any, ...]:
    return tensor._storage, tensor._spec, tensor._offset, tensor._signs

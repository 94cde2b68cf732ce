"""What libraries use to write and to steer `__torch_function__`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, Self

from .._dispatch import overrides
from .._dispatch.arguments import DEEPEST
from .._lazy.state import current

Function = Callable[..., Any]


class TorchFunctionMode:
    """Sees every op that its thread calls in a `with` block, before any subclass does.

    It is off while its own `__torch_function__` runs.

    >>> class Naming(rushlight.overrides.TorchFunctionMode):
    ...     def __torch_function__(self, func, types, args=(), kwargs=None):
    ...         print(func.__name__)
    ...         return func(*args, **(kwargs or {}))
    >>> with Naming():
    ...     x = rushlight.ones(2) * 3
    ones
    mul
    """

    def __torch_function__(
        self, func: Function, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __torch_function__")

    def __enter__(self) -> Self:
        overrides.modes_anywhere.append(None)
        current().modes.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        current().modes.pop()
        overrides.modes_anywhere.pop()


class BaseTorchFunctionMode(TorchFunctionMode):
    """A mode that passes every call on.

    >>> with rushlight.overrides.BaseTorchFunctionMode():
    ...     rushlight.ones(1)
    tensor([1.])
    """

    def __torch_function__(
        self, func: Function, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        return func(*args, **(kwargs or {}))


class _Ignoring:
    _level: int

    def __enter__(self) -> None:
        context = current()
        self._outer = context.ignores_overrides
        context.ignores_overrides = max(self._outer, self._level)

    def __exit__(self, *error: object) -> None:
        current().ignores_overrides = self._outer


class DisableTorchFunctionSubclass(_Ignoring):
    """A block in which subclasses count as plain tensors. Modes stay on."""

    _level = overrides.SUBCLASSES


class DisableTorchFunction(_Ignoring):
    """A block in which neither subclasses nor modes see any op."""

    _level = overrides.EVERYTHING


def has_torch_function(relevant_args: Iterable[Any], /) -> bool:
    """Say whether a mode is on, or any of these arguments overrides `__torch_function__`.

    >>> rushlight.overrides.has_torch_function([rushlight.ones(1), 2])
    False
    """
    return overrides.has_mode() or bool(overrides.overriding(relevant_args, DEEPEST))


def has_torch_function_variadic(*relevant_args: Any) -> bool:
    """Do `has_torch_function` on its own arguments.

    >>> rushlight.overrides.has_torch_function_variadic(rushlight.ones(1), 2)
    False
    """
    return has_torch_function(relevant_args)


def has_torch_function_unary(relevant_arg: Any, /) -> bool:
    """Do `has_torch_function` on one argument.

    >>> class Metres(rushlight.Tensor): ...
    >>> rushlight.overrides.has_torch_function_unary(Metres())
    True
    """
    return has_torch_function([relevant_arg])


def handle_torch_function(
    public_api: Function, relevant_args: Iterable[Any], *args: Any, **kwargs: Any
) -> Any:
    """Offer a call of a library's own function to the modes, and to the arguments that override.

    >>> from rushlight.overrides import handle_torch_function, has_torch_function
    >>> def twice(x):
    ...     return handle_torch_function(twice, [x], x) if has_torch_function([x]) else x * 2
    >>> class Symbol:
    ...     @classmethod
    ...     def __torch_function__(cls, func, types, args=(), kwargs=None):
    ...         return func.__name__
    >>> twice(Symbol()), twice(rushlight.ones(1))
    ('twice', tensor([2.]))
    """
    takers = overrides.overriding(relevant_args, DEEPEST)
    return overrides.hand_over(public_api, takers, args, kwargs)


def wrap_torch_function(dispatcher: Callable[..., Iterable[Any]]) -> Callable[[Function], Function]:
    """Make a function overridable by those of its arguments that `dispatcher` returns.

    >>> @rushlight.overrides.wrap_torch_function(lambda x, factor: [x])
    ... def scaled(x, factor):
    ...     return x * factor
    >>> scaled(rushlight.ones(1), 3)
    tensor([3.])
    """

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def public(*args: Any, **kwargs: Any) -> Any:
            relevant = [*dispatcher(*args, **kwargs)]
            if has_torch_function(relevant):
                return handle_torch_function(public, relevant, *args, **kwargs)
            return function(*args, **kwargs)

        return public

    return decorate


def is_tensor_like(inp: object) -> bool:
    """Say whether something is a tensor, or has `__torch_function__`.

    >>> rushlight.overrides.is_tensor_like([1.0])
    False
    """
    return hasattr(inp, "__torch_function__")


def resolve_name(f: object) -> str | None:
    """Return PyTorch's name for a function that an override is given, or None for any other.

    >>> rushlight.overrides.resolve_name(rushlight.Tensor.shape.__get__)
    'torch.Tensor.shape.__get__'
    """
    owner = getattr(f, "__self__", None)
    if isinstance(owner, property) and hasattr(owner.fget, "_shown_as"):
        return f"torch.Tensor.{owner.fget.__name__}.{f.__name__}"  # type: ignore[attr-defined,union-attr]
    package, dot, module = (getattr(f, "__module__", None) or "").partition(".")
    if package != "rushlight" or module.startswith("_") or not hasattr(f, "__qualname__"):
        return None
    return f"torch{dot}{module}.{f.__qualname__}"


def is_tensor_method_or_property(func: object) -> bool:
    """Say whether a function that an override is given takes its tensor as `self`.

    >>> is_method = rushlight.overrides.is_tensor_method_or_property
    >>> is_method(rushlight.Tensor.sum), is_method(rushlight.sum)
    (True, False)
    """
    return (resolve_name(func) or "").startswith("torch.Tensor.")


def get_default_nowrap_functions() -> set[Function]:
    """Return the functions whose results an override should leave as they are.

    >>> rushlight.Tensor.grad.__get__ in rushlight.overrides.get_default_nowrap_functions()
    True
    """
    return set(overrides.left_as_they_are())

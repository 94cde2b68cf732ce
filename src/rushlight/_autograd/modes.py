"""Turning gradients on and off, for one thread."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Generator
from contextlib import ContextDecorator
from typing import Any, Self, TypeVar, overload

from .._lazy.state import current, leave_mode
from .._ops.naming import adopt_methods

__all__ = [
    "enable_grad",
    "inference_mode",
    "is_grad_enabled",
    "is_inference_mode_enabled",
    "no_grad",
    "set_grad_enabled",
]

Function = TypeVar("Function", bound=Callable[..., Any])


class Mode:
    """A context manager and decorator that can be entered again, from any thread."""

    @overload
    def __new__(cls, mode: Function) -> Function: ...  # type: ignore[misc]
    @overload
    def __new__(cls, mode: bool = True) -> Self: ...
    def __new__(cls, mode: Any = True) -> Any:
        self = super().__new__(cls)
        self._mode = bool(mode)
        return self(mode) if callable(mode) else self

    _mode: bool

    def __init_subclass__(cls) -> None:
        adopt_methods(cls, Mode)

    def _switch(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> None:
        context = current()
        context.outer_modes.append((self, context.is_grad_enabled, context.is_inference))
        self._switch()

    __exit__ = leave_mode

    def __call__(self, function: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            context = current()
            outer = context.is_grad_enabled, context.is_inference
            try:
                with self:
                    return function(*args, **kwargs)
            except BaseException:  # Ctrl-C may have come as `__exit__` began.
                context.is_grad_enabled, context.is_inference = outer
                raise

        def generate(*args: Any, **kwargs: Any) -> Any:
            return (yield from self._resuming(function(*args, **kwargs)))

        wrapper: Any = generate if inspect.isgeneratorfunction(function) else call
        return functools.wraps(function)(wrapper)  # type: ignore[return-value]

    def _resuming(self, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """Hold the mode while a generator runs, but not while it is suspended."""
        resume: Callable[[Any], Any] = generator.send
        message = None
        while True:
            try:
                with self:
                    yielded = resume(message)
            except StopIteration as stop:
                return stop.value
            try:
                resume, message = generator.send, (yield yielded)
            except BaseException as error:
                resume, message = generator.throw, error


class no_grad(Mode):
    """Turn gradients off in a block or a function.

    >>> with rushlight.no_grad():
    ...     rushlight.is_grad_enabled()
    False
    """

    def _switch(self) -> None:
        current().is_grad_enabled = False


class enable_grad(Mode):
    """Undo `no_grad` in a block or a function.

    >>> with rushlight.no_grad(), rushlight.enable_grad():
    ...     rushlight.is_grad_enabled()
    True
    """

    def _switch(self) -> None:
        current().is_grad_enabled = True


class inference_mode(Mode):
    """Turn inference mode on, and gradients off, in a block or a function.

    >>> with rushlight.inference_mode():
    ...     rushlight.is_inference_mode_enabled()
    True
    """

    def _switch(self) -> None:
        context = current()
        context.is_grad_enabled, context.is_inference = not self._mode, self._mode


class set_grad_enabled(Mode):
    """Turn gradients on or off from now on, or only in a block or a function.

    >>> with rushlight.set_grad_enabled(False):
    ...     rushlight.is_grad_enabled()
    False
    """

    def __init__(self, mode: bool) -> None:
        self._before: bool | None = current().is_grad_enabled
        self._switch()

    def _switch(self) -> None:
        current().is_grad_enabled = self._mode

    def _take_back(self) -> None:
        """Undo the switch that the call made, now that it turns out to be for a block."""
        if self._before is not None:
            current().is_grad_enabled, self._before = self._before, None

    def __enter__(self) -> None:
        self._take_back()
        super().__enter__()

    def __call__(self, function: Function) -> Function:
        self._take_back()
        return super().__call__(function)


class _Threading(threading.local):
    is_allowed = True


_threading = _Threading()


class set_multithreading_enabled(ContextDecorator):
    """Set what `is_multithreading_enabled` says. A pass always runs on its caller's thread.

    >>> with rushlight.autograd.set_multithreading_enabled(False):
    ...     rushlight.autograd.is_multithreading_enabled()
    False
    """

    def __init__(self, mode: bool) -> None:
        self._outer, _threading.is_allowed = _threading.is_allowed, bool(mode)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        _threading.is_allowed = self._outer


def is_multithreading_enabled() -> bool:
    """Say whether this thread is outside `set_multithreading_enabled(False)`.

    >>> rushlight.autograd.is_multithreading_enabled()
    True
    """
    return _threading.is_allowed


def is_grad_enabled() -> bool:
    """Say whether this thread is outside `no_grad`.

    >>> rushlight.is_grad_enabled()
    True
    """
    return current().is_grad_enabled


def is_inference_mode_enabled() -> bool:
    """Say whether this thread is inside `inference_mode`.

    >>> rushlight.is_inference_mode_enabled()
    False
    """
    return current().is_inference

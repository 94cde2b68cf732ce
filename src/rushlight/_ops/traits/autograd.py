"""What code written for autograd needs in order to run without it.

The modes are tracked, so that code can ask about them, but they change no result.
"""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import Any, NoReturn, Self, TypeVar, overload

from ..._dispatch import op
from ..._prims import Tensor, view_with
from ..creation.options import refuse_autograd
from ..naming import adopt_methods

Function = TypeVar("Function", bound=Callable[..., Any])


class _Modes(threading.local):
    def __init__(self) -> None:
        self.grad, self.inference = True, False
        self.outer: list[tuple[bool, bool]] = []


_modes = _Modes()


class _Mode:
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
        adopt_methods(cls, _Mode)

    def _switch(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> None:
        _modes.outer.append((_modes.grad, _modes.inference))
        self._switch()

    def __exit__(self, *error: object) -> None:
        _modes.grad, _modes.inference = _modes.outer.pop()

    def __call__(self, function: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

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


class no_grad(_Mode):
    """Turn gradients off in a block or a function.

    >>> with rushlight.no_grad():
    ...     rushlight.is_grad_enabled()
    False
    """

    def _switch(self) -> None:
        _modes.grad = False


class enable_grad(_Mode):
    """Undo `no_grad` in a block or a function.

    >>> with rushlight.no_grad(), rushlight.enable_grad():
    ...     rushlight.is_grad_enabled()
    True
    """

    def _switch(self) -> None:
        _modes.grad = True


class inference_mode(_Mode):
    """Turn inference mode on, and gradients off, in a block or a function.

    >>> with rushlight.inference_mode():
    ...     rushlight.is_inference_mode_enabled()
    True
    """

    def _switch(self) -> None:
        _modes.grad, _modes.inference = not self._mode, self._mode


class set_grad_enabled(_Mode):
    """Turn gradients on or off from now on, or only in a block or a function.

    >>> with rushlight.set_grad_enabled(False):
    ...     rushlight.is_grad_enabled()
    False
    """

    def __init__(self, mode: bool) -> None:
        self._before: bool | None = _modes.grad
        self._switch()

    def _switch(self) -> None:
        _modes.grad = self._mode

    def _take_back(self) -> None:
        """Undo the switch that the call made, now that it turns out to be for a block."""
        if self._before is not None:
            _modes.grad, self._before = self._before, None

    def __enter__(self) -> None:
        self._take_back()
        super().__enter__()

    def __call__(self, function: Function) -> Function:
        self._take_back()
        return super().__call__(function)


def is_grad_enabled() -> bool:
    """Say whether this thread is outside `no_grad`. No gradient is recorded either way.

    >>> rushlight.is_grad_enabled()
    True
    """
    return _modes.grad


def is_inference_mode_enabled() -> bool:
    """Say whether this thread is inside `inference_mode`.

    >>> rushlight.is_inference_mode_enabled()
    False
    """
    return _modes.inference


@op(aliases=True)
def detach(input: Tensor) -> Tensor:
    """Return a view of the whole tensor.

    >>> rushlight.ones(2).detach()
    tensor([1., 1.])
    """
    return view_with(input, input._spec)


def detach_(self: Tensor) -> Tensor:
    """Return the tensor, which has no history to cut off.

    >>> rushlight.ones(2).detach_()
    tensor([1., 1.])
    """
    return self


def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Return the tensor if `requires_grad` is False. Otherwise raise: there is no autograd.

    >>> rushlight.ones(2).requires_grad_(False)
    tensor([1., 1.])
    """
    if requires_grad and "_is_param" not in vars(self):  # For a parameter, it is only a label.
        refuse_autograd("requires_grad_: ")
    return self


@op
def backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> NoReturn:
    """Raise, since there is no autograd.

    >>> rushlight.ones(1).backward()
    Traceback (most recent call last):
    RuntimeError: backward: Rushlight has no autograd, ...
    """
    refuse_autograd()

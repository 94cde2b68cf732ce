"""Compositions that are differentiated whole, for the right value at an edge or to save less."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from .._core.spec import spec_of
from .._lazy import state
from .._lazy.base import Tensor
from . import calls
from .calls import Call, Prim
from .derivatives import zero
from .elementwise import clone
from .views import empty, view_with

Result = TypeVar("Result")


class CompositePrim(Prim, Generic[Result]):
    """Made by `composite`. Give it tensors and numbers by position, and the rest by keyword."""

    def __init__(self, function: Callable[..., Result]) -> None:
        code = function.__code__
        super().__init__(function.__name__.lstrip("_"), True, code.co_varnames[: code.co_argcount])
        self.function, self.__doc__ = function, function.__doc__

    def __call__(self, *operands: Any, **options: Any) -> Result:
        if state.current().interceptor is None:
            return self.function(*operands, **options)
        return calls.invoke(CompositeCall(self, options), list(operands))  # type: ignore[no-any-return]


class CompositeCall(Call):
    prim: CompositePrim[Any]

    def __init__(self, prim: CompositePrim[Any], options: dict[str, Any]) -> None:
        self.prim, self.options = prim, options

    def run(self, operands: list[Any]) -> Any:
        return self.prim.function(*operands, **self.options)

    def is_composite(self, operands: list[Any]) -> bool:
        return True


def composite(function: Callable[..., Result]) -> CompositePrim[Result]:
    """Let a function of ops have a `derivative`. It must return new tensors, and write to none.

    All but gradients see only the prims that it calls.
    """
    return CompositePrim(function)


@composite
def _constant_in(value: Tensor, *sources: Any) -> Tensor:
    return view_with(value, value._spec)


@composite
def _underived(value: Tensor, *sources: Any) -> Tensor:
    return view_with(value, value._spec)


@composite
def _linear_in(value: Tensor, anchor: Tensor) -> Tensor:
    return view_with(value, value._spec)


@composite
def straight_through(value: Tensor, source: Tensor) -> Tensor:
    """Let a tensor that an op has made pass its gradient to `source` alone."""
    return view_with(value, value._spec)


straight_through.derivative()(lambda grad: (None, grad))
_linear_in.derivative()(lambda grad, anchor: (constant_in(grad, anchor), None))
_constant_in.derivative()(lambda grad, needs: (grad, *[zero(grad)] * (len(needs) - 1)))
_underived.derivative("value")(lambda grad: None)


def constant_in(value: Tensor, *sources: Any) -> Tensor:
    """Give a tensor that an op has made a derivative of zero for each of some sources."""
    return _constant_in(value, *sources) if calls.is_followed(*sources) else value


def linear_in(value: Tensor, source: Tensor) -> Tensor:
    """Give a tensor that an op has made a second derivative of zero, where it would have none."""
    if not calls.is_followed(source):
        return value
    anchor = _constant_in(empty(spec_of(source._spec.dtype, (0,))), source)  # It saves no memory.
    return _linear_in(value, anchor)


def apart(tensor: Tensor) -> Tensor:
    """Return a tensor for rules to save, if programs are free to change it afterwards."""
    return clone(tensor) if calls.is_followed(tensor) else tensor


def underived(value: Tensor, *sources: Any) -> Tensor:
    """Make a backward pass raise if it needs this tensor's derivative for any of the sources."""
    return _underived(value, *sources) if calls.is_followed(*sources) else value

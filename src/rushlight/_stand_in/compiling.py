"""`compile`, which has nothing to do since every chain fuses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, overload

from .._modules.module import Module

__all__ = ["compile"]

Model = TypeVar("Model", bound=Callable[..., Any])


class _CompiledModule(Module):
    """Calls a module, and shares its attributes. Programs know it as `_orig_mod`."""

    def __init__(self, module: Module) -> None:
        self._make_tables_()  # Not `Module.__init__`, which would set the original's `training`.
        self._make_hook_tables_()
        self.add_module("_orig_mod", module)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._orig_mod(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name == "_orig_mod" or name.startswith("__"):  # Copying asks for these before any state.
            return super().__getattr__(name)
        return getattr(self._orig_mod, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_orig_mod":
            self.add_module(name, value)
        else:
            setattr(self._orig_mod, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._orig_mod, name)


@overload
def compile(model: Model, *, disable: bool = False, **hints: object) -> Model: ...
@overload
def compile(
    model: None = None, *, disable: bool = False, **hints: object
) -> Callable[[Model], Model]: ...
def compile(model: Any = None, *, disable: bool = False, **hints: object) -> Any:
    """Return a function as it is, or a module in PyTorch's wrapper. It is also a decorator.

    Hints for PyTorch's compiler, such as `mode` and `dynamic`, have no effect.

    >>> @rushlight.compile(fullgraph=True)
    ... def affine(x):
    ...     return x * 2 + 1
    >>> affine(rushlight.ones(2))
    tensor([3., 3.])
    """
    if model is None:
        return lambda model: compile(model, disable=disable)
    if not callable(model):
        raise TypeError(f"compile: expected a function or a module, but got {type(model).__name__}")
    if disable:
        return model
    return _CompiledModule(model) if isinstance(model, Module) else model

"""Public names for functions that are defined under private ones.

Python's own errors about a call's arguments quote the function's `__qualname__`, and a pickle names
it by that and its `__module__`.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from .._dispatch import op

Function = TypeVar("Function", bound=Callable[..., Any])

# With the compiled core, ops are of Cython's class.
FUNCTION_TYPES: tuple[Any, ...] = (FunctionType, type(op))


def method_named(name: str) -> Callable[[Function], Function]:
    """Name a function after the method of `Tensor` that it is."""

    def rename(function: Function) -> Function:
        function.__name__, function.__qualname__ = name, f"Tensor.{name}"
        function.__module__ = "rushlight"
        return function

    return rename


def adopt_exports(package: str = "rushlight") -> None:
    """Move each function and class from its private module to the first public one that has it."""
    homes = [name for name in list(sys.modules) if f"{name}.".startswith(f"{package}.")]
    exports: list[tuple[str, str, Any]] = [
        (home, name, thing)
        for home in sorted(homes)
        if "._" not in home
        for name, thing in vars(sys.modules[home]).items()
        if isinstance(thing, (*FUNCTION_TYPES, type))
    ]
    for home, name, thing in exports:
        if thing.__module__.startswith("rushlight._") and thing.__qualname__ == name:
            thing.__module__ = home
    for home, name, thing in exports:  # What is left is known by another name than its own.
        if thing.__module__.startswith("rushlight._") and not name.startswith("_"):
            thing.__module__, thing.__qualname__ = home, name


def adopt_methods(cls: type, *private_bases: type) -> None:
    """Give a public class its own copy of each method that it inherits from these bases."""
    for base in private_bases:
        for name, member in vars(base).items():
            function = member.__func__ if name == "__new__" else member
            if not isinstance(function, FUNCTION_TYPES) or getattr(cls, name) is not function:
                continue
            is_own = function.__qualname__.startswith(f"{base.__name__}.")
            if hasattr(function, "__wrapped__"):  # An op's arguments are checked by its body.
                function.__wrapped__.__qualname__ = name
                if is_own:
                    function.__module__, function.__qualname__ = _public_names(cls, name)
            elif is_own:
                setattr(cls, name, _copy_for(cls, name, function))


def _public_names(cls: type, name: str) -> tuple[str, str]:
    return cls.__module__, f"{cls.__name__}.{name}"


def _copy_for(cls: type, name: str, function: FunctionType) -> FunctionType:
    twin = FunctionType(
        function.__code__, function.__globals__, name, function.__defaults__, function.__closure__
    )
    functools.update_wrapper(twin, function, ("__doc__", "__annotations__", "__kwdefaults__"))
    twin.__module__, twin.__qualname__ = _public_names(cls, name)
    return twin

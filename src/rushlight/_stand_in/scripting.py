"""TorchScript's entry points. Rushlight compiles as a program runs, so they change nothing."""

from __future__ import annotations

from collections.abc import Callable
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, overload

from .._modules.module import Module

Thing = TypeVar("Thing")
Function = TypeVar("Function", bound=Callable[..., Any])


def script(obj: Thing, optimize: bool | None = None, *, example_inputs: object = None) -> Thing:
    """Return the function, class or module itself.

    >>> @rushlight.jit.script
    ... def double(x):
    ...     return x * 2
    >>> double(rushlight.ones(2))
    tensor([2., 2.])
    """
    return obj


def trace(func: Thing, example_inputs: object = None, *options: object, **named: object) -> Thing:
    """Return the function or module itself, without calling it.

    >>> rushlight.jit.trace(rushlight.neg, rushlight.ones(2))(rushlight.ones(3))
    tensor([-1., -1., -1.])
    """
    return func


def mark(fn: Function) -> Function:
    """Return the function itself. The mark would matter only to TorchScript.

    >>> rushlight.jit.unused(len) is rushlight.jit.export(len) is len
    True
    """
    return fn


@overload
def ignore(drop: Function) -> Function: ...
@overload
def ignore(drop: bool = False, **options: object) -> Callable[[Function], Function]: ...
def ignore(drop: Any = False, **options: object) -> Any:
    """Leave a function as it is. Use it as `@ignore` or `@ignore(drop=True)`.

    >>> rushlight.jit.ignore(len) is rushlight.jit.ignore(drop=True)(len) is len
    True
    """
    return drop if callable(drop) else mark


def annotate(the_type: object, the_value: Thing) -> Thing:
    """Return the value.

    >>> rushlight.jit.annotate(list[int], [])
    []
    """
    return the_value


def is_capturing() -> bool:
    """Return False: a program always runs as Python, and is never captured as a graph.

    >>> rushlight.jit.is_scripting(), rushlight.jit.is_tracing(), rushlight.compiler.is_compiling()
    (False, False, False)
    """
    return False


@overload
def disable(fn: Function, recursive: bool = True, *, reason: str | None = None) -> Function: ...
@overload
def disable(
    fn: None = None, recursive: bool = True, *, reason: str | None = None
) -> Callable[[Function], Function]: ...
def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """Leave a function as it is. `compile` accepts any Python, so none needs hiding from it.

    >>> rushlight.compiler.disable(len) is rushlight.compiler.disable()(len) is len
    True
    """
    return mark if fn is None else fn


def has_type(obj: object, target_type: Any) -> bool:
    """Do `isinstance`, also with annotations such as `list[Tensor]` and `Optional[int]`.

    >>> rushlight.jit.isinstance([1, 2], list[int]), rushlight.jit.isinstance([1.5], list[int])
    (True, False)
    """
    origin, parts = get_origin(target_type), get_args(target_type)
    if isinstance(target_type, tuple) or origin in (Union, UnionType):
        return any(has_type(obj, each) for each in parts or target_type)
    if not isinstance(obj, origin or target_type):
        return False
    if parts and isinstance(obj, dict):
        return all(all(map(has_type, item, parts)) for item in obj.items())
    if parts and isinstance(obj, tuple):
        return len(obj) == len(parts) and all(map(has_type, obj, parts))
    if parts and isinstance(obj, list):
        return all(has_type(each, parts[0]) for each in obj)
    return True


class ScriptModule(Module):
    """A base for modules that were written for TorchScript. They run as any module does."""


class TracerWarning(Warning):
    """Programs filter this out. Nothing is traced, so it is never given."""


def cond(pred: Any, true_fn: Any, false_fn: Any, operands: Any = ()) -> Any:
    return (true_fn if pred else false_fn)(*operands)


def while_loop(cond_fn: Any, body_fn: Any, carried_inputs: Any) -> Any:
    while cond_fn(*carried_inputs):
        carried_inputs = body_fn(*carried_inputs)
    return tuple(carried_inputs)


def sym_ite(b: object, t: Thing, f: Thing) -> Thing:
    return t if b else f

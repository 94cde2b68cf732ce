"""Gives `Tensor` its own form of each method, since an override is told which form was called."""

from __future__ import annotations

import functools
import inspect
from typing import Any

from .queries import overridable, overridable_query

# In PyTorch, an override sees these operators as the methods.
_SHOWN_AS = {
    "add": "__add__ __radd__",
    "add_": "__iadd__",
    "sub": "__sub__",
    "sub_": "__isub__",
    "mul": "__mul__ __rmul__",
    "mul_": "__imul__",
    "div": "__truediv__",
    "div_": "__itruediv__",
    "floor_divide_": "__ifloordiv__",
    "remainder": "__mod__",
    "remainder_": "__imod__",
    "matmul": "__matmul__",
    "bitwise_and": "__rand__",
    "bitwise_or": "__ror__",
    "bitwise_xor": "__rxor__",
    "neg": "__neg__",
    "positive": "__pos__",
    "abs": "__abs__",
    "dim": "ndimension",
    "numel": "nelement",
} | {name: f"__{name}__" for name in ("ne", "lt", "le", "gt", "ge")}
_STARRED = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_NOT_OFFERED = {"as_subclass", "__array_ufunc__", "__getstate__", "__iter__"}


def _own(function: Any) -> Any:
    if hasattr(function, "_is_reflected"):  # An operator is not a function as well.
        return function
    if hasattr(function, "_entry"):
        return functools.update_wrapper(function._entry.as_function(), function)
    code = function.__code__
    takes_more = code.co_argcount + code.co_kwonlyargcount != 1 or code.co_flags & _STARRED
    return overridable(function) if takes_more else overridable_query(function)


def _own_property(name: str, inherited: Any) -> property:
    getter, setter = _own(inherited.fget), inherited.fset and _own(inherited.fset)
    made = property(getter, setter, inherited.fdel, inherited.__doc__)
    getter.__name__, getter._shown_as = name, made.__get__
    if setter is not None:
        setter._shown_as = made.__set__
    return made


def give_own_methods(cls: type, lists: tuple[type, ...]) -> None:
    """Do that for the methods and properties that a class inherits from some lists of them."""
    members = {name: member for each in lists for name, member in vars(each).items()}
    for name, member in members.items():
        if isinstance(member, property):
            setattr(cls, name, _own_property(name, member))
        elif callable(member) and not (isinstance(member, staticmethod) or name in _NOT_OFFERED):
            function = getattr(cls, name)
            if function.__qualname__.partition(".")[0] in [each.__name__ for each in lists]:
                function.__qualname__ = f"{cls.__name__}.{name}"  # Python's own errors name it.
            method = _own(function)
            method.__module__, method.__name__ = cls.__module__, name
            method.__qualname__ = f"{cls.__name__}.{name}"
            setattr(cls, name, method)
    for method, others in _SHOWN_AS.items():
        for name in others.split():
            getattr(cls, name)._shown_as = getattr(cls, method)

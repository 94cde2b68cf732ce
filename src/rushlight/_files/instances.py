"""Makes an instance of a program's class, and fills it, without running any of the class's code."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, SimpleNamespace
from typing import Any, NamedTuple

from .._prims import Tensor
from .lookup import package_of
from .placeholder import attributes_in
from .unpickler import Declined

VALUE_BASES = (tuple, frozenset, str, bytes, int, float, complex)
# In order, so that the first that a class derives from is the one whose methods to use.
_BASES: tuple[type, ...] = (
    OrderedDict,
    defaultdict,
    Counter,
    dict,
    list,
    set,
    deque,
    SimpleNamespace,
)
_BASES += (*VALUE_BASES, object)
# The standard library has many classes that act on their attributes: one kind of dict imports and
# calls what its values name. So of its classes, only these are trusted.
_INERT_MODULES = ("abc", "collections.abc")
_INERT_NAMES = """
    argparse.Namespace argparse._AttributeHolder collections.UserDict collections.UserList
    typing.Generic typing.Protocol
"""
_ACCESSORS = ("__getattribute__", "__setattr__")


class _Bare(NamedTuple):
    """It has the attributes that every named tuple's class has, and no others."""


def dotted(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def member(kind: type, name: str) -> Any:
    """Return what a class's instances would find, without asking its metaclass."""
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)


def is_foreign_code(thing: Any) -> bool:
    return type(thing) is FunctionType and package_of(thing) not in ("rushlight", "dataclasses")


def base_of(kind: type) -> Any:
    return next(base for base in _BASES if base in kind.__mro__)


def is_record(kind: type) -> bool:
    """Say whether a class is a named tuple's, with fields and nothing else."""
    fields = vars(kind).get("_fields")
    if type(kind) is not type or kind.__bases__ != (tuple,) or type(fields) is not tuple:
        return False
    # Once Python has pickled an instance, the class has `__slotnames__` too.
    return vars(kind).keys() <= {*vars(_Bare), *fields, "__slotnames__"}


def is_inert(kind: type) -> bool:
    """Say whether an instance does nothing until the program uses it, and its state is its data."""
    for base in kind.__mro__:
        is_known = base in _BASES or base.__module__ in _INERT_MODULES
        is_known = is_known or dotted(base) in _INERT_NAMES.split()
        if package_of(base) in sys.stdlib_module_names and not is_known:
            return False
    if Tensor in kind.__mro__ and any(is_foreign_code(member(kind, n)) for n in _ACCESSORS):
        return False  # Setting up a tensor goes through them.
    has_own_state = all(is_foreign_code(member(kind, n)) for n in ("__getstate__", "__setstate__"))
    return member(kind, "__del__") is None and not has_own_state


def attributes_for(kind: type, state: Any) -> dict[str, Any]:
    """Return what a state gives an instance, if all of it can be stored as plain data."""
    restorer = member(kind, "__setstate__")
    if type(state) is list and getattr(restorer, "__module__", None) == "dataclasses":
        state = dict(zip([field.name for field in dataclasses.fields(kind)], state, strict=False))
    if (attributes := attributes_in(state)) is None:
        raise Declined
    has_dict = type(member(kind, "__dict__")) in (GetSetDescriptorType, MemberDescriptorType)
    for name in attributes:
        if type(name) is not str or name.startswith("__"):
            raise Declined
        if Tensor in kind.__mro__ and name in Tensor.__slots__:
            raise Declined
        if type(member(kind, name)) is not MemberDescriptorType and not has_dict:
            raise Declined
    return attributes


def set_attributes(thing: Any, attributes: dict[str, Any]) -> None:
    """Go round `__setattr__` and properties."""
    for name, value in attributes.items():
        if type(slot := member(type(thing), name)) is MemberDescriptorType:
            slot.__set__(thing, value)
        else:
            object.__getattribute__(thing, "__dict__")[name] = value


def blank(kind: type, *value: Any) -> Any:
    """Return an instance from the `__new__` of a built-in base, given what that is to hold."""
    try:
        return base_of(kind).__new__(kind, *value)
    except TypeError:  # It is abstract, or a class written in C lies between.
        raise Declined from None


def set_items(thing: Any, entries: dict[Any, Any], members: list[Any]) -> None:
    base = base_of(type(thing))
    for key, value in entries.items():
        base.__setitem__(thing, key, value)
    if members:
        (base.update if base is set else base.extend)(thing, members)


def enum_member(kind: Any, value: Any) -> Any:
    """Look a value up, without calling the class or its `_missing_`."""
    for each in vars(kind).get("_member_map_", {}).values():
        if type(own := vars(each).get("_value_")) is type(value) and own == value:
            return each
    is_plain_flag = member(kind, "_missing_") is vars(enum.Flag)["_missing_"]
    if is_plain_flag and type(kind) is enum.EnumType and type(value) is int:
        return kind(value)  # Several flags at once.
    raise Declined


def hashed_fields(thing: Any) -> list[Any] | None:
    """Return what hashing and comparing a thing would go on to, or None if they run its code."""
    kind = type(thing)
    methods, base = [member(kind, "__hash__"), member(kind, "__eq__")], base_of(kind)
    if methods == [member(base, "__hash__"), member(base, "__eq__")] and methods[0] is not None:
        return [*base.__iter__(thing)] if base in (tuple, frozenset) else []
    is_generated = all(
        type(method) is FunctionType and method.__code__.co_filename == "<string>"
        for method in methods
    )
    is_direct = member(kind, "__getattribute__") is object.__getattribute__
    if not (is_generated and is_direct and member(kind, "__dataclass_fields__")):
        return None
    values = []
    for field in dataclasses.fields(kind):
        found = inspect.getattr_static(thing, field.name, property())
        if type(found) is MemberDescriptorType:
            found = found.__get__(thing)
        elif member(type(found), "__get__") is not None:
            return None
        values.append(found)
    return values

"""The named tuples that a pickle may hold: the results of ops, and a program's own records."""

from __future__ import annotations

import sys
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

from .._ops.return_types import RESULTS
from .allow_list import allow, expect
from .errors import PickleError
from .unpickler import Constructor, Unpickler

RESULT_NAMES = {kind: f"torch.return_types.{kind.__qualname__}" for kind in RESULTS.values()}


class _Bare(NamedTuple):
    """It has the attributes that every named tuple's class has, and no others."""


def _made(kind: Any, unpickler: Unpickler, *members: Any) -> Any:
    if len(members) != len(kind._fields):
        raise PickleError(f"it has {len(kind._fields)} fields, but the file has {len(members)}")
    return tuple.__new__(kind, members)


def _result(kind: Any, unpickler: Unpickler, members: Any, extras: Any = None) -> Any:
    return _made(kind, unpickler, *expect(members, tuple, "the members"))


for _name, _kind in RESULTS.items():
    allow(f"torch.return_types.{_name}")(partial(_result, _kind))


def is_ours(kind: type) -> bool:
    """Say whether a class is this package's. A file never names one, since they may move."""
    return kind.__module__.partition(".")[0] == "rushlight"


def record_class(dotted: str) -> type | None:
    """Return the class of this name if it is a named tuple's, with fields and nothing else.

    No module is imported or asked for an attribute, since either would run its code.
    """
    module_name, _, name = dotted.rpartition(".")
    module = sys.modules.get(module_name)
    kind = vars(module).get(name) if type(module) is ModuleType else None
    if type(kind) is not type or kind.__bases__ != (tuple,) or is_ours(kind):
        return None
    fields = vars(kind).get("_fields")
    if type(fields) is not tuple:
        return None
    # Once Python has pickled an instance, the class has `__slotnames__` too.
    return kind if vars(kind).keys() <= {*vars(_Bare), *fields, "__slotnames__"} else None


def record_constructor(dotted: str) -> Constructor | None:
    kind = record_class(dotted)
    return None if kind is None else Constructor(dotted, partial(_made, kind))

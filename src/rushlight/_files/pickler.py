"""Python's own pickler, made to write PyTorch's names without importing PyTorch.

Only the version in Python lets a subclass say how a name is written.
"""

from __future__ import annotations

import pickle
from collections import OrderedDict
from functools import cache
from typing import Any

from .._core.device import Device
from .._core.foreign import ForeignType
from .._core.layout import Size
from .._modules.module import Module
from .._ops.creation.options import Layout
from .._ops.naming import FUNCTION_TYPES
from .._ops.return_types import RESULTS
from .._stand_in.version import Version
from . import layers, lookup
from .named_tensors import NamedTensors
from .placeholder import Form, Placeholder, named
from .torch_names import CONSTANTS, TENSOR_OF_CLASS

_CONSTANT_TYPES = {type(constant) for constant in CONSTANTS.values()}
_RESULT_NAMES = {kind: f"torch.return_types.{kind.__qualname__}" for kind in RESULTS.values()}
_NUMBERS = frozenset([type(None), bool, int, float])
_SHORTEST_RUN = 16


@cache
def name_of(dotted: str) -> Placeholder:
    module, _, name = dotted.rpartition(".")
    return named("torch", f"Tensor.{name}") if module == "torch.Tensor" else named(module, name)


class Pickler(pickle._Pickler):
    """Writes protocol 2, which is the one that PyTorch's `weights_only` reads."""

    write: Any
    memo: Any
    memoize: Any
    get: Any
    save_reduce: Any

    def __init__(self, file: Any) -> None:
        super().__init__(file, 2)

    def save(self, thing: Any, save_persistent_id: bool = True) -> None:
        kind = type(thing)
        if id(thing) in self.memo:
            self.write(self.get(self.memo[id(thing)][0]))
        elif kind is Placeholder:
            self._save_placeholder(thing)
        elif kind is list and len(thing) >= _SHORTEST_RUN and _NUMBERS.issuperset(map(type, thing)):
            self.write(pickle.EMPTY_LIST)
            self.memoize(thing)
            self.write(pickle.dumps(thing, 2)[5:-1])  # Without its own list and memo.
        elif kind is NamedTensors and not hasattr(thing, "_metadata"):
            self.save_dict(thing)  # type: ignore[attr-defined]
        else:
            super().save(self._stand_in(thing), save_persistent_id)  # type: ignore[misc]

    def _stand_in(self, thing: Any) -> Any:
        kind = type(thing)
        if kind is Version:
            return str(thing)
        is_result = issubclass(kind, tuple) and lookup.package_of(kind) == "rushlight"
        return tuple(thing) if is_result and kind not in (Size, *_RESULT_NAMES) else thing

    def save_global(self, thing: Any, name: str | None = None) -> None:
        if type(thing) in _CONSTANT_TYPES and repr(thing) in CONSTANTS:
            self.save(name_of(repr(thing)))
        elif isinstance(thing, (*FUNCTION_TYPES, type)) and (dotted := lookup.in_pytorch(thing)):
            self.save(name_of(dotted))
        else:
            super().save_global(thing, name)  # type: ignore[misc]

    def reducer_override(self, thing: Any) -> Any:
        kind = type(thing)
        if kind is Size:
            return name_of("torch.Size"), (tuple(thing),)
        if kind is Device:
            place = (thing.type,) if thing.index is None else (thing.type, thing.index)
            return name_of("torch.device"), place
        if isinstance(thing, Layout) or (kind is ForeignType and repr(thing) not in CONSTANTS):
            return name_of("torch.serialization._get_layout"), (repr(thing),)
        if kind in (*FUNCTION_TYPES, ForeignType):
            return getattr(thing, "__qualname__", "")  # That leads to `save_global`.
        if kind in _RESULT_NAMES:
            return name_of(_RESULT_NAMES[kind]), (tuple(thing), {})
        if kind is bytes and not thing:  # PyTorch does not allow the usual call of `bytes`.
            return name_of("_codecs.encode"), ("", "latin1")
        if kind is NamedTensors:  # It is a state dict, with its modules' versions.
            return OrderedDict, (), {"_metadata": thing._metadata}, None, iter(thing.items())
        if issubclass(kind, Module) and kind.__reduce_ex__ is object.__reduce_ex__:
            parts = thing.__reduce_ex__(2)
            if len(parts) > 2 and type(parts[2]) is dict and "_forward_hooks" in parts[2]:
                return *parts[:2], layers.for_pytorch(thing, parts[2]), *parts[3:]
            return parts
        return NotImplemented

    def _save_placeholder(self, thing: Placeholder) -> None:
        if thing._form is Form.NAME:
            self._save_name(thing)
        elif thing._form is Form.TENSOR:
            function, arguments = self.reducer_override(thing.arguments[0])
            wrapped = function, thing._maker, arguments, thing.state
            self.save_reduce(name_of(TENSOR_OF_CLASS), wrapped, obj=thing)
            return
        elif thing.keywords:
            for part in (thing._maker, thing.arguments, thing.keywords):
                self.save(part)
            self.write(pickle.NEWOBJ_EX)
        else:
            self.save(thing._maker)
            self.save(thing.arguments)
            self.write(pickle.NEWOBJ if thing._form is Form.NEW else pickle.REDUCE)
        if id(thing) in self.memo:  # A cycle through its arguments has written all of it.
            self.write(pickle.POP + self.get(self.memo[id(thing)][0]))
            return
        self.memoize(thing)
        entries = [each for pair in thing.entries.items() for each in pair]
        for items, ending in ((thing.members, pickle.APPENDS), (entries, pickle.SETITEMS)):
            if items:
                self.write(pickle.MARK)
                for item in items:
                    self.save(item)
                self.write(ending)
        if thing.state is not None:
            self.save(thing.state)
            self.write(pickle.BUILD)

    def _save_name(self, thing: Placeholder) -> None:
        module, name = thing._path or thing.class_name.rpartition(".")[::2]
        if "\n" in module + name:
            raise pickle.PicklingError(f"save: a pickle cannot name {thing.class_name!r}")
        if "." in name:  # A nested class has no name of its own in this protocol.
            outer, _, inner = name.rpartition(".")
            self.save_reduce(getattr, (named(module, outer), inner))
        else:
            self.write(pickle.GLOBAL + f"{module}\n{name}\n".encode())

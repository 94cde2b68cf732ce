"""Turns placeholders into the objects that they stand for, where the caller allows and it is safe.

This runs once the pickle has ended, so that no instruction can act on an object of the program's.
"""

from __future__ import annotations

import contextlib
import enum
import functools
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._core.device import Device
from .._core.dtypes import DType
from .._modules.module import Module
from .._ops.creation.classic import as_subclass
from .._ops.creation.options import Constant
from .._ops.random import Generator
from .._prims import Tensor
from . import instances, layers, lookup, standard_types, trust
from .errors import PickleError
from .placeholder import Form, Placeholder, attributes_of, module_tables
from .rewriting import ATOMS, Rewriter
from .unpickler import Declined

_PLAIN_CLASSES = (*ATOMS, *instances.VALUE_BASES, list, dict, set, OrderedDict, Counter, np.ndarray)
_PLAIN_KEYS = (enum.Enum, Device, DType, Constant, PurePath, np.number, np.bool_, range)
_LISTS = (list, deque)
_MOST_HASHED = 256  # The parts of one key.


def _is_class(thing: Any) -> bool:
    return issubclass(type(thing), type)


def _is_generator_state(state: Any) -> bool:
    wanted = {"device": Device, "_seed": int, "_counter": int}
    return type(state) is dict and all(type(state.get(name)) is wanted[name] for name in wanted)


class Reviver(Rewriter):
    """`is_wide` is `weights_only=False`. Without it, only what is listed is rebuilt."""

    def __init__(self, is_wide: bool) -> None:
        super().__init__()
        self._is_wide, self._listed = is_wide, trust.listed()
        self._listed_ids = set(map(id, self._listed.values()))
        # Whoever lists a model means its layers too.
        self._takes_layers = is_wide or any(
            _is_class(each) and Module in each.__mro__ for each in self._listed.values()
        )
        self._found: dict[str, Any] = {}
        self._sound: dict[int, bool] = {}

    def revived(self, root: Any, unbuilt: Iterable[Placeholder]) -> Any:
        kinds = [found for found in map(self._find, unbuilt) if _is_class(found)]
        if not (self._is_wide or self._listed or any(map(self._may_build, kinds))):
            return root
        try:
            return self.visit(root)
        except RecursionError:
            raise PickleError("its objects are nested too deeply to rebuild") from None

    def refused(self, unbuilt: Iterable[Placeholder]) -> set[str]:
        """Return the names that this caller has not allowed."""
        return {
            name.class_name
            for name in unbuilt
            if not self._may_hold(found := self._find(name))
            and not (_is_class(found) and self._may_build(found))
        }

    def _find(self, name: Any) -> Any:
        if type(name) is not Placeholder or name._path is None:
            return None
        if (dotted := name.class_name) not in self._found:
            self._found[dotted] = self._listed.get(dotted) or lookup.find(dotted)
        return self._found[dotted]

    def _is_allowed(self, thing: Any) -> bool:
        return self._is_wide or id(thing) in self._listed_ids

    def _may_hold(self, thing: Any) -> bool:
        """Say whether a class or a function may be a value, which the program could then call."""
        if id(thing) in self._listed_ids or (self._takes_layers and lookup.is_pure(thing)):
            return True
        if issubclass(type(thing), enum.Enum):
            return self._is_allowed(type(thing))
        if not (self._is_wide and _is_class(thing)):
            return False
        is_number = np.number in thing.__mro__ and lookup.package_of(thing) == "numpy"
        return is_number or enum.Enum in thing.__mro__ or thing in _PLAIN_CLASSES

    def _may_build(self, kind: type) -> bool:
        if lookup.is_layer(kind):
            return self._takes_layers or id(kind) in self._listed_ids
        is_extensible = Module in kind.__mro__ or Tensor in kind.__mro__
        is_extensible = is_extensible or lookup.is_statistical(kind)
        if "rushlight" in map(lookup.package_of, [kind] if is_extensible else kind.__mro__):
            return kind is Generator and self._is_allowed(kind)  # Kernels trust the others' state.
        if id(kind) in self._listed_ids or instances.is_record(kind):
            return True
        return self._is_wide and instances.is_inert(kind)

    def key(self, thing: Any) -> Any:
        """Leave a placeholder where hashing the object would run its code."""
        if (made := self.visit(thing)) is thing:
            return thing
        return made if self._is_safe_to_hash(made) else thing

    def _is_safe_to_hash(self, thing: Any) -> bool:
        parts = [thing]
        for part in parts:
            kind = type(part)
            if kind in ATOMS or id(kind) in self._listed_ids or issubclass(kind, _PLAIN_KEYS):
                continue
            if instances.dotted(kind) in standard_types.MAKERS:
                continue
            if (fields := instances.hashed_fields(part)) is None or len(parts) > _MOST_HASHED:
                return False
            parts += fields
        try:
            hash(thing)
        except (AttributeError, TypeError):  # It is not whole yet, or a part has no hash.
            return False
        return True

    def replacement(self, thing: Any) -> Any:
        if type(thing) is Placeholder:
            with contextlib.suppress(Declined):
                return self._rebuilt(thing)
        return self.within(thing)

    def _rebuilt(self, thing: Placeholder) -> Any:
        if thing._path is not None:
            if not self._may_hold(found := self._find(thing)):
                raise Declined
            return found
        if thing.class_name == standard_types.ZONE_MAKER:
            kind = lookup.find(thing.class_name.rpartition(".")[0])
        else:
            kind = self._find(thing._maker)
        if not _is_class(kind):
            raise Declined
        if kind is functools.partial and (self._takes_layers or self._is_allowed(kind)):
            return self._partial(thing)
        if enum.Enum in kind.__mro__ or instances.dotted(kind) in standard_types.MAKERS:
            return self._value(thing, kind)
        if not self._is_sound(thing, kind):
            raise Declined
        return self._instance(thing, kind)

    def _value(self, thing: Placeholder, kind: type) -> Any:
        if not self._is_allowed(kind):
            raise Declined
        arguments = self.visit(thing.arguments) or (thing.state,)
        try:
            if enum.Enum not in kind.__mro__:
                return standard_types.MAKERS[instances.dotted(kind)](kind, *arguments)
            if len(arguments) == 1 and self._is_safe_to_hash(arguments[0]):
                return instances.enum_member(kind, arguments[0])
        except (ArithmeticError, TypeError, ValueError):
            pass
        raise Declined

    def _partial(self, thing: Placeholder) -> Any:
        state = thing.state
        if type(state) is not tuple or tuple(map(type, state[1:3])) != (tuple, dict):
            raise Declined
        function = self._find(state[0])
        if not (self._may_hold(function) and callable(function)):
            raise Declined
        if not all(type(name) is str for name in state[2]):
            raise Declined
        return functools.partial(function, *self.visit(state[1]), **self.visit(state[2]))

    def _is_sound(self, thing: Placeholder, kind: Any) -> bool:
        """Say whether an instance can be filled, without doing it, since it may be in a cycle."""
        if id(thing) not in self._sound:
            self._sound[id(thing)] = True
            try:
                self._check(thing, kind)
            except Declined:
                self._sound[id(thing)] = False
        return self._sound[id(thing)]

    def _check(self, thing: Placeholder, kind: Any) -> None:
        if not (_is_class(kind) and self._may_build(kind)) or thing.keywords:
            raise Declined
        base = instances.base_of(kind)
        if (thing.entries and not issubclass(base, dict)) or (thing.members and base not in _LISTS):
            raise Declined
        if (Tensor in kind.__mro__) != (thing._form is Form.TENSOR):
            raise Declined
        if self._restorer(kind) is None:
            instances.attributes_for(kind, thing.state)
        if kind is Generator and not _is_generator_state(thing.state):
            raise Declined
        if Module in kind.__mro__:
            self._check_module(thing, kind)

    def _check_module(self, thing: Placeholder, kind: type) -> None:
        """A module's methods all go through its parts, so it needs them all to be real."""
        tables = module_tables(thing)
        if thing._form is not Form.NEW or thing.arguments or not (tables or self._restorer(kind)):
            raise Declined
        if not layers.has_known_hooks(attributes_of(thing)):
            raise Declined
        for table, wanted in zip(tables, (Tensor, Tensor, Module), strict=False):
            for part in [each for each in table.values() if type(each) is Placeholder]:
                found = self._find(part._maker)
                if not (self._is_sound(part, found) and wanted in found.__mro__):
                    raise Declined

    def _restorer(self, kind: type) -> Any:
        """Return the `__setstate__` of a listed class. A layer's would call the file's objects."""
        restorer = instances.member(kind, "__setstate__")
        if kind is Generator:
            return restorer
        is_listed = id(kind) in self._listed_ids
        return restorer if is_listed and instances.is_foreign_code(restorer) else None

    def _instance(self, thing: Placeholder, kind: type) -> Any:
        made, entries = self._start(thing, kind)
        restorer = self._restorer(kind)
        if (first := self.remember(thing, made)) is not made:
            return first
        instances.set_items(made, self.visit(entries), self.visit(thing.members))
        state = thing.state = self.visit(thing.state)
        try:
            if Module in kind.__mro__ and type(state) is dict and "_modules" in state:
                state = layers.from_pytorch(state)
            if restorer is None or state is None:
                instances.set_attributes(made, instances.attributes_for(kind, state))
            else:
                restorer(made, state)
        except Exception as error:
            raise PickleError(f"the state of a {thing.class_name} does not suit it") from error
        return made

    def _start(self, thing: Placeholder, kind: type) -> tuple[Any, dict[Any, Any]]:
        """Return an instance that has what its arguments give it, and the entries to add."""
        arguments, base = thing.arguments, instances.base_of(kind)
        if thing._form is Form.TENSOR:
            return as_subclass(self.visit(arguments[0]), kind), {}
        if thing._form is Form.NEW and base in instances.VALUE_BASES:
            return instances.blank(kind, *self._held(kind, base, arguments)), {}
        if thing._form is Form.NEW and not arguments:
            return instances.blank(kind), thing.entries
        # Some bases pickle a subclass as a call. Any other call is for the class's own code.
        reducers = [instances.member(kind, name) for name in ("__reduce__", "__reduce_ex__")]
        if base is object or reducers != [base.__reduce__, base.__reduce_ex__]:
            raise Declined
        kinds = tuple(map(type, arguments))
        if base in (OrderedDict, defaultdict, deque, SimpleNamespace) and not arguments:
            return instances.blank(kind), thing.entries
        if base is Counter and kinds == (dict,):
            return instances.blank(kind), arguments[0]
        if base in (set, frozenset) and kinds == (list,):
            if not ATOMS.issuperset(map(type, arguments[0])):
                raise Declined
            made = instances.blank(kind, arguments[0])
            instances.set_items(made, {}, arguments[0] if base is set else [])
            return made, {}
        factory = self._find(arguments[0]) if base is defaultdict and arguments else None
        if not (callable(factory) and self._may_hold(factory)):
            raise Declined
        instances.set_attributes(made := instances.blank(kind), {"default_factory": factory})
        return made, thing.entries

    def _held(self, kind: type, base: type, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        """Return the value of an instance that cannot change, such as a named tuple."""
        if base is tuple and type(fields := instances.member(kind, "_fields")) is tuple:
            if len(fields) != len(arguments):
                raise Declined
            return (self.visit(arguments),)
        own, usual = (instances.member(each, "__getnewargs__") for each in (kind, base))
        if own is not usual or tuple(map(type, arguments)) != (base,) or base is frozenset:
            raise Declined
        return tuple(self.visit(arguments))

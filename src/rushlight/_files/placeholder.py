"""What stands in for an object that `load` does not build."""

from __future__ import annotations

import argparse
import enum
import reprlib
import types
from collections import OrderedDict, deque
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from .._prims import Tensor
from .errors import brief

NAMESPACES = (argparse.Namespace, types.SimpleNamespace)
_TABLES = ("_parameters", "_buffers", "_modules")


class Form(enum.Enum):
    """How the pickle would have the object made."""

    NAME = enum.auto()  # It is a class or a function, to be imported.
    CALL = enum.auto()  # By calling `_maker`.
    NEW = enum.auto()  # By the `__new__` of `_maker`.
    TENSOR = enum.auto()  # By giving its one argument, a tensor, the class `_maker`.


class Placeholder:
    """An object from a file that was not built. It is only data, and `save` writes it back.

    `class_name` is its class, or the function that would have made it from `arguments` and
    `keywords`. `state` holds its attributes, which can also be read by their names. `entries` holds
    its items if it was a kind of dict, and `members` if a kind of list; indexing reads those.

    >>> import io
    >>> rushlight.save(rushlight.nn.Linear(2, 3), file := io.BytesIO())
    >>> layer = rushlight.load(io.BytesIO(file.getvalue()))
    >>> layer.class_name, layer.in_features, layer.weight.shape
    ('torch.nn.Linear', 2, torch.Size([3, 2]))
    """

    __slots__ = (
        "_form",
        "_maker",
        "_path",
        "arguments",
        "class_name",
        "entries",
        "keywords",
        "members",
        "state",
    )

    def __init__(self, class_name: str) -> None:
        self.class_name = class_name
        self.arguments: tuple[Any, ...] = ()
        self.keywords: dict[Any, Any] = {}
        self.state: Any = None
        self.entries: dict[Any, Any] = {}
        self.members: list[Any] = []
        self._form = Form.NAME
        self._maker: Any = None
        self._path: tuple[str, str] | None = (
            None  # A module and a name in it, as the file has them.
        )

    def state_dict(self) -> dict[str, Any]:
        """Return a module's parameters and persistent buffers, or any other object's tensors.

        >>> import io
        >>> rushlight.save(rushlight.nn.Linear(2, 3), file := io.BytesIO())
        >>> list(rushlight.load(io.BytesIO(file.getvalue())).state_dict())
        ['weight', 'bias']
        """
        return OrderedDict(_state_of(self, "", set()))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in self.__slots__:  # Copying asks before there is a state.
            raise AttributeError(name)
        for table in (attributes_of(self), *module_tables(self)):
            if name in table:
                return table[name]
        if self.entries and name in ("get", "items", "keys", "values"):
            return getattr(self.entries, name)
        if name in self.entries:
            return self.entries[name]
        raise AttributeError(f"{self._why_inert()}, and its state has no {name!r}")

    def _why_inert(self) -> str:
        return (
            f"this is a placeholder for {self.class_name}, which load did not build (see "
            "weights_only and serialization.safe_globals)"
        )

    def _items(self) -> Any:
        if not (self.entries or self.members):
            raise TypeError(f"{self._why_inert()}, and it has no items")
        return self.entries or self.members

    def __getitem__(self, key: Any) -> Any:
        return self._items()[key]

    def __iter__(self) -> Iterator[Any]:
        yield from self._items()

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"{self._why_inert()}, so it cannot be called")

    def __repr__(self) -> str:
        return Summary(most=16, levels=4).repr(self)


def named(module: str, name: str, class_name: str | None = None) -> Placeholder:
    made = Placeholder(class_name or f"{module}.{name}")
    made._path = module, name
    return made


def made_by(maker: Placeholder, form: Form, arguments: tuple[Any, ...]) -> Placeholder:
    made = Placeholder(maker.class_name)
    made._form, made._maker, made.arguments = form, maker, arguments
    return made


def attributes_in(state: Any) -> dict[Any, Any] | None:
    """Return the attributes in a state, if it has one of the forms that `pickle` itself gives."""
    parts = state if type(state) is tuple and len(state) == 2 else (state,)
    if not all(part is None or type(part) in (dict, OrderedDict) for part in parts):
        return None
    return (parts[0] or {}) if len(parts) == 1 else {**(parts[0] or {}), **(parts[1] or {})}


def attributes_of(thing: Placeholder) -> dict[Any, Any]:
    return attributes_in(thing.state) or {}


def module_tables(thing: Placeholder) -> list[dict[Any, Any]]:
    """Return a module's parameters, buffers and submodules, or nothing for any other object."""
    tables = [attributes_of(thing).get(name) for name in _TABLES]
    return tables if all(type(table) in (dict, OrderedDict) for table in tables) else []  # type: ignore[return-value]


def _state_of(thing: Any, prefix: str, above: set[int]) -> Iterator[tuple[str, Any]]:
    """`above` has what is being walked. Only a module is walked again when it is met again."""
    if isinstance(thing, Tensor):
        yield prefix[:-1], thing.detach()
    elif type(thing) is not Placeholder and hasattr(type(thing), "state_dict"):
        yield from thing.state_dict(prefix=prefix).items()
    elif id(thing) not in above and (members := members_of(thing)):
        above.add(id(thing))
        if tables := module_tables(thing) if type(thing) is Placeholder else []:
            transient = attributes_of(thing).get("_non_persistent_buffers_set") or ()
            members = [
                pair for table in tables for pair in table.items() if pair[0] not in transient
            ]
        for key, member in members:
            yield from _state_of(member, prefix if key is ... else f"{prefix}{key}.", above)
        if tables:
            above.remove(id(thing))


def _keyed(entries: dict[Any, Any]) -> list[tuple[Any, Any]]:
    """Use the position of a key that would make no name, as a tensor would not."""

    def is_short(key: Any) -> bool:
        return type(key) in (str, bool, float, type(None)) or (type(key) is int and abs(key) < 1e30)

    def is_name(key: Any) -> bool:
        return is_short(key) or (type(key) is tuple and all(map(is_short, key)))

    return [(key if is_name(key) else n, each) for n, (key, each) in enumerate(entries.items())]


def members_of(thing: Any) -> list[tuple[Any, Any]]:
    """Return what an object holds, with a key for each. The key is `...` if it needs no name."""
    if isinstance(thing, dict):
        return _keyed(thing)
    if isinstance(thing, NAMESPACES):
        return list(vars(thing).items())
    if isinstance(thing, list | tuple | set | frozenset | deque):
        return list(zip(getattr(thing, "_fields", range(len(thing))), thing, strict=False))
    if type(thing) is not Placeholder:
        return []
    attributes = attributes_in(thing.state)
    if tables := module_tables(thing):
        others = [pair for pair in attributes_of(thing).items() if pair[0] not in _TABLES]
        return [*(pair for table in tables for pair in table.items()), *others]
    arguments = (
        [(..., *thing.arguments)] if len(thing.arguments) == 1 else enumerate(thing.arguments)
    )
    state = [("state", thing.state)] if attributes is None else _keyed(attributes)
    # An object that is both a dict and its own attributes has each thing once.
    state = [(key, member) for key, member in state if thing.entries.get(key) is not member]
    return [
        *arguments,
        *thing.keywords.items(),
        *_keyed(thing.entries),
        *enumerate(thing.members),
        *state,
    ]


class Summary(reprlib.Repr):
    """Shows the start of anything from a file, which may be vast."""

    def __init__(self, most: int, levels: int) -> None:
        super().__init__()
        self.maxdict, self.maxlevel = most, levels
        self.maxstring = self.maxother = 60

    def repr_int(self, number: int, level: int) -> str:
        return brief(number)

    def repr_instance(self, thing: Any, level: int) -> str:
        if type(thing) is Placeholder:
            return self._placeholder(thing, level)
        if isinstance(thing, NAMESPACES):
            thing = vars(thing)
        if isinstance(thing, np.ndarray | Tensor):
            return f"{type(thing).__name__} of {thing.dtype}, shape {list(thing.shape)}"
        if isinstance(thing, dict):
            return self.repr_dict(thing, level)
        if isinstance(thing, tuple):
            return self.repr_tuple(thing, level)
        return str(thing) if isinstance(thing, np.number) else super().repr_instance(thing, level)

    def _placeholder(self, thing: Placeholder, level: int) -> str:
        state = thing.state
        if module_tables(thing):  # Most of a module's tables are empty.
            empty = (type(None), dict, OrderedDict, set)
            state = {k: v for k, v in attributes_of(thing).items() if type(v) not in empty or v}
        parts = {
            "arguments": thing.arguments or None,
            "keywords": thing.keywords or None,
            "entries": thing.entries or None,
            "members": thing.members or None,
            "state": state,
        }
        inner = level - (type(state) is Placeholder)  # A container counts a level itself.
        shown = [
            f", {name}={self.repr1(part, inner) if level > 0 else '...'}"
            for name, part in parts.items()
            if part is not None
        ]
        return f"Placeholder({thing.class_name[:200]!r}{''.join(shown)})"

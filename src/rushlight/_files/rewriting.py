"""Replaces things within what a pickle has built, keeping what is shared and what is cyclic."""

from __future__ import annotations

from collections import OrderedDict, deque
from typing import Any

from .._prims import Tensor
from .placeholder import NAMESPACES, Placeholder

ATOMS = frozenset([type(None), bool, int, float, complex, str, bytes])


class Rewriter:
    """Changes containers in place. It looks only at what was there before, never at what it put."""

    def __init__(self) -> None:
        self._done: dict[int, tuple[Any, Any]] = {}  # It keeps the old things, so ids stay theirs.

    def replacement(self, thing: Any) -> Any:
        """Return what takes a tensor's or a placeholder's place, or `within` it."""
        raise NotImplementedError

    def key(self, thing: Any) -> Any:
        """Return what takes the place of a dict's key or a set's member."""
        return thing

    def remember(self, old: Any, new: Any) -> Any:
        """Note a replacement, unless a cycle has led to one already. Return the one that counts."""
        new = self._done.setdefault(id(old), (old, new))[1]
        self._done.setdefault(id(new), (new, new))
        return new

    def visit(self, thing: Any) -> Any:
        kind = type(thing)
        if kind in ATOMS:
            return thing
        if id(thing) in self._done:
            return self._done[id(thing)][1]
        if kind is Placeholder or issubclass(kind, Tensor):
            return self.remember(thing, self.replacement(thing))
        if issubclass(kind, tuple | frozenset):
            members = [*map(self.visit if issubclass(kind, tuple) else self.key, thing)]
            if all(new is old for new, old in zip(members, thing, strict=True)):
                return self.remember(thing, thing)
            base: Any = tuple if issubclass(kind, tuple) else frozenset
            return self.remember(thing, base.__new__(kind, members))
        return self.within(thing)

    def within(self, thing: Any) -> Any:
        """Keep a thing, but rewrite what it holds."""
        kind = type(self.remember(thing, thing))
        if kind in (list, deque, set) and not ATOMS.issuperset(map(type, thing)):
            members = [*map(self.key if kind is set else self.visit, thing)]
            thing.clear()
            (thing.update if kind is set else thing.extend)(members)
        elif issubclass(kind, dict):
            pairs = [(self.key(key), self.visit(value)) for key, value in thing.items()]
            thing.clear()
            for key, value in pairs:
                thing[key] = value
        elif kind is Placeholder:
            for part in ("arguments", "keywords", "state", "entries", "members"):
                setattr(thing, part, self.visit(getattr(thing, part)))
        if issubclass(kind, (OrderedDict, Tensor, *NAMESPACES)):
            self.visit(vars(thing))
        return thing

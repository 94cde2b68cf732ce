"""Keeps what a pickle costs in step with its length."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from typing import Any

from .errors import MOST_NESTING, PickleError, brief, check_nesting
from .instructions import Instructions

_SIZED = frozenset([str, bytes, bytearray, tuple, list, dict, set, frozenset])
# Reusing one large object for many small instructions must not multiply the work.
_FREE_WORK, _WORK_PER_BYTE = 1 << 20, 16
# The usual protocol spends 6 bytes on an object, if only to remember it, once there are 256.
_FREE_OBJECTS, _BYTES_PER_OBJECT = 1 << 20, 5
# Python frees a chain of these by recursion in C, with no guard.
_UNGUARDED = (deque, defaultdict)


class Budget:
    def __init__(self, instructions: Instructions) -> None:
        self._instructions = instructions
        self._work = self._objects = self._late_links = 0
        self._hashes: Counter[tuple[int, int]] = Counter()
        self._heights: dict[int, int] = {}
        self._held: dict[int, Any] = {}

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > _FREE_WORK + _WORK_PER_BYTE * self._instructions.position:
            raise PickleError("the pickle builds far more than its size can account for")

    def spend_on(self, arguments: Any) -> None:
        parts = (arguments, *arguments) if type(arguments) is tuple else (arguments,)
        self.spend(sum([len(each) for each in parts if type(each) in _SIZED]))

    def count_object(self) -> None:
        self._objects += 1
        if (self._objects - _FREE_OBJECTS) * _BYTES_PER_OBJECT > self._instructions.position:
            raise PickleError("the pickle builds far more objects than its size can account for")

    def keys(self, keys: Iterable[Any], holder: Any = None) -> list[Any]:
        """Return things that are safe to hash, and to add to a dict or a set."""
        checked = list(keys)
        # A file cannot choose a string's hash, nor give two small integers the same one.
        level = chosen = [
            key
            for key in checked
            if type(key) is not str and not (type(key) is int and key.bit_length() < 60)
        ]
        depth = 0
        while level:
            check_nesting(depth)
            for key in level:
                if type(key).__hash__ is None:
                    raise PickleError(f"the pickle uses {brief(key)} as a key")
                if isinstance(key, tuple | frozenset):
                    self.spend(len(key))
                elif isinstance(key, int):
                    self.spend(key.bit_length() >> 8)
            level = [each for key in level if isinstance(key, tuple | frozenset) for each in key]
            depth += 1
        if chosen:
            hashes = Counter() if holder is None else self._hashes
            for key in chosen:  # It will be compared with each earlier key that has its hash.
                self.spend(hashes[place := (id(holder), hash(key))])
                hashes[place] += 1
        return checked

    def nest(self, holder: Any, members: list[Any]) -> None:
        """Bound the chains that would overflow the C stack when they are freed."""
        if type(holder) not in _UNGUARDED:
            return
        for member in [each for each in members if type(each) in _UNGUARDED]:
            # A pickle fills a container before it puts it into another, except in a cycle.
            self._late_links += id(holder) in self._held
            self._held[id(member)] = member
            height = max(self._heights.get(id(holder), 0), self._heights.get(id(member), 0) + 1)
            self._heights[id(holder)] = height
            if max(height, self._late_links) > MOST_NESTING:
                for each in self._held.values():
                    each.clear()
                check_nesting(max(height, self._late_links))

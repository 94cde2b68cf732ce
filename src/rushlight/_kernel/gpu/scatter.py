"""Scatters that are parallel, and still give what writing in order would.

Each item has a key, which is where it goes. If the last write wins, items claim their keys in a
hash table, and the greatest claim stands. To accumulate, items are linked into lists by their keys'
hashes, and one thread follows each list. The tables' contents may vary; the results cannot.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..._core.dtypes import int64, uint64
from ..builder import Builder, Value, minimum, where
from ..nest import Word
from ..primitives import Primitive
from .access import Scope
from .loops import ThreadEmitter
from .nest import DROPPED, Digit, GridNest
from .threads import atomic, leave, read, team_number, write

_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, which spreads strided keys evenly.

# Tables hold an item's number plus 1, so that zero is none.
UNLESS_OVERWRITTEN = Primitive(
    "unless_overwritten", lambda claim, item, key: where(claim.eq(item + 1), key, DROPPED)
)


def _hash(key: Value, bits: Value) -> Value:
    return ((key.convert(uint64) * _GOLDEN) >> (64 - bits).convert(uint64)).convert(int64)


def claim(k: Builder, addresses: tuple[int, ...], first: int) -> None:
    """Given keys and a cleared table with room to spare, note each item's slot, and its claim."""
    keys, table, slots = (k.pointer(word, int64) for word in addresses)
    count, bits = k.argument(first), k.argument(first + 1)
    item, size = team_number(k, 1, int64), bits.like(1) << bits
    with k.when(item < count):
        key = read(keys + item)
        with k.loop(0, size) as probe:
            slot = (_hash(key, bits) + probe) & (size - 1)
            holder = atomic("CAS", table + slot, item.like(0), item + 1)
            is_own = holder.eq(0) | read(keys + (holder - 1), 1, holder.ne(0)).eq(key)
            with k.when(is_own & holder.ne(0) & (holder <= item)):
                atomic("Max", table + slot, item + 1)
            write(slots + item, slot, is_own)
            leave(is_own)


def link(k: Builder, addresses: tuple[int, ...], first: int) -> None:
    """Given keys and cleared heads, give each segment of the items a list for each hash."""
    keys, heads, links = (k.pointer(word, int64) for word in addresses)
    count, bits, length = (k.argument(first + n) for n in range(3))
    segment = team_number(k, 1, int64)
    start = segment * length
    stop = minimum(start + length, count)
    with k.loop(0, stop - start) as step:
        item = stop - 1 - step
        head = heads + (segment << bits) + _hash(read(keys + item), bits)
        write(links + item, read(head))
        write(head, item + 1)


class Lists(NamedTuple):
    """Where `link` left its lists, and how an item's number gives its positions."""

    heads: int
    links: int
    segments: Word
    length: Word
    digits: tuple[Digit, ...]


def follow_lists(k: Builder, nest: GridNest, lists: Lists) -> None:
    """Build a nest whose first axis is the hash, and whose lists take the place of inner loops."""
    _ListEmitter(k, nest, lists).build()


class _ListEmitter(ThreadEmitter):
    def __init__(self, k: Builder, nest: GridNest, lists: Lists) -> None:
        super().__init__(k, nest)
        self.lists = lists

    def outer_loop(self, scope: Scope, depth: int) -> Iterator[Scope]:
        if depth > self.sharing.parallel:
            yield scope
            return
        k, lists, axis = self.k, self.lists, self.nest.outer[0]
        heads = k.pointer(lists.heads, int64) + scope.positions[axis]
        with k.loop(0, self.integer(lists.segments)) as segment:
            following = k.variable(read(heads + segment * self.size(axis)))
            with k.loop(0, self.integer(lists.length)):
                item = following.get() - 1
                leave(item < 0)
                following.set(read(k.pointer(lists.links, int64) + item))
                positions = self.positions_of(item.convert(self.index_type), lists.digits)
                yield scope.at(positions, self.terms)

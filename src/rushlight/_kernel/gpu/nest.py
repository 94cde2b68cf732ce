"""A fused loop nest for a GPU, described without its sizes."""

from __future__ import annotations

from typing import NamedTuple

from ..._core.dtypes import DType, int32, int64, uint32, uint64
from ..builder import Builder, Value
from ..nest import Store, Term, Word

DROPPED = int(int64._lowest)  # The offset of a scattered element that is not to be written.


class Divisor(NamedTuple):
    """The words that hold what `divisor_integers` gives."""

    size: Word
    multiplier: Word
    shift: Word


def divisor_integers(size: int) -> tuple[int, int, int]:
    """Return a size, and a multiplier and a shift that divide any number below 2**31 by it."""
    shift = 31 + (size - 1).bit_length()
    return size, -(-(1 << shift) // size), shift


def divide(k: Builder, number: Value, divisor: Divisor | int) -> tuple[Value, Value]:
    """Return a quotient and a remainder. A literal divisor is a power of two."""
    if isinstance(divisor, int):
        return number >> (divisor.bit_length() - 1), number & (divisor - 1)
    size = k.argument(divisor.size.number, number.dtype)
    if number.dtype is int32:
        multiplier = k.argument(divisor.multiplier.number, uint32)
        product = number.convert(uint32).convert(uint64) * multiplier.convert(uint64)
        quotient = (product >> k.argument(divisor.shift.number, uint64)).convert(int32)
    else:
        quotient = number // size
    return quotient, number - quotient * size


class Digit(NamedTuple):
    """A digit of an item's number, which adds a multiple of itself to a position."""

    axis: int
    radix: Divisor | int | None  # The last digit has none.
    scale: int = 1


class Run(NamedTuple):
    """Says that a load is one of `length` that together read consecutive elements."""

    leader: int  # The term that reads the first.
    length: int
    phase: int
    is_aligned: bool


class Sharing(NamedTuple):
    """How a nest's work is shared among threads.

    The first `parallel` outer axes are numbered through as items, and a `team` takes each. A thread
    holds `packs` packs of `lanes` consecutive positions at a time. For a lone thread those are
    items, with lanes along the last parallel axis. A larger team deals out the positions of each
    `spread` axis, and of a `resident` one it holds them all, so that nothing is loaded or computed
    twice. Any other loop runs in order, in every thread.
    """

    parallel: int
    team: int = 1
    packs: int = 1
    lanes: int = 1
    spread: frozenset[int] = frozenset()
    resident: frozenset[int] = frozenset()
    is_atomic: bool = False  # It scatters integers to add, whose order cannot matter.


class GridNest(NamedTuple):
    """One stage of a kernel. `terms`, `stores`, `sizes` and `outer` are as in a `Nest`."""

    terms: tuple[Term, ...]
    stores: tuple[Store, ...]
    sizes: tuple[Word, ...]
    outer: tuple[int, ...]
    sharing: Sharing
    threads: int  # In a block.
    items: Word
    digits: tuple[Digit, ...]  # Fastest first.
    has_tail: bool  # Whether an item's lanes may pass the end of their axis.
    runs: tuple[tuple[int, int, Run], ...]  # A load's term, the axis of its lanes, and its run.
    aligned_stores: frozenset[int]
    index_type: DType

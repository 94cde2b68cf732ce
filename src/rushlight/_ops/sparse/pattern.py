"""Where a sparse tensor's entries are, and all that follows from that alone."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from ..._core.layout import Shape
from ..._lazy.state import current
from ..._prims import Tensor
from ..creation import arange
from ..indexing import searchsorted
from ..shaping import cat, stack

Method = TypeVar("Method", bound=Callable[..., Any])


def kept(method: Method) -> Method:
    """Keep a method's results with its object. A backward pass may need them later."""

    @functools.wraps(method)
    def recall(self: Any, *args: Any) -> Any:
        known, key = vars(self), f"_{method.__name__}{args}"
        if key not in known:
            context = current()
            was_inference = context.is_inference
            try:
                context.is_inference = False
                known[key] = method(self, *args)
            finally:
                context.is_inference = was_inference
        return known[key]

    return recall  # type: ignore[return-value]


def numbered(count: int, like: Tensor) -> Tensor:
    return arange(count, device=like.device)


class Merge(NamedTuple):
    """How entries become sorted and distinct ones."""

    pattern: Pattern
    groups: Tensor  # For each old entry, its new one.
    firsts: Tensor  # For each new entry, its first old one.

    def summed(self, values: Tensor) -> Tensor:
        if self.pattern.count == len(values):
            return values.index_select(0, self.firsts)
        totals = values.new_zeros(self.pattern.count, *values.shape[1:])
        return totals.index_add(0, self.groups, values)


class Pattern:
    """`coordinates` is int64, with a row for each of `sizes` and a column for each entry.

    It is in range, and never changes: a tensor shows only copies of it. So tensors share a pattern,
    and whatever is worked out for it is worked out once. With `is_sorted`, the entries are known to
    be distinct and in row-major order.
    """

    def __init__(self, sizes: Sequence[int], coordinates: Tensor, is_sorted: bool = False) -> None:
        self.sizes: Shape = tuple(sizes)
        self.coordinates, self.count = coordinates, coordinates.size(1)
        self._is_sorted = is_sorted or self.count < 2

    def keys(self, dims: Sequence[int] | None = None) -> Tensor:
        """Return each entry's row-major position among some dimensions, or all."""
        dims = range(len(self.sizes)) if dims is None else dims
        keys = self.coordinates.new_zeros(self.count)
        for dim in dims:
            keys = keys * self.sizes[dim] + self.coordinates[dim]
        return keys

    @kept
    def merge(self) -> Merge | None:
        """Return None if the entries are sorted and distinct already."""
        if self._is_sorted or ((keys := self.keys()).diff() > 0).all():
            return None
        keys, order = keys.sort(stable=True)
        is_first = keys.diff(prepend=keys[:1] - 1) != 0
        firsts = order[is_first]
        groups = order.index_copy(0, order, is_first.cumsum(0) - 1)
        return Merge(self.selected(firsts, True), groups, firsts)

    def selected(self, entries: Tensor, is_sorted: bool = False) -> Pattern:
        return Pattern(self.sizes, self.coordinates.index_select(1, entries), is_sorted)

    def along(self, dims: Sequence[int]) -> Pattern:
        """Return the same entries in only these dimensions, in this order."""
        return self if [*dims] == [*range(len(self.sizes))] else self._along(tuple(dims))

    @kept
    def _along(self, dims: tuple[int, ...]) -> Pattern:
        rows = [self.coordinates[dim] for dim in dims]
        coordinates = stack(rows) if rows else self.coordinates[:0]
        return Pattern([self.sizes[dim] for dim in dims], coordinates)

    def transposed(self) -> Pattern:
        *batch, rows, columns = range(len(self.sizes))
        return self.along((*batch, columns, rows))

    def replaced(self, dim: int, sizes: Sequence[int], *rows: Tensor) -> Pattern:
        """Return the same entries with other dimensions, or none, in place of one."""
        old = self.coordinates
        coordinates = cat([old[:dim], *[row[None] for row in rows], old[dim + 1 :]])
        return Pattern((*self.sizes[:dim], *sizes, *self.sizes[dim + 1 :]), coordinates)

    @kept
    def sorted_by(self, dim: int) -> tuple[Tensor, Tensor]:
        """Return one dimension's coordinates in order, and the entry that has each."""
        keys = self.coordinates[dim].contiguous()
        if self.count < 2 or (keys.diff() >= 0).all():
            return keys, numbered(self.count, keys)
        return tuple(keys.sort(stable=True))  # type: ignore[return-value]

    def matches(self, dim: int, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """Pair each position of `wanted` with every entry that has that coordinate in `dim`."""
        keys, order = self.sorted_by(dim)
        starts = searchsorted(keys, wanted)
        counts = searchsorted(keys, wanted, right=True) - starts
        owners = numbered(len(wanted), wanted).repeat_interleave(counts)
        shifts = starts - counts.cumsum(0) + counts
        return owners, order[shifts[owners] + numbered(len(owners), owners)]

    def find(self, other: Pattern) -> tuple[Tensor, Tensor]:
        """Return where each of another's entries is among these sorted ones, and whether it is."""
        keys, wanted = self.keys(), other.keys()
        places = searchsorted(keys, wanted)
        return places, cat([keys, keys.new_full((1,), -1)])[places] == wanted

    @kept
    def starts(self, dims: tuple[int, ...]) -> Tensor:
        """Count the entries before each position among some dimensions, and then all of them."""
        keys, sizes = self.keys(dims), [self.sizes[dim] for dim in dims]
        counts = keys.new_zeros(math.prod(sizes) + 1)
        return counts.index_add(0, keys + 1, keys.new_ones(self.count)).cumsum(0)

    @kept
    def walk(self, dim: int) -> Tensor:
        """Return a matrix's entries by rows (0) or by columns (1), as the products take them."""
        order = self.sorted_by(dim)[1]
        return cat([self.starts((dim,)), self.coordinates[1 - dim][order], order])

    def as_matrix(self) -> Pattern:
        """Return a batch of matrices as the blocks on the diagonal of one."""
        return self if len(self.sizes) == 2 else self._block_diagonal()

    @kept
    def _block_diagonal(self) -> Pattern:
        *batch, rows, columns = range(len(self.sizes))
        count = math.prod(self.sizes[:-2])
        coordinates = stack([self.keys((*batch, rows)), self.keys((*batch, columns))])
        return Pattern([count * size for size in self.sizes[-2:]], coordinates)

    def index(self) -> tuple[Tensor, ...]:
        """Return what subscripts a dense tensor, once it has a new first dimension of size 1."""
        return (self.coordinates.new_zeros(self.count), *self.coordinates.unbind())

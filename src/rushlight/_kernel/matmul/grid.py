"""Passes a problem's axes to a kernel, and turns each of its tasks into a block of the product."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..._core.dtypes import DType
from ..builder import Builder, Pointer, Value, minimum, where
from ..casts import cast
from ..quantized.loads import Source
from .problem import Problem, accumulator

_WORDS_PER_AXIS = 5


class Address(NamedTuple):
    """Which argument points at an operand, and the type of its elements."""

    word: int
    dtype: DType
    source: Source | None = None  # If the elements are quantized.

    def pointer(self, k: Builder) -> Pointer:
        if self.source is None:
            return k.pointer(self.word, self.dtype)
        return self.source.pointer(k)  # type: ignore[return-value]  # It is only ever read.


class Grid(NamedTuple):
    """What is fixed when a stage is compiled. The tuples have an entry for each axis."""

    addresses: tuple[Address, Address, Address]
    first_word: int
    tiles: tuple[int, ...]
    unit_strides: tuple[tuple[bool, bool, bool], ...]

    @property
    def next_word(self) -> int:
        return self.first_word + _WORDS_PER_AXIS * len(self.tiles)


def grid_of(
    problem: Problem, addresses: tuple[Address, Address, Address], first_word: int
) -> tuple[Grid, list[int]]:
    """Return a grid, and the arguments that it expects from `first_word` on."""
    axes, rank = problem.axes, len(problem.batch)
    units = [(False, False, False)] * rank
    units += [(axis.a == 1, axis.b == 1, axis.out == 1) for axis in axes[rank:]]
    grid = Grid(addresses, first_word, tuple(axis.tile for axis in axes), tuple(units))
    return grid, [n for axis in axes for n in (axis.size, axis.blocks, axis.a, axis.b, axis.out)]


class Span(NamedTuple):
    """A task's part of an axis, which holds at least one tile."""

    size: Value
    a: Value
    b: Value
    out: Value
    tile: int

    def tile_start(self, position: Value) -> Value:
        """Move a tile back if it would pass the end."""
        return position if self.tile == 1 else minimum(position, self.size - self.tile)


class Product(NamedTuple):
    """One block of one matrix product, with pointers to its first elements."""

    a: Pointer
    b: Pointer
    out: Pointer
    start: Value  # How far `out` is into the whole result.
    depth: Span
    columns: Span
    rows: Span


@contextmanager
def products(k: Builder, grid: Grid) -> Iterator[Product]:
    """Loop over this thread's blocks. Along the depth, `out` moves one stride for each block."""
    a, b, out = (address.pointer(k) for address in grid.addresses)
    rank = len(grid.tiles) - 3
    spans: list[Span] = []
    corner = k.const(0)
    with k.tasks() as task:
        for axis in reversed(range(len(grid.tiles))):
            word, tile = grid.first_word + _WORDS_PER_AXIS * axis, grid.tiles[axis]
            size, blocks = k.argument(word), k.argument(word + 1)
            a_stride, b_stride, out_stride = (
                k.const(1) if is_unit else k.argument(word + 2 + operand)
                for operand, is_unit in enumerate(grid.unit_strides[axis])
            )
            task, block = task // blocks, task % blocks
            tiles = size // tile
            start = block * tiles // blocks * tile
            stop = where(block.eq(blocks - 1), size, (block + 1) * tiles // blocks * tile)
            a, b = a + start * a_stride, b + start * b_stride
            corner += (block if axis == rank else start) * out_stride
            spans.insert(0, Span(stop - start, a_stride, b_stride, out_stride, tile))
        batch = spans[rank - 1]  # The blocks of the other batch axes are single elements.
        with k.loop(0, batch.size) as matrix:
            first = corner + matrix * batch.out
            factors = a + matrix * batch.a, b + matrix * batch.b
            yield Product(*factors, out + first, first, *spans[rank:])


def load_wide(source: Pointer, lanes: int = 1, stride: Value | int = 1) -> Value:
    """Load elements as the type that they are summed in."""
    return cast(source.load(lanes, stride=stride), accumulator(source.dtype))


def is_unit(stride: Value) -> bool:
    return stride.op == "const" and stride.attr == 1

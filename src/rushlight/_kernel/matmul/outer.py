"""The general kernel: a tile of the result, held in registers, gathers outer products.

A task takes its depth a slab at a time. The slab of `b` stays in the second-level cache while each
strip of rows of `a`, in the first-level cache, passes along it. Between slabs the sums wait in
scratch memory, so they keep their wide type and `out` is only ever written.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from ..builder import Builder, Pointer, Value, Variable, fma, minimum, where
from ..casts import cast
from . import by_lane
from .grid import Grid, load_wide, products
from .pack import CACHE_LINE, Panels, pack, packed_pitch
from .problem import Problem, accumulator, ceil_div

_UNROLLED_STEPS = 4
_STRIPS_PER_GROUP = 16  # Packed together, so that a transposed `a` is read in whole cache lines.


class Packing(NamedTuple):
    """Which operands are copied to scratch memory before they are used."""

    a: bool
    b: bool


class Rows(Protocol):
    """What a tile needs of `a`'s `Panels`."""

    @property
    def width(self) -> int: ...

    def at(self, line: Value, step: Value) -> list[Pointer]: ...


def arguments(problem: Problem, packing: Packing, slab: int) -> tuple[list[int], int]:
    """Return the kernel's own arguments, and how many bytes of scratch memory it needs."""
    rows, columns = problem.rows.longest_block, problem.columns.longest_block
    b_size = packing.b * columns * packed_pitch(slab)
    a_size = packing.a * min(rows, _STRIPS_PER_GROUP * problem.rows.tile) * packed_pitch(slab)
    sums_size = rows * columns if problem.depth.size > slab else 0
    itemsize = accumulator(problem.dtype).itemsize
    line = CACHE_LINE // itemsize
    a_start = ceil_div(b_size, line) * line
    sums_start = a_start + ceil_div(a_size, line) * line
    return [slab, a_start, sums_start], (sums_start + sums_size) * itemsize


def outer_products(k: Builder, grid: Grid, packing: Packing) -> None:
    slab, a_start, sums_start = (k.argument(grid.next_word + n) for n in range(3))
    scratch = k.scratch(accumulator(grid.addresses[0].dtype))
    with products(k, grid) as product, k.loop(0, product.depth.size, slab) as start:
        depth, columns, rows = product.depth, product.columns, product.rows
        steps = minimum(depth.size - start, slab)
        b = Panels(product.b + start * depth.b, columns.size, columns.tile, columns.b, depth.b)
        if packing.b:
            b = pack(k, b, steps, scratch)
        waiting = k.variable(sums_start)
        group_size = k.const(_STRIPS_PER_GROUP * rows.tile) if packing.a else rows.size
        with k.loop(0, rows.size, group_size) as group:
            top = rows.tile_start(group)
            lines = minimum(rows.size - top, group_size)
            a = Panels(
                product.a + top * rows.a + start * depth.a, lines, rows.tile, rows.a, depth.a
            )
            if packing.a:
                a = pack(k, a, steps, scratch + a_start)
            with k.loop(0, lines, rows.tile) as row:
                out = product.out + rows.tile_start(top + row) * rows.out
                for panels, column, skipped in _tiles(k, b):
                    if packing.b and not packing.a and panels is b:
                        _prefetch_next_strip(a, row, column // columns.tile)
                    sums = multiply_tile(k, a, row, panels, column, steps)
                    carry_over(k, sums, scratch + waiting.get(), start, start + steps, depth.size)
                    with k.when((start + steps).eq(depth.size)):
                        corner = out + (columns.tile_start(column) + skipped) * columns.out
                        for line, total in enumerate(sums):
                            target = corner + rows.out * line
                            target.store(cast(total.get(), out.dtype), stride=columns.out)
                    waiting.set(waiting.get() + rows.tile * panels.width)


def _tiles(k: Builder, b: Panels) -> Iterator[tuple[Panels, Value, Value | int]]:
    """Yield panels, a column, and how many of that panel's columns they skip, inside loops.

    The last panel overlaps the one before. If at most half is new, that goes a vector at a time.
    """
    lanes, whole = k.target.lanes(accumulator(b.first.dtype)), b.lines & -b.width
    has_tail = b.width == 4 * lanes and not k.target.multiplies_by_lane and b.pitch is not None
    stop = where(b.lines - whole <= 2 * lanes, whole, b.lines) if has_tail else b.lines
    with k.loop(0, stop, b.width) as column:
        yield b, column, 0
    if has_tail:
        with k.loop((b.width - (b.lines - stop)) & -lanes, b.width, lanes) as skipped:
            yield b._replace(first=b.first + skipped, width=lanes), whole, skipped


def _prefetch_next_strip(a: Panels, row: Value, tile: Value) -> None:
    """Ask for two cache lines from each row of the next strip, at each tile of this one."""
    for line in range(a.width):
        ahead = a.panel(row + a.width) + a.line_stride * line
        for n in range(2):
            (ahead + (tile * 2 + n) * (CACHE_LINE // ahead.dtype.itemsize)).prefetch()


def multiply_tile(
    k: Builder, a: Rows, row: Value, b: Panels, column: Value, steps: Value
) -> list[Variable]:
    if isinstance(a, Panels) and by_lane.suits(k, a, b):
        return by_lane.multiply_tile(k, a, row, b, column, steps)
    zero = k.const(0, accumulator(b.first.dtype), b.width)
    sums = [k.variable(zero) for _ in range(a.width)]
    # Only a tile that fills the registers gains enough from unrolling to repay compiling it.
    is_full = a.width * b.width > k.target.registers // 2 * k.target.lanes(zero.dtype)
    for first, count, _ in k.vector_loop(0, steps, _UNROLLED_STEPS if is_full else 1, tail_lanes=1):
        for step in (first + n for n in range(count)):
            right = load_wide(b.panel(column) + step * b.depth_stride, b.width, b.line_stride)
            for left, total in zip(a.at(row, step), sums, strict=True):
                total.set(fma(load_wide(left), right, total.get()))
    return sums


def carry_over(
    k: Builder, sums: list[Variable], waiting: Pointer, start: Value, stop: Value, depth: Value
) -> None:
    """Add a slab's sums to those of the slabs before it, and keep them if more are to come."""
    with k.when(start > 0):
        for line, total in enumerate(sums):
            total.set(total.get() + (waiting + line * total.lanes).load(total.lanes))
    with k.when(stop < depth):
        for line, total in enumerate(sums):
            (waiting + line * total.lanes).store(total.get())

"""A depth that is cut into blocks gives a partial result for each, and a last stage adds them."""

from __future__ import annotations

from ..._core.dtypes import DType
from ..builder import Builder, minimum
from ..casts import cast
from .grid import Grid, products
from .problem import Axis, Problem, floor_power_of_two

_TERMS_PER_RUN = 64  # Summed apart from the total, for accuracy.
_WIDEST_TILE = 16
_ELEMENTS_PER_TASK = 1 << 15


def split(problem: Problem, wide: DType) -> tuple[Problem, Problem, int]:
    """Return the product into a temporary, the sum from that (as `a`), and its size in bytes."""
    writing: list[Axis] = []
    reading: list[Axis] = []
    stride = 1
    for axis in reversed((*problem.batch, problem.rows, problem.columns)):
        writing.insert(0, axis._replace(out=stride))
        reading.insert(0, Axis(axis.size, stride, 0, axis.out, blocks=axis.size))
        stride *= axis.size
    count = problem.depth.blocks
    *batch, rows, columns = writing
    product = Problem(
        problem.dtype, tuple(batch), rows, columns, problem.depth._replace(out=stride)
    )
    *batch, rows, columns = reading
    length = max(_ELEMENTS_PER_TASK // count, 1)
    columns = columns._replace(tile=floor_power_of_two(min(columns.size, _WIDEST_TILE))).cut(length)
    rows = rows.cut(max(length // columns.size, 1))
    total = Problem(wide, tuple(batch), rows, columns, Axis(count, stride, 0, 0))
    return product, total, count * stride * wide.itemsize


def add_partials(k: Builder, grid: Grid) -> None:
    with products(k, grid) as block:
        depth, columns, rows = block.depth, block.columns, block.rows
        zero = k.const(0, block.a.dtype, columns.tile)
        with k.loop(0, rows.size) as row, k.loop(0, columns.size, columns.tile) as position:
            column = columns.tile_start(position)
            first = block.a + row * rows.a + column * columns.a
            total = k.variable(zero)
            with k.loop(0, depth.size, _TERMS_PER_RUN) as start:
                run = k.variable(zero)
                with k.loop(start, minimum(start + _TERMS_PER_RUN, depth.size)) as term:
                    run.set(run.get() + (first + term * depth.a).load(columns.tile))
                total.set(total.get() + run.get())
            out = block.out + row * rows.out + column * columns.out
            out.store(cast(total.get(), out.dtype), stride=columns.out)

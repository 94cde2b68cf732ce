"""A product whose left operand has rows and a depth of several dimensions, as windows of images do.

Each of that operand's elements is read alone, where two tables of offsets say, so it is never
copied and its strides do not matter. The lanes run along the columns, which are packed.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from ..._core.dtypes import DType, int64
from ..builder import Builder, Pointer, Value, maximum, minimum
from ..ir import Target
from ..routine import Recipe, Routine, Work
from .outer import carry_over, multiply_tile
from .pack import Panels, pack
from .problem import Axis, ceil_div, floor_power_of_two

_PANEL_BYTES = 32 << 10
_DEEPEST_PANEL = 256
_TALLEST_TILE = 6
_TALLEST_BLOCK = 384
_PANELS_PER_BLOCK = 4
_ENOUGH_TASKS = 32
_FEWEST_SLABS, _MOST_SLABS = 8, 128  # In a block of the depth, which writes sums of its own.
_ROWS_IN_A, _ROWS_IN_OUT, _DEPTH_IN_A, _FIRST_INTEGER = range(3, 7)


class Contraction(NamedTuple):
    """`out[group, *rows, column]` is the sum over `depth` of `a * b`.

    `b` steps evenly through all of the depth's dimensions but the first.
    """

    dtype: DType
    groups: Axis
    rows: Sequence[Axis]
    columns: Axis
    depth: Sequence[Axis]


class Form(NamedTuple):
    """What is fixed when the kernel is compiled."""

    dtype: DType
    height: int
    width: int
    # The strides of `b`'s depth and columns, and of `out`'s columns.
    are_unit: tuple[bool, bool, bool]


class _Rows(NamedTuple):
    """Stands for the `Panels` of one tile's rows."""

    starts: list[Pointer]
    offsets: Pointer

    @property
    def width(self) -> int:
        return len(self.starts)

    def at(self, line: Value, step: Value) -> list[Pointer]:
        offset = (self.offsets + step).load()
        return [start + offset for start in self.starts]


def tile_width(target: Target, dtype: DType, columns: int) -> int:
    return floor_power_of_two(min(columns, target.registers // 8 * target.lanes(dtype)))


def plan_contraction(target: Target, problem: Contraction) -> tuple[Routine, int]:
    """Return a routine of `a`, `b` and `out`, and into how many blocks it cuts the depth.

    `out` is dense, and has room for the sums of each block, one after another.
    """
    dtype, groups, _, columns, _ = problem
    rows, depth = (math.prod([a.size for a in axes]) for axes in (problem.rows, problem.depth))
    height = min(rows, _TALLEST_TILE)
    width = tile_width(target, dtype, columns.size)
    slab = _even(depth, min(_PANEL_BYTES // (width * dtype.itemsize), _DEEPEST_PANEL), 1)
    tall, wide = (
        _even(rows, _TALLEST_BLOCK, height),
        _even(columns.size, _PANELS_PER_BLOCK * width, width),
    )
    tasks = groups.size * ceil_div(rows, tall) * ceil_div(columns.size, wide)
    if tasks < _ENOUGH_TASKS:
        tasks, wide = groups.size * ceil_div(rows, tall) * ceil_div(columns.size, width), width
    blocks = max(min(_ENOUGH_TASKS // tasks, depth // (_FEWEST_SLABS * slab)), 1)
    deep = _even(depth, min(ceil_div(depth, blocks), _MOST_SLABS * slab), slab)
    blocks = ceil_div(depth, deep)
    first, inner = problem.depth[0], [axis for axis in problem.depth[1:] if axis.size > 1]
    strides = inner[-1].b if inner else 1, columns.b, columns.out
    integers = [rows, tall, columns.size, wide, depth, deep, slab, depth // first.size, first.b]
    integers += [*strides, groups.a, groups.b, groups.out, groups.size * rows * columns.size]
    recipes: list[Recipe] = []
    for word, axes, operand in (
        (_ROWS_IN_A, problem.rows, "a"),
        (_ROWS_IN_OUT, problem.rows, "out"),
        (_DEPTH_IN_A, problem.depth, "a"),
    ):
        recipes.append((list_offsets, (word, _FIRST_INTEGER + len(integers), len(axes))))
        integers += [n for axis in axes for n in (axis.size, getattr(axis, operand))]
    form = Form(dtype, height, width, (strides[0] == 1, strides[1] == 1, strides[2] == 1))
    scratch_bytes = (slab * width + tall * wide) * dtype.itemsize
    work = Work(tasks * blocks, scratch_bytes, groups.size * rows * columns.size * depth // 4)
    tables = tuple([count * int64.itemsize for count in (rows, rows, depth)])
    stages: tuple[Recipe, ...] = (*recipes, (contract, (form,)))
    return Routine(stages, (*[Work(1)] * len(recipes), work), tuple(integers), tables), blocks


def _even(size: int, most: int, unit: int) -> int:
    """Return a length of whole units that cuts a size into even blocks of about `most` or less."""
    return ceil_div(ceil_div(size, ceil_div(size, most)), unit) * unit


def list_offsets(k: Builder, table: int, first_word: int, rank: int) -> None:
    """Fill a table with the offset of each index, given each dimension's size and stride."""
    with k.tasks(), ExitStack() as loops:
        number = offset = k.const(0)
        for word in range(first_word, first_word + 2 * rank, 2):
            position = loops.enter_context(k.loop(0, size := k.argument(word)))
            number, offset = number * size + position, offset + position * k.argument(word + 1)
        (k.pointer(table, int64) + number).store(offset)


def contract(k: Builder, form: Form) -> None:
    words = [k.argument(_FIRST_INTEGER + n) for n in range(16)]
    rows, tall, columns, wide, depth, deep, slab, run, b_run = words[:9]
    b_step, b_column, out_column = (
        k.const(1) if is_unit else word
        for is_unit, word in zip(form.are_unit, words[9:12], strict=True)
    )
    height, width, panel = form.height, form.width, k.scratch(form.dtype)
    packed = Panels(panel, k.const(width), width, k.const(1), k.const(width))

    def of_tile(first: Pointer, table: int, row: Value) -> list[Pointer]:
        offsets = k.pointer(table, int64) + minimum(row, rows - height)
        return [first + (offsets + line).load() for line in range(height)]

    def fill_panel(b: Pointer, start: Value, stop: Value) -> None:
        with k.loop(start // run, (stop + run - 1) // run) as number:
            low, high = maximum(start, number * run), minimum(stop, number * run + run)
            first = b + number * b_run + (low - number * run) * b_step
            source = Panels(first, k.const(width), width, b_column, b_step)
            pack(k, source, high - low, panel + (low - start) * width)

    with k.tasks() as task:
        spans = []
        for size, length in (columns, wide), (rows, tall), (depth, deep):
            count = (size + length - 1) // length
            task, start = task // count, task % count * length
            spans.append((start, minimum(start + length, size)))
        across, down, (first, last) = spans
        a, b, out = (k.pointer(n, form.dtype) + task * words[12 + n] for n in range(3))
        out += first // deep * words[15]
        with k.loop(first, last, slab) as start, k.loop(*across, width) as position:
            stop, column = minimum(start + slab, last), minimum(position, columns - width)
            fill_panel(b + column * b_column, start, stop)
            with k.loop(*down, height) as row:
                left = _Rows(of_tile(a, _ROWS_IN_A, row), k.pointer(_DEPTH_IN_A, int64) + start)
                sums = multiply_tile(k, left, row, packed, k.const(0), stop - start)
                waiting = (slab + row - down[0]) * width + (position - across[0]) * tall
                carry_over(k, sums, panel + waiting, start - first, stop, last)
                with k.when(stop.eq(last)):
                    targets = of_tile(out + column * out_column, _ROWS_IN_OUT, row)
                    for target, total in zip(targets, sums, strict=True):
                        target.store(total.get(), stride=out_column)

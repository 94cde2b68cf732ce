"""The kernels for tiny products. They take any sizes and strides, so a new shape needs no new one.

Each term is rounded before it is added, and the order is the same on every processor, so that NumPy
can give the same bits. The arguments are `a`, `b`, the result, and each axis's size and strides.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ..._core.dtypes import DType
from ..builder import Builder, Pointer, Value, first_lanes, minimum, where
from ..casts import cast
from ..quantized.loads import joined
from ..reductions import SUM
from .grid import Product, Span, load_wide
from .problem import Problem, accumulator

DEPTH_LANES = 8
_TILE = 4
_FEWEST_ALONG = 16  # Terms. So many repay adding up the lanes.
_MOST_IN_TURN = 512  # Terms. More would lose accuracy.

Types = tuple[DType, DType]  # Of the operands, and of the result.


def plan_tiny(problem: Problem, result: DType) -> tuple[tuple[Any, ...], tuple[int, ...]]:
    """Return a kernel's builder followed by its constants, and the kernel's integers."""
    depth, columns = problem.depth, problem.columns
    fills_lanes = columns.b == 1 and columns.size >= _TILE and depth.size <= _MOST_IN_TURN
    axes = *problem.batch, depth, columns, problem.rows
    integers = tuple([n for axis in axes for n in (axis.size, axis.a, axis.b, axis.out)])
    common = (problem.dtype, result), len(problem.batch)
    if fills_lanes or depth.size < _FEWEST_ALONG:
        return (across_columns, *common, columns.b == 1), integers
    return (along_depth, *common, (depth.a == 1, depth.b == 1)), integers


@contextmanager
def _each_matrix(k: Builder, types: Types, rank: int) -> Iterator[Product]:
    def span(axis: int) -> Span:
        size, a, b, out = (k.argument(3 + 4 * axis + n) for n in range(4))
        return Span(size, a, b, out, 1)

    a, b, out = k.pointer(0, types[0]), k.pointer(1, types[0]), k.pointer(2, types[1])
    with ExitStack() as loops:
        for axis in map(span, range(rank)):
            number = loops.enter_context(k.loop(0, axis.size))
            a, b, out = a + number * axis.a, b + number * axis.b, out + number * axis.out
        yield Product(a, b, out, k.const(0), *map(span, range(rank, rank + 3)))


def _tile(first: Value, size: Value, length: int = _TILE) -> list[Value]:
    """Return neighbouring positions. At an edge, the last repeats."""
    return [minimum(first + n, size - 1) for n in range(length)]


def _load(
    line: Pointer, step: Value | int, size: Value, at: Value, lanes: int, count: Value | None
) -> Value:
    """Load in the type of the sums, avoiding `Pointer.load`'s slow loop for a strided part."""
    if count is None or isinstance(step, int):
        return cast((line + at * step).load(lanes, count, step), accumulator(line.dtype))
    singles = [load_wide(line + each * step).splat(2) for each in _tile(at, size, lanes)]
    pairs = [x.shuffle((0, 2), y) for x, y in zip(singles[::2], singles[1::2], strict=True)]
    return where(first_lanes(count, lanes), joined(pairs), 0)


def across_columns(k: Builder, types: Types, rank: int, is_unit: bool) -> None:
    """Each lane is a column, and takes its terms in order."""
    wide = accumulator(types[0])
    lanes = k.target.lanes(wide)
    with _each_matrix(k, types, rank) as (a, b, out, _, depth, columns, rows):
        apart = 1 if is_unit else columns.b
        for left, _, count in k.vector_loop(0, columns.size, lanes):
            with k.loop(0, rows.size, _TILE) as top:
                lines = _tile(top, rows.size)
                sums = [k.variable(k.const(0, wide, lanes)) for _ in lines]
                with k.loop(0, depth.size) as step:
                    right = _load(b + step * depth.b, apart, columns.size, left, lanes, count)
                    for line, total in zip(lines, sums, strict=True):
                        factor = load_wide(a + line * rows.a + step * depth.a)
                        total.set(total.get() + factor * right)
                for line, total in zip(lines, sums, strict=True):
                    (out + line * rows.out + left).store(cast(total.get(), types[1]), count)


def along_depth(k: Builder, types: Types, rank: int, are_unit: tuple[bool, bool]) -> None:
    """Each lane takes every eighth term, and then the lanes are merged by halves."""
    wide = accumulator(types[0])
    with _each_matrix(k, types, rank) as (a, b, out, _, depth, columns, rows):
        a_step, b_step = 1 if are_unit[0] else depth.a, 1 if are_unit[1] else depth.b

        def load(line: Pointer, step: Value | int, at: Value, count: Value | None) -> Value:
            return _load(line, step, depth.size, at, DEPTH_LANES, count)

        with k.loop(0, columns.size, _TILE) as left, k.loop(0, rows.size) as row:
            lines = _tile(left, columns.size)
            sums = [k.variable(k.const(0, wide, DEPTH_LANES)) for _ in lines]
            for at, _, count in k.vector_loop(0, depth.size, DEPTH_LANES):
                factor = load(a + row * rows.a, a_step, at, count)
                for line, total in zip(lines, sums, strict=True):
                    total.set(total.get() + factor * load(b + line * columns.b, b_step, at, count))
            for line, total in zip(lines, sums, strict=True):
                (out + row * rows.out + line).store(cast(SUM.fold((total.get(),), 1)[0], types[1]))

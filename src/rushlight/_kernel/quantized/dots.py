"""The kernel for `x @ weights.T` whose quantized weights run along the depth, in whole blocks.

A task takes a few rows of weights, which stay in the cache while every row of `x` passes. `x` is
float32, or is first quantized to int8 so that the products are of integers.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, cast

from ..._core.dtypes import DType, float16, float32, int8, int16, int32, int64, uint8, uint16
from .. import casts
from ..builder import Builder, Pointer, Value, Variable, apply, fma, maximum, minimum, where
from ..matmul.problem import ceil_div
from ..reductions import MAX, SUM
from ..routine import Recipe, Routine, Work
from .loads import DecodingPointer, Source, joined, source_at
from .schemes import BlockScheme, Codes, Scheme

GROUP = 32  # Elements of `x` that share a scale, and the step along the depth.
_GROUP_LANES = GROUP // 4
_TASK_BYTES = 24 << 10
_SMALLEST_SHARED = 1 << 17  # In multiplications.
_GROUPS_PER_TASK = 1 << 10
_BYTES_AHEAD = 4 << 10
_CACHE_LINE = 64
_MERGED_SCHEMES = ("q8_0", "q4_0", "q5_0")  # Their blocks have one float16 scale, and no bias.

# Gives the codes at a position in the current block, as this many lanes of int8 or int32.
Reader = Callable[[int, int, DType], Codes]


class Words(NamedTuple):
    """The argument block: `x`, the weights' parts, the result, `x` quantized, then integers."""

    weights: Source
    activations: int | None  # The first of three temporaries: codes, sums of four, and scales.
    first: int  # Of: rows of x, its row stride, outputs, the weights' row stride, depth, per task.

    def result(self, k: Builder) -> Pointer:
        return k.pointer(1 + self.weights.scheme.parts, float32)

    def integers(self, k: Builder) -> list[Value]:
        return [k.argument(self.first + n) for n in range(6)]


def plan_dots(
    scheme: Scheme,
    rows: int,
    x_stride: int,
    outputs: int,
    stride: int,
    depth: int,
    *,
    is_int8: bool,
) -> Routine:
    """The caller puts the integers of the weights' `Source` in front of the routine's own."""
    groups = rows * ceil_div(depth, GROUP)
    temporaries = (groups * GROUP, groups * GROUP, groups * float32.itemsize) if is_int8 else ()
    weights = source_at(scheme, 1, 2 + scheme.parts + len(temporaries))
    words = Words(weights, 2 + scheme.parts if is_int8 else None, weights.integers[-1] + 1)
    height = min(rows, 4)
    width = 4 if height == 1 else 2
    per_task = ceil_div(max(_TASK_BYTES // depth, 1), width) * width
    if rows * outputs * depth < _SMALLEST_SHARED:
        per_task = outputs
    is_merged = is_int8 and height == 1 and scheme.name in _MERGED_SCHEMES
    recipes: list[Recipe] = [(dot_rows, (words, height, width, is_merged))]
    work = [Work(ceil_div(outputs, per_task))]
    if is_int8:
        recipes.insert(0, (quantize_activations, (words, "merged" if is_merged else "fours")))
        work.insert(0, Work(ceil_div(groups, _GROUPS_PER_TASK)))
    integers = rows, x_stride, outputs, stride, depth, per_task
    return Routine(tuple(recipes), tuple(work), integers, temporaries)


def byte_dot(a: Value, b: Value) -> Value:
    """Return int32 sums of four neighbouring products. `b` is int8, and never -128.

    `a` is int8, or uint8 below 128. Those limits keep x86's sums of pairs from saturating.
    """
    k = a.builder
    if k.target.has_byte_dot:
        return k.emit(Value, "dot", int32, a.lanes // 4, (a, b))
    products = (a.convert(int16) * b.convert(int16)).convert(int32)
    return reduce(Value.__add__, [products.shuffle(range(n, a.lanes, 4)) for n in range(4)])


def activations_of(k: Builder, words: Words) -> tuple[Pointer, Pointer, Pointer]:
    assert words.activations is not None
    first = words.activations
    return k.pointer(first, int8), k.pointer(first + 1, int32), k.pointer(first + 2, float32)


def whole_steps(x: Value, scale: Value) -> Value:
    """Return `x / scale` rounded to an int8 code. NaN gives 0; the scale then carries it."""
    steps = x / scale
    return apply("rint", where(steps.eq(steps), minimum(maximum(steps, -127.0), 127.0), 0.0))


def quantize_activations(k: Builder, words: Words, sums_of: str) -> None:
    """A group's sums are those of its `fours`, those `merged`, or one of the `whole` group."""
    rows, x_stride, _, _, depth, _ = words.integers(k)
    codes, sums, scales = activations_of(k, words)
    per_row = (depth + (GROUP - 1)) // GROUP
    with k.tasks() as task:
        first = task * _GROUPS_PER_TASK
        with k.loop(first, minimum(first + _GROUPS_PER_TASK, rows * per_row)) as group:
            row = group // per_row
            start = (group - row * per_row) * GROUP
            place = k.pointer(0, float32) + row * x_stride + start
            x = place.load(GROUP, minimum(depth - start, GROUP))
            scale = MAX.fold((abs(x),), 1)[0] / 127.0
            rounded = whole_steps(x, scale).convert(int32).convert(int8)
            (codes + group * GROUP).store(rounded)
            fours = byte_dot(k.const(1, uint8, GROUP), rounded)
            if sums_of != "fours":
                fours = _merged([fours] * 4) if sums_of == "merged" else SUM.fold((fours,), 1)[0]
            (sums + group * _GROUP_LANES).store(fours)
            (scales + group).store(scale)


class Row:
    """One row of weights, read a block at a time."""

    def __init__(self, start: DecodingPointer) -> None:
        self.start, self.scheme = start, start.source.scheme
        if isinstance(self.scheme, BlockScheme):
            self.bytes, self.block_bytes = start.block(self.scheme), self.scheme.block_bytes
        else:
            self.bytes, self.block_bytes = start.code(self.scheme), GROUP
            self.channel = start.channel(self.scheme)

    def reader(self, block: Value, count: Value | None) -> Reader:
        scheme, place = self.scheme, self.bytes + block * self.block_bytes
        if isinstance(scheme, BlockScheme):
            return lambda position, lanes, dtype: scheme.read(place, position, lanes, dtype)
        scale, zero = self.channel

        def read(position: int, lanes: int, dtype: DType) -> Codes:
            codes = (place + position).load(lanes, _left(count, position, lanes))
            if dtype is int8 and codes.dtype is uint8:
                return Codes((codes ^ 128).convert(int8), scale, zero - 128)
            return Codes(codes.convert(dtype), scale, zero)

        return read


def _left(count: Value | None, position: int, lanes: int) -> Value | None:
    return None if count is None else minimum(maximum(count - position, 0), lanes)


def dot_rows(k: Builder, words: Words, height: int, width: int, is_merged: bool) -> None:
    """Compute tiles of `height` rows of `x` by `width` of weights. At an edge, the last repeats.

    If it `is_merged`, four rows of weights share one vector of sums, and so the work of scaling.
    """
    rows, x_stride, outputs, stride, depth, per_task = words.integers(k)
    scheme, weights = words.weights.scheme, words.weights.pointer(k)
    size = scheme.block if isinstance(scheme, BlockScheme) else GROUP
    lanes = _GROUP_LANES if words.activations else min(k.target.lanes(float32), 16)
    with k.tasks() as task, k.loop(0, rows, height) as top:
        first = task * per_task
        with k.loop(first, minimum(first + per_task, outputs), width) as left:
            xs = [minimum(top + n, rows - 1) for n in range(height)]
            columns = [minimum(left + n, outputs - 1) for n in range(width)]
            lines = [Row(weights + column * stride) for column in columns]
            totals = [[k.variable(k.const(0, float32, lanes)) for _ in xs] for _ in lines]

            def add_block(block: Value, count: Value | None) -> None:
                if is_merged:
                    _add_merged(words, lines, block, totals[0][0])
                    return
                readers = [line.reader(block, count) for line in lines]
                for position in range(0, size, GROUP):
                    if words.activations:
                        per_row = (depth + (GROUP - 1)) >> 5
                        groups = [x * per_row + block * (size // GROUP) for x in xs]
                        _add_integers(words, readers, groups, position, totals)
                    else:
                        starts = [k.pointer(0, float32) + x * x_stride + block * size for x in xs]
                        _add_floats(scheme, readers, starts, position, count, totals)

            blocks = depth >> (size.bit_length() - 1)
            with k.loop(0, blocks) as block:
                if height == 1:
                    _prefetch(lines[0], block, blocks, width)
                add_block(block, None)
            if not isinstance(scheme, BlockScheme):
                with k.when(blocks * size < depth):
                    add_block(blocks, depth - blocks * size)
            if is_merged:
                shared = SUM.fold((totals[0][0].get(),), width)[0]
                sums = [[shared.shuffle([number])] for number in range(width)]
            else:
                sums = [[SUM.fold((total.get(),), 1)[0] for total in line] for line in totals]
            for column, line_sums in zip(columns, sums, strict=True):
                for x, total in zip(xs, line_sums, strict=True):
                    (words.result(k) + x * outputs + column).store(total)


def _prefetch(row: Row, block: Value, blocks: Value, width: int) -> None:
    """Run through the next tile's rows in memory order, which its own reads do not follow."""
    step = row.block_bytes * width
    ahead = row.bytes + maximum(blocks * step, _BYTES_AHEAD)
    for offset in range(0, step, _CACHE_LINE):
        (ahead + block * step + offset).prefetch()


def _spread(scale: Value, lanes: int) -> Value:
    """Return a scale in every lane. A float16 is spread as it loads, which saves an instruction."""
    if scale.op == "convert" and scale.args[0].dtype is float16:
        return cast(Value, scale.args[0]).splat(lanes).convert(float32)
    return scale.splat(lanes)


def run_of(scheme: Scheme) -> int:
    return scheme.run if isinstance(scheme, BlockScheme) else GROUP


def _add_floats(
    scheme: Scheme,
    readers: list[Reader],
    starts: list[Pointer],
    position: int,
    count: Value | None,
    totals: list[list[Variable]],
) -> None:
    lanes = totals[0][0].lanes
    places = range(position, position + GROUP, lanes)
    xs = [[(start + at).load(lanes, _left(count, at, lanes)) for at in places] for start in starts]
    for read, sums in zip(readers, totals, strict=True):
        pieces = [read(at, lanes, int32) for at in places]
        if len(xs) == 1 and pieces[0].bias is None and scheme.has_one_scale_in_32:
            # With one use for each weight, it is cheaper to scale the sum.
            partial = pieces[0].centred() * xs[0][0]
            for piece, x in zip(pieces[1:], xs[0][1:], strict=True):
                partial = fma(piece.centred(), x, partial)
            sums[0].set(fma(partial, _spread(pieces[0].scale, lanes), sums[0].get()))
            continue
        for number, piece in enumerate(pieces):
            for total, row in zip(sums, xs, strict=True):
                total.set(fma(piece.values(), row[number], total.get()))


def _add_integers(
    words: Words,
    readers: list[Reader],
    groups: list[Value],
    position: int,
    totals: list[list[Variable]],
) -> None:
    scheme, run = words.weights.scheme, run_of(words.weights.scheme)
    codes, sums, scales = activations_of(groups[0].builder, words)
    weights = [
        [read(at, run, int8) for at in range(position, position + GROUP, run)] for read in readers
    ]
    for row, first in enumerate(groups):
        group = first + position // GROUP
        x, x_scale = (codes + group * GROUP).load(GROUP), (scales + group).load()
        x_sums = (sums + group * _GROUP_LANES).load(_GROUP_LANES)
        for pieces, line_totals in zip(weights, totals, strict=True):
            integers, scale, zero, bias = pieces[0]
            integers = joined([piece.integers for piece in pieces])
            if not scheme.has_one_scale_in_32:
                scale = joined([piece.scale.splat(run // 4) for piece in pieces])
            scale = _spread(scale, _GROUP_LANES)
            dots = byte_dot(integers if scheme.has_signed_codes else integers.convert(uint8), x)
            if isinstance(zero, Value) or zero:
                dots -= x_sums * zero
            total = line_totals[row]
            total.set(fma(dots.convert(float32), scale * x_scale, total.get()))
            if bias is not None:
                total.set(fma(x_sums.convert(float32), bias * x_scale, total.get()))


def _merged(rows: list[Value]) -> Value:
    """Add up each half of four vectors of eight lanes. Lanes `n` and `n + 4` get row `n`'s sums."""

    def interleaved(a: Value, b: Value, picks: tuple[int, ...]) -> Value:
        lows = [*picks, *[pick + 4 for pick in picks]]
        return a.shuffle(lows, b) + a.shuffle([pick + 2 for pick in lows], b)

    first, second = (interleaved(a, b, (0, 8, 1, 9)) for a, b in (rows[:2], rows[2:]))
    return interleaved(first, second, (0, 1, 8, 9))


def _add_merged(words: Words, lines: list[Row], block: Value, total: Variable) -> None:
    scheme, run = words.weights.scheme, run_of(words.weights.scheme)
    codes, sums, scales = activations_of(block.builder, words)
    x, dots, halves = (codes + block * GROUP).load(GROUP), [], block.like(0)
    for number, line in enumerate(lines):
        place = line.bytes + block * line.block_bytes
        pieces = [line.reader(block, None)(at, run, int8) for at in range(0, GROUP, run)]
        integers = joined([piece.integers for piece in pieces])
        if scheme.name == "q4_0":  # One shift of both halves takes fewer instructions.
            twice = joined([(place + 2).load(GROUP // 2).bitcast(int32)] * 2)
            integers = (twice >> (block.builder.iota(8, int32) & 4)).bitcast(int8) & 15
        dots.append(byte_dot(integers if scheme.has_signed_codes else integers.convert(uint8), x))
        halves |= place.cast(uint16).load().convert(int64) << 16 * number
    merged = _merged(dots)
    if zero := pieces[0].zero:
        merged -= (sums + block * _GROUP_LANES).load(_GROUP_LANES) * zero
    scale = casts.cast(halves.splat(2).bitcast(float16), float32) * (scales + block).load()
    total.set(fma(merged.convert(float32), scale, total.get()))

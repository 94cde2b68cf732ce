"""The kernel for `x @ weights.T` in integers, when `x` has many rows.

A task unpacks a few rows of weights into a panel of unsigned bytes, with a row in each lane. A tile
then adds up four products in each lane with one instruction, and scales once for each 32.
"""

from __future__ import annotations

from typing import NamedTuple

from ..._core.dtypes import float32, int8, int32, uint8
from ..builder import Builder, Pointer, Value, fma, minimum
from ..ir import Target
from ..matmul.pack import transposed
from ..matmul.problem import ceil_div
from ..routine import Routine, Work
from .dots import GROUP, Row, Words, activations_of, plan_dots, quantize_activations, run_of
from .loads import joined
from .schemes import BlockScheme, Scheme

FEWEST_ROWS = 8  # Of `x`, to repay unpacking.
_FOURS = GROUP // 4
_VECTORS = 2  # Across a panel.
_MOST_ROWS = 512  # For one task, so that their codes stay in the cache.


def suits(target: Target, scheme: Scheme, outputs: int, depth: int) -> bool:
    is_wide = outputs >= _VECTORS * target.lanes(int32)
    return target.adds_byte_dots and scheme.has_one_scale_in_32 and is_wide and not depth % GROUP


def plan_panels(
    target: Target, scheme: Scheme, rows: int, x_stride: int, outputs: int, stride: int, depth: int
) -> Routine:
    """Plan as `plan_dots` does with `is_int8`, for what `suits`."""
    plain = plan_dots(scheme, rows, x_stride, outputs, stride, depth, is_int8=True)
    words, width = plain.recipes[0][1][0], _VECTORS * target.lanes(int32)
    blocks, scratch_bytes = ceil_div(rows, _MOST_ROWS), depth // 4 * width * 5
    work = Work(blocks * ceil_div(outputs, width), scratch_bytes, rows * outputs * depth // 16)
    return plain._replace(
        recipes=((quantize_activations, (words, "whole")), (multiply_panels, (words,))),
        work=(plain.work[0], work),
        integers=(*plain.integers[:-1], ceil_div(rows, blocks)),
    )


class _Panel(NamedTuple):
    """For each group: each four of its codes, then its scales, and then its biases."""

    first: Pointer
    width: int

    def at(self, group: Value, line: Value | int) -> Pointer:
        return self.first + group * ((_FOURS + 2) * self.width) + line * self.width

    def floats(self, group: Value, number: int) -> Pointer:
        return self.at(group, _FOURS + number).cast(float32)


def _unpack(k: Builder, words: Words, panel: _Panel, left: Value) -> tuple[int, bool]:
    """Fill a panel. Return the code that stands for zero, and whether there is anything to add."""
    *_, stride, depth, _ = words.integers(k)
    scheme = words.weights.scheme
    size, run = scheme.block if isinstance(scheme, BlockScheme) else GROUP, run_of(scheme)
    with k.loop(0, panel.width) as line:
        row = Row(words.weights.pointer(k) + (left + line) * stride)
        with k.loop(0, depth >> (size.bit_length() - 1)) as block:
            read = row.reader(block, None)
            for position in range(0, size, GROUP):
                pieces = [read(at, run, int8) for at in range(position, position + GROUP, run)]
                codes, (_, scale, point, bias) = (
                    joined([each.integers for each in pieces]),
                    pieces[0],
                )
                zero = 0 if isinstance(point, Value) else point
                bias = -scale * point.convert(float32) if isinstance(point, Value) else bias
                if scheme.has_signed_codes:
                    codes, zero = codes ^ -128, zero + 128
                group = block * (size // GROUP) + position // GROUP
                (panel.at(group, line & (_FOURS - 1)) + (line & -_FOURS)).store(
                    codes.bitcast(int32)
                )
                for number, each in enumerate([scale] if bias is None else [scale, bias]):
                    (panel.floats(group, number) + line).store(each)
    with k.loop(0, depth >> 5) as group, k.loop(0, panel.width, _FOURS) as first:
        places = [panel.at(group, line) + first for line in range(_FOURS)]
        for place, fours in zip(places, transposed([p.load(_FOURS) for p in places]), strict=True):
            place.store(fours)
    return zero, bias is not None


def multiply_panels(k: Builder, words: Words) -> None:
    rows, _, outputs, _, depth, per_task = words.integers(k)
    (codes, sums, scales), groups = activations_of(k, words), depth >> 5
    lanes, height = k.target.lanes(int32), k.target.registers * 3 // 8 // _VECTORS
    panel, starts = _Panel(k.scratch(int32), _VECTORS * lanes), range(0, _VECTORS * lanes, lanes)
    with k.tasks() as task:
        across = (outputs + (panel.width - 1)) // panel.width
        left, first = minimum(task % across * panel.width, outputs - panel.width), task // across
        zero, has_bias = _unpack(k, words, panel, left)
        with k.loop(first * per_task, minimum((first + 1) * per_task, rows), height) as position:
            xs = [minimum(position, rows - height) + n for n in range(height)]
            totals = [[k.variable(k.const(0, float32, lanes)) for _ in starts] for _ in xs]
            with k.loop(0, groups) as group:
                own = [x * groups + group for x in xs]
                x_sums = [(sums + each * _FOURS).load() for each in own]
                dots = [[(each * -zero).splat(lanes)] * _VECTORS for each in x_sums]
                for four in range(_FOURS):
                    weights = [(panel.at(group, four) + start).load(lanes) for start in starts]
                    for line, each in zip(dots, own, strict=True):
                        x = (codes.cast(int32) + each * _FOURS + four).load().splat(lanes)
                        line[:] = [_dot_added(*pair, x) for pair in zip(line, weights, strict=True)]
                for line, line_totals, each, x_sum in zip(dots, totals, own, x_sums, strict=True):
                    x_scale = (scales + each).load()
                    for dot, total, start in zip(line, line_totals, starts, strict=True):
                        value = dot.convert(float32) * (panel.floats(group, 0) + start).load(lanes)
                        if has_bias:
                            bias = (panel.floats(group, 1) + start).load(lanes)
                            value = fma(bias, x_sum.convert(float32), value)
                        total.set(fma(value, x_scale, total.get()))
            for x, line_totals in zip(xs, totals, strict=True):
                for total, start in zip(line_totals, starts, strict=True):
                    (words.result(k) + x * outputs + left + start).store(total.get())


def _dot_added(sums: Value, unsigned: Value, signed: Value) -> Value:
    operands = sums, unsigned.bitcast(uint8), signed.bitcast(int8)
    return sums.builder.emit(Value, "dot_added", int32, sums.lanes, operands)

"""NEON's tile, which multiplies by one lane of a register and so loads `a` in whole vectors.

x86 broadcasts each element of `a` as it loads it. Done that way here, most loads would fill one
lane. The terms are added in the same order either way.
"""

from __future__ import annotations

from ..builder import Builder, Value, Variable, fma
from .grid import is_unit, load_wide
from .pack import Panels
from .problem import accumulator


def suits(k: Builder, a: Panels, b: Panels) -> bool:
    wide = accumulator(b.first.dtype)
    return (
        k.target.multiplies_by_lane
        and wide.is_floating_point
        and b.width > k.target.lanes(wide)
        and is_unit(b.line_stride)
        and (is_unit(a.depth_stride) or is_unit(a.line_stride))
    )


def multiply_tile(
    k: Builder, a: Panels, row: Value, b: Panels, column: Value, steps: Value
) -> list[Variable]:
    wide = accumulator(b.first.dtype)
    lanes = k.target.lanes(wide)
    zero = k.const(0, wide, lanes)
    # The sums and the rows of `a` leave two registers for `b`, so its vectors must take turns.
    strips = [[k.variable(zero) for _ in range(a.width)] for _ in range(0, b.width, lanes)]
    for first, count, _ in k.vector_loop(0, steps, lanes, tail_lanes=1):
        for step, lefts in enumerate(_elements(a, row, first, count, lanes)):
            rights = b.panel(column) + (first + step) * b.depth_stride
            for number, strip in enumerate(strips):
                right = load_wide(rights + number * lanes, lanes)
                for left, total in zip(lefts, strip, strict=True):
                    total.set(fma(left, right, total.get()))
    return [
        k.variable(_joined([each.get() for each in line])) for line in zip(*strips, strict=True)
    ]


def _elements(a: Panels, row: Value, first: Value, count: int, lanes: int) -> list[list[Value]]:
    """Return each row's element at each of `count` steps, as a lane of a vector that holds it."""
    if is_unit(a.depth_stride):
        vectors = [load_wide(each, count) for each in a.at(row, first)]
        return [[vector.shuffle([step] * lanes) for vector in vectors] for step in range(count)]
    found = []
    for step in range(count):
        runs = a.at(row, first + step)[::lanes]
        vectors = [load_wide(run, min(lanes, a.width - n * lanes)) for n, run in enumerate(runs)]
        found.append([each.shuffle([n] * lanes) for each in vectors for n in range(each.lanes)])
    return found


def _joined(vectors: list[Value]) -> Value:
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [low.shuffle(range(2 * low.lanes), high) for low, high in pairs]
    return vectors[0]

"""Greedy suppression of boxes: each is compared with those kept so far, a vector at a time."""

from __future__ import annotations

import math

from .._core.dtypes import DType, bool_, float64
from .._core.spec import Spec
from .builder import Builder, Value, maximum, minimum
from .reductions import MAX
from .routine import Routine, Work


def plan_suppression(boxes: Spec) -> Routine:
    """Plan the prim `unsuppressed`, for (boxes, threshold, out). Its one task is in order."""
    count = boxes.shape[0]
    work = Work(1, boxes.nbytes, cost=8 * count * count)
    return Routine(((suppress, (boxes.dtype,)),), (work,), (count,))


def _area(box: list[Value]) -> Value:
    return (box[2] - box[0]) * (box[3] - box[1])


def _overlap(a: list[Value], b: list[Value]) -> Value:
    """Return the intersection over the union."""
    width, height = (maximum(minimum(a[i + 2], b[i + 2]) - maximum(a[i], b[i]), 0) for i in (0, 1))
    shared = width * height
    return shared / (_area(a) + _area(b) - shared)


def suppress(k: Builder, dtype: DType) -> None:
    boxes, out, total = k.pointer(0, dtype), k.pointer(2, bool_), k.argument(3)
    columns = [k.scratch(dtype) + total * side for side in range(4)]
    lanes = k.target.lanes(dtype)
    with k.tasks():
        threshold, kept = k.pointer(1, float64).load(), k.variable(k.const(0))
        with k.loop(0, total) as number:
            box = [(boxes + (number * 4 + side)).load() for side in range(4)]
            worst = k.variable(k.const(-math.inf, dtype, lanes))
            for position, _, count in k.vector_loop(0, kept.get(), lanes):
                others = [(column + position).load(lanes, count) for column in columns]
                worst.set(maximum(_overlap(others, box), worst.get()))  # NaN suppresses nothing.
            is_kept = ~(MAX.fold((worst.get(),), 1)[0].convert(float64) > threshold)
            (out + number).store(is_kept)
            with k.when(is_kept):
                for column, side in zip(columns, box, strict=True):
                    (column + kept.get()).store(side)
                kept.set(kept.get() + 1)

"""Finds a step along a line that meets the strong Wolfe conditions.

This is algorithms 3.5 and 3.6 of Nocedal and Wright's *Numerical Optimization*, with the safeguards
of Schmidt's minFunc.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from ..._tensor import Tensor

_DECREASE = 1e-4  # The share of the first slope's promise that a step must keep.
_CURVATURE = 0.9  # The share of the first slope that may be left.
_MARGIN = 0.1  # The share of the bracket, at each end, in which trials make too little progress.


class Point(NamedTuple):
    step: float
    loss: float
    slope: float
    grad: Tensor


def _cubic_minimum(first: Point, second: Point, low: float, high: float) -> float:
    """Return where the cubic with two points' losses and slopes is least, within some bounds."""
    left, right = (first, second) if first.step <= second.step else (second, first)
    try:
        width = right.step - left.step
        bend = left.slope + right.slope - 3 * (right.loss - left.loss) / width
        root = math.sqrt(bend * bend - left.slope * right.slope)
        share = (right.slope + root - bend) / (right.slope - left.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        share = math.nan
    return (
        (low + high) / 2 if math.isnan(share) else min(max(right.step - width * share, low), high)
    )


def strong_wolfe(
    probe: Callable[[float], Point], start: Point, step: float, least_width: float, most_probes: int
) -> tuple[Point, int]:
    """Return the best point that was found, and how many it tried. The first is at `step`."""

    def falls_enough(point: Point) -> bool:
        return point.loss <= start.loss + _DECREASE * point.step * start.slope

    def is_flat(point: Point) -> bool:
        return abs(point.slope) <= -_CURVATURE * start.slope

    last, point, probes = start, probe(step), 1
    while True:  # Go further, until a minimum lies between the last two points.
        if probes > most_probes:
            last = start
            break
        if not falls_enough(point) or (probes > 2 and point.loss >= last.loss):
            break
        if is_flat(point):
            return point, probes
        if point.slope >= 0:
            break
        bounds = point.step + 0.01 * (point.step - last.step), point.step * 10
        last, point, probes = point, probe(_cubic_minimum(last, point, *bounds)), probes + 1

    best, other = (point, last) if point.loss < last.loss else (last, point)
    was_near_an_end = False
    while probes <= most_probes and abs(best.step - other.step) >= least_width:
        low, high = sorted((best.step, other.step))
        step, margin = _cubic_minimum(best, other, low, high), _MARGIN * (high - low)
        is_near_an_end = not low + margin <= step <= high - margin
        if is_near_an_end and (was_near_an_end or step in (low, high)):
            step, is_near_an_end = min(max(step, low + margin), high - margin), False
        point, probes, was_near_an_end = probe(step), probes + 1, is_near_an_end
        if not falls_enough(point) or point.loss >= best.loss:
            best, other = (point, best) if point.loss < best.loss else (best, point)
        elif is_flat(point):
            return point, probes
        else:
            best, other = point, best if point.slope * (other.step - best.step) >= 0 else other
    return best, probes

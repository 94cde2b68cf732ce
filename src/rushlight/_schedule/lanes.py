"""Chooses which loops fill the vector lanes, and what to keep in scratch memory."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from .._kernel.ir import Target
from .._kernel.nest import LOOPS
from .expressions import Expr, Quantized, Stage, walk
from .partition import SHORT

_FEWEST_WIDE_POSITIONS = 8
_LONGEST_TRANSPOSED_ROW = 1024
_WORTH_RECALLING = 8
_COSTLIEST_DOUBLED = 400
_COSTLIEST_UNMASKED = 48
_FEWEST_IN_A_ROW = 21


def body_of(reduction: Expr) -> list[Expr]:
    """Return what a reduction's own loop computes, leaving out the loops inside it."""
    return walk(reduction.inputs, lambda e: reduction.attr[0] in e.axes and e.op not in LOOPS)


def loads_of(reduction: Expr) -> list[Expr]:
    return [expr for expr in body_of(reduction) if expr.op == "load"]


def load_penalty(load: Expr, axis: int) -> int:
    """Return how much slower than a plain load it is to fill the lanes along `axis`."""
    stride = load.attr[1].stride(axis)
    if any(axis in offset.axes for offset in load.inputs) or not -1 <= stride <= SHORT:
        return 4
    return int(stride > 1)


def _can_transpose(stage: Stage, load: Expr, reduction: Expr) -> bool:
    """Say whether an enclosing reduction repeats this load, so that a copy would pay for itself."""
    repeats = reduction.axes - load.axes - set(stage.outer)
    return bool(repeats) and stage.space.sizes[reduction.attr[0]] <= _LONGEST_TRANSPOSED_ROW


def is_wide(stage: Stage, axis: int) -> bool:
    """Say whether `axis` suits the lanes better than the axes of the reductions inside it."""
    outside = inside = 0
    for reduction in stage.reductions:
        if axis in reduction.axes:
            for load in loads_of(reduction):
                inside += load_penalty(load, reduction.attr[0])
                outside += 0 if _can_transpose(stage, load, reduction) else load_penalty(load, axis)
    is_long = stage.space.sizes[axis] >= _FEWEST_WIDE_POSITIONS
    return outside < inside or (outside == inside and is_long)


def _has_short_rows(stage: Stage, axis: int) -> bool:
    """Say whether the loops inside an outer axis are too short to make good use of the lanes."""
    sizes, inner = stage.space.sizes, stage.outer[stage.outer.index(axis) + 1 :]
    reduced = [each.attr[0] for each in stage.reductions if axis in each.axes]
    fewest = _FEWEST_IN_A_ROW if reduced else _FEWEST_WIDE_POSITIONS
    is_short = bool(inner or reduced) and all(sizes[each] < fewest for each in (*inner, *reduced))
    is_plain = all(result.scatter is None and axis in result.axes for result in stage.results)
    return is_short and is_plain and sizes[axis] >= _FEWEST_WIDE_POSITIONS


def _is_best_scalar(stage: Stage) -> bool:
    """Say whether rows are shorter than a vector, with too little work to repay gathering them."""
    if len(stage.outer) < 2 or stage.reductions:
        return False
    is_short = stage.space.sizes[stage.outer[-1]] < _FEWEST_WIDE_POSITIONS
    return is_short and sum(expr.cost for expr in stage.exprs) < _WORTH_RECALLING


def choose_lanes(stage: Stage) -> Stage:
    reductions = stage.reductions
    enclosing = {axis for reduction in reductions for axis in reduction.axes}
    candidates = {*stage.outer[-1:], *(reduction.attr[0] for reduction in reductions)} & enclosing
    if stage.is_partial:
        candidates.discard(stage.outer[0])  # Chunks have different lengths.
    wide = stage.wide | {axis for axis in candidates if is_wide(stage, axis)}
    if not (wide or stage.is_partial or _is_best_scalar(stage)):
        wide = frozenset([axis for axis in stage.outer[-2:] if _has_short_rows(stage, axis)][:1])
    return _recall_rows(_transpose_rows(replace(stage, wide=wide)))


def _recall(stage: Stage, value: Expr, axis: int) -> Expr:
    keep = stage.space.make("keep", value.dtype, [value], (axis, None))
    return stage.space.make("recall", value.dtype, [keep])


def _transpose_rows(stage: Stage) -> Stage:
    """Copy the rows that fill the lanes to scratch memory once, if they would be gathered often."""
    recalled = {
        load: _recall(stage, load, reduction.attr[0])
        for reduction in stage.reductions
        for load in loads_of(reduction)
        if _can_transpose(stage, load, reduction)
        and any(load_penalty(load, axis) for axis in stage.wide & reduction.axes)
        and load.axes - {reduction.attr[0]} <= set(stage.outer)
        and reduction.attr[0] not in stage.outer
    }
    return stage.replacing(recalled)


def short_axes(stage: Stage) -> set[int]:
    """Return the axes of the reductions that each lane does alone, in a few steps."""
    alone = [each for each in stage.reductions if stage.wide & each.axes and not stage.is_partial]
    return {each.attr[0] for each in alone if stage.space.sizes[each.attr[0]] < _FEWEST_IN_A_ROW}


def _is_worth_a_scratch_row(stage: Stage, reduction: Expr) -> bool:
    is_short = stage.space.sizes[reduction.attr[0]] < _FEWEST_IN_A_ROW
    return is_short or stage.wide.isdisjoint(reduction.axes)


def _is_gathered(stage: Stage, expr: Expr) -> bool:
    return expr.op == "load" and any(load_penalty(expr, axis) > 1 for axis in stage.wide)


def _cost(stage: Stage, expr: Expr) -> int:
    return _WORTH_RECALLING if _is_gathered(stage, expr) else expr.cost


def _recall_rows(stage: Stage) -> Stage:
    """Have later loops over a row read back the costly values that an earlier one computed."""
    space = stage.space

    def reusing(roots: tuple[Expr, ...] | list[Expr]) -> dict[Expr, Expr]:
        earlier: dict[Expr, int] = {}
        for reduction in walk(roots):
            if reduction.op == "reduce" and _is_worth_a_scratch_row(stage, reduction):
                axis, body = reduction.attr[0], body_of(reduction)
                inside = set(body)
                for expr in body:
                    cost = sum(_cost(stage, each) for each in walk([expr], inside.__contains__))
                    if cost >= _WORTH_RECALLING and expr.axes == reduction.axes | {axis}:
                        earlier[expr] = axis
        new: dict[Expr, Expr] = {root: root for root in roots}
        for expr in walk(roots, lambda expr: expr.op not in LOOPS):
            inputs = [new.get(each, each) for each in expr.inputs]
            new[expr] = space.make(expr.op, expr.dtype, inputs, expr.attr)
            if expr in earlier and earlier[expr] not in stage.wide:
                new[expr] = _recall(stage, expr, earlier[expr])
        return new

    def rule(expr: Expr) -> Expr:
        if expr.op != "reduce":
            return expr
        new = reusing(expr.inputs)
        return space.make(expr.op, expr.dtype, [new[each] for each in expr.inputs], expr.attr)

    if stage.is_partial or not stage.reductions:
        return stage
    stage = stage.rewritten(rule)
    return stage.with_values(reusing(stage.roots))


def _gathers_in_its_hot_loop(stage: Stage) -> bool:
    loops = [(each.axes, each.attr[0], loads_of(each)) for each in stage.reductions]
    if stage.outer and not loops:
        loops = [(stage.wide, stage.outer[-1], [e for e in stage.exprs if e.op == "load"])]
    return any(
        load_penalty(load, axis) > 1
        for around, own, loads in loops
        for axis in stage.wide & around or [own]
        for load in loads
    )


def lane_counts(stage: Stage, target: Target) -> tuple[int, int]:
    """Return the lanes of the main loops and of their tails.

    The main loops span several registers, so that long chains of dependent instructions overlap.
    """
    if _is_best_scalar(stage):
        return 1, 1
    exprs = [expr for expr in stage.exprs if expr.axes]
    weights: Counter[int] = Counter()
    for expr in exprs:
        if expr.dtype._kind != "bool":
            weights[4 if expr.dtype._is_half else expr.dtype.itemsize] += 1 + expr.cost
    itemsize = max(weights, key=lambda size: (weights[size], size), default=1)
    native = target.vector_bytes // max(itemsize, max(weights, default=1) // 4)
    cost = sum(expr.cost for expr in exprs)
    reductions = stage.reductions
    if cost > _COSTLIEST_DOUBLED or _gathers_in_its_hot_loop(stage):
        return min(native, 16), min(native, 16)
    is_light = bool(reductions) and cost <= 14 and itemsize >= 4
    return native * (4 if is_light else 2 if itemsize >= 4 else 1), native


def masks_are_cheap(stage: Stage, target: Target) -> bool:
    """Say whether masking every vector of a costly elementwise loop would not slow it."""
    if target.vector_bytes < 64 or stage.reductions or not stage.outer:
        return False
    axis, loads = stage.outer[-1], [expr for expr in stage.exprs if expr.op == "load"]
    # Short rows would leave much of a doubled vector idle.
    least = _COSTLIEST_UNMASKED if len(stage.outer) == 1 else _COSTLIEST_DOUBLED
    return (
        sum(expr.cost for expr in stage.exprs if axis in expr.axes) > least
        and all(
            type(each.attr[0]) is not Quantized and each.attr[1].stride(axis) in (0, 1)
            for each in loads
        )
        and all(result.index.stride(axis) == 1 for result in stage.results)
    )

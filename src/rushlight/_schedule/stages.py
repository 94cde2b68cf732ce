"""Splits the reductions that one pass of rows would run badly into chunks and a final merge.

The chunks follow from the sizes alone, so a result does not depend on the number of threads.
"""

from __future__ import annotations

import math
from dataclasses import replace

from .._core.dtypes import DType, bool_, int64
from .._kernel import reductions
from .._kernel.primitives import WHERE
from .affine import Affine
from .expressions import Expr, Result, Space, Stage, Temporary, walk
from .lanes import is_wide, loads_of
from .partition import SHORT

TASK_WORK = 1 << 17  # Instructions times elements that are worth handing to a thread.
COLUMN_TILE = 2048
_FEW_ROWS = 16
_MOST_CHUNKS = 256
_ROWS_PER_BLOCK = 8  # About as many streams as a prefetcher follows.
EXTREMES = {reductions.ARGMAX: reductions.MAX, reductions.ARGMIN: reductions.MIN}


def work_of(space: Space, exprs: list[Expr]) -> int:
    costs: dict[frozenset[int], int] = {}
    for expr in exprs:
        axes = expr.axes | {expr.attr[0]} if expr.op == "reduce" else expr.axes
        costs[axes] = costs.get(axes, 0) + (expr.cost or 1)
    return sum([cost * space.points(axes) for axes, cost in costs.items()])


def _runs_down_columns(stage: Stage, reduction: Expr) -> bool:
    """Say whether neighbouring results read neighbouring memory, while each one strides far."""
    if not stage.outer or stage.outer[-1] not in reduction.axes:
        return False
    axis, columns = reduction.attr[0], stage.outer[-1]
    return (
        stage.space.sizes[axis] > 2 * _ROWS_PER_BLOCK
        and any(columns in load.axes for load in loads_of(reduction))
        and not any(expr.op == "reduce" for expr in inside(reduction))
        and is_wide(stage, columns)
    )


def _needs_chunks(stage: Stage, reduction: Expr) -> bool:
    rows = stage.space.points(reduction.axes)
    if rows == 1 or _runs_down_columns(stage, reduction):
        return True
    body = walk([reduction], lambda expr: expr is reduction or not expr.axes <= reduction.axes)
    return rows < _FEW_ROWS and work_of(stage.space, body) > 16 * TASK_WORK * rows


def outermost_reductions(stage: Stage) -> list[Expr]:
    """Return the reductions that are not inside another's loop."""
    inner = {expr for reduction in stage.reductions for expr in inside(reduction)}
    return [r for r in stage.reductions if r.axes <= set(stage.outer) and r not in inner]


def inside(reduction: Expr) -> list[Expr]:
    return walk(reduction.inputs, lambda expr: reduction.attr[0] in expr.axes)


def _to_chunk(stage: Stage) -> list[Expr]:
    """Return the reductions that need chunks, and those that each chunk would otherwise repeat."""
    outermost = outermost_reductions(stage)
    needed = set(walk([each for each in outermost if _needs_chunks(stage, each)]))
    return [each for each in outermost if each in needed]


def split(stage: Stage) -> list[Stage]:
    """Return the stages of a kernel; the last one writes its results."""
    space, stages = stage.space, []
    while waiting := _to_chunk(stage):
        first = waiting[0]
        wave = [
            reduction
            for reduction in waiting
            if (reduction.attr[0], reduction.axes) == (first.attr[0], first.axes)
            and set(waiting).isdisjoint(walk(reduction.inputs))
        ]
        rows = tuple(axis for axis in stage.outer if axis in first.axes)
        partial, merged = _chunked(stage, wave, rows)
        stages.append(partial)
        is_last = len(wave) == len(waiting) and rows == stage.outer
        if not is_last:
            index = space.dense(rows)
            results = [
                Result(temporary(space, rows, e.dtype), index, e, first.axes) for e in merged
            ]
            stages.append(Stage(space, rows, tuple(results)))
            merged = [read_back(space, result) for result in results]
        stage = stage.replacing(dict(zip(wave, merged, strict=True)))
        if is_last:
            break
    return [*stages, stage]


def temporary(space: Space, axes: tuple[int, ...], dtype: DType) -> Temporary:
    space.temporaries.append(Temporary(len(space.temporaries), space.points(axes) * dtype.itemsize))
    return space.temporaries[-1]


def read_back(space: Space, result: Result) -> Expr:
    return space.make("load", result.value.dtype, (), (result.target, result.index))


def _chunked(stage: Stage, wave: list[Expr], rows: tuple[int, ...]) -> tuple[Stage, list[Expr]]:
    """Return a stage that reduces each chunk, and the expressions that merge the chunks.

    Down columns, a chunk goes a block of rows at a time, and keeps its totals in memory.
    """
    space, axis = stage.space, wave[0].attr[0]
    size, is_columns = space.sizes[axis], _runs_down_columns(stage, wave[0])
    chunks = min(_MOST_CHUNKS, work_of(space, walk(wave)) // TASK_WORK)
    if is_columns:
        tiles = space.points(rows[:-1]) * math.ceil(space.sizes[rows[-1]] / COLUMN_TILE)
        chunks = min(chunks, size // 128, math.ceil(32 / tiles))
    grain = 64 if size >= 64 * _MOST_CHUNKS or is_columns else 1
    # A length of `SHORT` or less would become a literal, and so a kernel of its own.
    length = max(math.ceil(size / max(chunks, 1) / grain) * grain, SHORT + 1)
    chunk = space.axis(math.ceil(size / length))
    start, outer = Affine(0, ((chunk, length),)), (chunk, *rows)
    if is_columns:
        per_block = _ROWS_PER_BLOCK * (4 if space.sizes[rows[-1]] <= 128 else 1)
        block, length = space.axis(length // per_block), per_block
        start, outer = start.plus(0, [(block, per_block)]), (*outer[:-1], block, outer[-1])
    step = space.axis(length)
    members = [member for reduction in wave for member in reduction.inputs]
    moved = space.substitute(members, axis, start.plus(0, [(step, 1)]))
    limit = space.make("index", int64, (), Affine(size, tuple((a, -s) for a, s in start.strides)))
    index = space.dense((chunk, *rows))
    results: list[Result] = []

    def partial(reduction: reductions.Reduction, dtype: DType, *inputs: Expr) -> tuple[Expr, Expr]:
        """Return one block's result, and the chunk's as it is in memory."""
        value = space.make("reduce", dtype, [*inputs, limit], (step, reduction))
        results.append(
            Result(temporary(space, (chunk, *rows), dtype), index, value, frozenset(outer))
        )
        return value, read_back(space, results[-1])

    def accumulate(updated: Expr) -> None:
        is_later = space.cast(space.make("index", int64, (), Affine(0, ((block, 1),))), bool_)
        value = space.apply(WHERE, is_later, updated, results[-1].value)
        results[-1] = replace(results[-1], value=value)

    merged = []
    for expr in wave:
        reduction, inputs = expr.attr[1], [moved[member] for member in expr.inputs]
        plain = EXTREMES.get(reduction, reduction)
        own = reductions.total_type(expr.dtype) if plain is reductions.SUM else inputs[0].dtype
        new, old = partial(plain, own, inputs[0])
        if is_columns:
            accumulate(space.apply(plain.combine, new, old))
        state = [old]
        if reduction.beats is not None:
            new_position, old_position = partial(reduction, expr.dtype, *inputs)
            if is_columns:
                wins = space.apply(reduction.beats, new, old)
                accumulate(space.apply(WHERE, wins, new_position, old_position))
            state.append(old_position)
        merged.append(space.cast(space.reduce(reduction, chunk, *state), expr.dtype))
    wide = frozenset(rows[-1:] if is_columns else ())
    return Stage(space, outer, tuple(results), is_partial=True, wide=wide), merged

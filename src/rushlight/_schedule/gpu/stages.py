"""Splits a kernel into stages, each of which can fill a GPU without repeating its reductions.

The cuts follow from the sizes alone, so a result is the same on every run, and on every card.
"""

from __future__ import annotations

import math

from ..._core.dtypes import DType, int64
from ..._kernel import reductions
from ..._kernel.matmul.problem import ceil_div
from ..._kernel.primitives import ADD, EXCEEDS
from ..affine import Affine
from ..axes import unroll_reductions
from ..expressions import Expr, Result, Space, Stage, walk
from ..lanes import load_penalty, loads_of
from ..stages import EXTREMES, inside, outermost_reductions, read_back, temporary

FEWEST_SHARED = 8  # Positions of an axis that it is worth giving to a team.
_ENOUGH_TEAMS = 256  # A large card has over a hundred processors.
_ENOUGH_COLUMNS = 1 << 15
_CHUNKED_COLUMNS = 1 << 18
_LONGEST_LONE_ROW = 1 << 15  # One block takes about as long over it as another launch would.
_SHORTEST_CHUNK = 16
_CHUNKED_TEAMS = 2048
_CHUNK_GRAIN = 4096  # What a block reads in one step.
_CACHED_POINTS = 1 << 19
_LONGEST_HELD_ROW = 32
_COSTLIEST_HELD_ROW = 256


def nested_in(reduction: Expr) -> list[Expr]:
    return [expr for expr in inside(reduction) if expr.op == "reduce"]


def _length(space: Space, reduction: Expr) -> int:
    """Return how many elements a reduction takes in for each result, through the loops in it."""
    inner = (space.points(e.axes - reduction.axes | {e.attr[0]}) for e in nested_in(reduction))
    return max(inner, default=space.sizes[reduction.attr[0]])


def major_reductions(stage: Stage) -> list[Expr]:
    """Return the outermost reductions that are too long to repeat."""
    return [r for r in outermost_reductions(stage) if _length(stage.space, r) >= FEWEST_SHARED]


def hold_short_rows(stage: Stage) -> Stage:
    """Unroll short loops whose operand an enclosing loop would load again and again.

    The operand then stays in registers, as a point does while it is compared with many centres.
    """
    for outer in stage.reductions:
        for inner in nested_in(outer):
            size, body = stage.space.sizes[inner.attr[0]], inside(inner)
            steady = [load for load in loads_of(inner) if outer.attr[0] not in load.axes]
            if (
                size <= _LONGEST_HELD_ROW
                and size * sum(expr.cost for expr in body) <= _COSTLIEST_HELD_ROW
                and not nested_in(inner)
                and any(load.axes & outer.axes for load in steady)
            ):
                return hold_short_rows(unroll_reductions(stage, inner.attr[0]))
    return stage


def suits_lone_threads(stage: Stage, axis: int) -> bool:
    """Say whether loads coalesce along `axis` at least as well as along the reductions in it."""
    across = along = 0
    for reduction in stage.reductions:
        for load in loads_of(reduction) if axis in reduction.axes else ():
            across += load_penalty(load, axis)
            along += load_penalty(load, reduction.attr[0])
    return across < along or (across == along and stage.space.sizes[axis] >= FEWEST_SHARED)


def team_depth(stage: Stage) -> int | None:
    """Return how many outer axes make up the rows, if it is best to give a team to each row."""
    space, major = stage.space, major_reductions(stage)
    loops = [each.attr[0] for reduction in major for each in (reduction, *nested_in(reduction))]
    if all(space.sizes[axis] < FEWEST_SHARED for axis in loops):
        return None
    depth = max(stage.depth(reduction.axes) for reduction in major)
    rows, length = space.points(stage.outer[:depth]), max(_length(space, r) for r in major)
    # With few columns, the time that a thread takes down one matters more than coalescing.
    is_small = rows < _ENOUGH_COLUMNS and rows * length <= _CACHED_POINTS and length >= 32
    if depth and not is_small and suits_lone_threads(stage, stage.outer[depth - 1]):
        return None
    return depth


def _is_too_narrow(stage: Stage, reduction: Expr) -> bool:
    """Say whether a reduction's rows alone would leave most of the card idle for long."""
    space, depth = stage.space, team_depth(stage)
    rows, length = space.points(reduction.axes), _length(space, reduction)
    if depth is None:
        return rows < _CHUNKED_COLUMNS // 2 and length >= 4 * _SHORTEST_CHUNK
    longest = max(space.sizes[each.attr[0]] for each in (reduction, *nested_in(reduction)))
    has_small_teams = length > longest and rows * longest < _CHUNKED_COLUMNS // 2
    is_long = max(length, space.points(stage.outer[depth:])) > _LONGEST_LONE_ROW
    return (rows < _ENOUGH_TEAMS and is_long) or (
        has_small_teams and rows * length > _CACHED_POINTS
    )


def _is_misplaced(stage: Stage, reduction: Expr) -> bool:
    """Say whether several teams, or several lone threads, would each do the same reduction."""
    return reduction.axes != set(stage.outer[: team_depth(stage)])


def _first_wave(stage: Stage, wanted: list[Expr]) -> list[Expr]:
    """Return the reductions to do first, in one loop: these, or the ones that they wait for."""
    needed = set(walk(wanted))
    return _in_one_loop([each for each in major_reductions(stage) if each in needed])


def _in_one_loop(waiting: list[Expr]) -> list[Expr]:
    """Return the first of some reductions, and the others that can share its loop."""
    return [
        reduction
        for reduction in waiting
        if (reduction.attr[0], reduction.axes) == (waiting[0].attr[0], waiting[0].axes)
        and set(waiting).isdisjoint(walk(reduction.inputs))
    ]


def split(stage: Stage, *, keeps_reductions: bool = True) -> list[Stage]:
    """Return the stages of a kernel; the last one writes its results."""
    stages: list[Stage] = []
    while True:
        major = major_reductions(stage)
        wanted = [r for r in major if not keeps_reductions or _is_misplaced(stage, r)]
        narrow = [r for r in major if _is_too_narrow(stage, r)]
        wave = _first_wave(stage, wanted or narrow)
        if wanted or (wave and (len(wave) < len(major) or wave[0].axes != set(stage.outer))):
            earlier, stage = _hoisted(stage, wave)
        elif wave and (inner := _long_inner_reductions(stage, wave)):
            earlier, stage = _hoisted(stage, inner)
        elif wave and stage.space.sizes[wave[0].attr[0]] >= 2 * _SHORTEST_CHUNK:
            earlier, stage = _chunked(stage, wave)
        else:
            return [*stages, stage]
        stages += earlier


def _long_inner_reductions(stage: Stage, wave: list[Expr]) -> list[Expr]:
    """Return reductions inside others whose own axis is too short to cut into enough chunks."""
    space, first = stage.space, wave[0]
    axes = first.axes | {first.attr[0]}
    enough = _CHUNKED_COLUMNS * 4 if team_depth(stage) is None else _CHUNKED_COLUMNS // 4
    if space.points(axes) >= enough and space.sizes[first.attr[0]] >= 2 * _SHORTEST_CHUNK:
        return []
    inner = [each for reduction in wave for each in nested_in(reduction) if each.axes <= axes]
    return _in_one_loop([r for r in dict.fromkeys(inner) if _length(space, r) >= FEWEST_SHARED])


def _hoisted(stage: Stage, wave: list[Expr]) -> tuple[list[Stage], Stage]:
    """Return stages that store these reductions, and one that loads them instead."""
    space, axes = stage.space, wave[0].axes
    loads = [expr for expr in walk(wave) if expr.op == "load"]
    largest = max(loads, key=lambda load: space.points(load.axes), default=None)
    index = Affine() if largest is None else largest.attr[1]
    rows = tuple(sorted(axes, key=lambda axis: (-abs(index.stride(axis) or math.inf), axis)))
    results = [Result(temporary(space, rows, e.dtype), space.dense(rows), e, axes) for e in wave]
    stored = {result.value: read_back(space, result) for result in results}
    return split(Stage(space, rows, tuple(results))), stage.replacing(stored)


def _chunked(stage: Stage, wave: list[Expr]) -> tuple[list[Stage], Stage]:
    """Return a stage that reduces each chunk, and one that merges the chunks."""
    space, axis, has_teams = stage.space, wave[0].attr[0], team_depth(stage) is not None
    chunk, step, position, limit = (_cut_into_runs if has_teams else _cut_into_turns)(stage, wave)
    outer = (chunk, *stage.outer)
    moved = space.substitute([each for expr in wave for each in expr.inputs], axis, position)
    results: list[Result] = []

    def partial(reduction: reductions.Reduction, dtype: DType, *inputs: Expr) -> Expr:
        value = space.make("reduce", dtype, [*inputs, limit], (step, reduction))
        target = temporary(space, outer, dtype)
        results.append(Result(target, space.dense(outer), value, frozenset(outer)))
        return read_back(space, results[-1])

    merged = {}
    for expr in wave:
        reduction, inputs = expr.attr[1], [moved[member] for member in expr.inputs]
        plain = EXTREMES.get(reduction, reduction)
        own = reductions.total_type(expr.dtype) if plain is reductions.SUM else inputs[0].dtype
        state = [partial(plain, own, inputs[0])]
        if reduction.beats is not None:
            state.append(partial(reduction, expr.dtype, *inputs))
        merged[expr] = space.cast(space.reduce(reduction, chunk, *state), expr.dtype)
    wide = frozenset(() if has_teams else outer[-1:])
    partials = Stage(space, outer, tuple(results), is_partial=True, wide=wide)
    return [partials], stage.replacing(merged)


def _cut_into_runs(stage: Stage, wave: list[Expr]) -> tuple[int, int, Affine, Expr]:
    """Cut an axis into a run for each team. Return two new axes, the old position, and a limit."""
    space = stage.space
    size, rows = space.sizes[wave[0].attr[0]], space.points(stage.outer)
    each = max(_length(space, reduction) for reduction in wave) // size
    grain = _CHUNK_GRAIN if each == 1 else _SHORTEST_CHUNK
    teams = _CHUNKED_TEAMS * (1 if each == 1 else 8)  # A short inner loop has a small team.
    length = ceil_div(ceil_div(size, ceil_div(teams, rows)), grain) * grain
    length = min(length, ceil_div(size, 2 * _SHORTEST_CHUNK) * _SHORTEST_CHUNK)
    chunk, step = space.axis(ceil_div(size, length)), space.axis(length)
    limit = space.make("index", int64, (), Affine(size, ((chunk, -length),)))
    return chunk, step, Affine(0, ((chunk, length), (step, 1))), limit


def _cut_into_turns(stage: Stage, wave: list[Expr]) -> tuple[int, int, Affine, Expr]:
    """Do the same for lone threads. Chunks take turns, so even a few columns are read together."""
    space = stage.space
    size, rows = space.sizes[wave[0].attr[0]], space.points(stage.outer)
    chunks = min(ceil_div(_CHUNKED_COLUMNS, rows), size // _SHORTEST_CHUNK)
    chunk, step = space.axis(chunks), space.axis(ceil_div(size, chunks))
    whole, extra, own = (
        space.make("index", int64, (), index)
        for index in (Affine(size // chunks), Affine(size % chunks), Affine(0, ((chunk, 1),)))
    )
    limit = space.apply(ADD, whole, space.cast(space.apply(EXCEEDS, extra, own), int64))
    return chunk, step, Affine(0, ((chunk, 1), (step, chunks))), limit

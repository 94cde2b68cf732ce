"""Chooses how a stage's work is shared among threads, and which accesses are wide."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..._core.dtypes import DType
from ..._kernel.gpu.nest import Sharing
from ..._kernel.gpu.threads import ACCESS_BYTES, BLOCK, SHARED_BYTES, WARP
from ..._kernel.matmul.problem import ceil_div, floor_power_of_two
from ..affine import Affine
from ..buffers import reads_before_writing
from ..expressions import Expr, Memory, Quantized, Result, Stage, walk
from ..freeze import interleaved
from ..lanes import load_penalty
from ..partition import SHORT
from .stages import FEWEST_SHARED, major_reductions, nested_in, suits_lone_threads, team_depth

_LARGEST_TEAM = 1024
_MOST_STATE_BYTES = 16  # A value and a position.
_ENOUGH_THREADS = 1 << 16
_BYTES_IN_FLIGHT = 32  # That each thread must be waiting for, to keep fast memory busy.
_MOST_VALUES = 32  # That a thread holds of one term.
_MOST_UNROLLED_COST = 1600  # More would spill registers, and be slow to compile.


class Piece(NamedTuple):
    """A stage, and how its work is shared."""

    stage: Stage
    sharing: Sharing


def is_aligned(index: Affine, axis: int, lanes: int) -> bool:
    """Say whether every pack along an axis starts at a multiple of `lanes`."""
    others = (stride for own, stride in index.strides if own != axis)
    return not any(number % lanes for number in (index.offset, *others))


def load_runs(stage: Stage, axis: int) -> list[list[Expr]]:
    """Return the groups of loads that read consecutive elements as `axis` goes on."""
    loads = [e for e in stage.exprs if e.op == "load" and 0 < e.attr[1].stride(axis) <= SHORT]
    waiting = {(*load.attr, load.dtype, load.inputs): load for load in loads}
    runs = []
    for load in sorted(loads, key=lambda load: load.attr[1].offset):
        (source, index), length = load.attr, load.attr[1].stride(axis)
        keys = [(source, index.plus(n), load.dtype, load.inputs) for n in range(length)]
        is_plain = length == 1 or not isinstance(source, Quantized)
        is_steady = not any(axis in offset.axes for offset in load.inputs)
        if is_plain and is_steady and all(key in waiting for key in keys):
            runs.append([waiting.pop(key) for key in keys])
    return runs


def _is_aligned_run(run: Sequence[Result], axis: int, lanes: int) -> bool:
    index = run[0].index
    return index.stride(axis) == len(run) and is_aligned(index, axis, lanes)


def _most_lanes(stage: Stage) -> int:
    """Return how many copies of a stage's arithmetic one thread can afford."""
    cost = max(sum(expr.cost for expr in stage.exprs if expr.axes), 1)
    return min(floor_power_of_two(max(_MOST_UNROLLED_COST // cost, 1)), _MOST_VALUES)


def _lanes(stage: Stage, axes: Collection[int], most: int) -> int:
    """Return the widest pack along these axes for which some access, and every store, is wide."""
    loads = [(run[0], axis) for axis in axes for run in load_runs(stage, axis)]
    stores = [(run, axis) for axis in axes for run in interleaved(stage) if axis in run[0].axes]
    types: list[DType] = [load.dtype for load, _ in loads] + [r[0].value.dtype for r, _ in stores]
    sizes = [dtype.itemsize for dtype in types] or [ACCESS_BYTES]
    lanes = min(max(ACCESS_BYTES // max(sizes), min(ACCESS_BYTES // min(sizes), 4)), most)
    while lanes > 1:
        has_gain = stores or any(is_aligned(load.attr[1], axis, lanes) for load, axis in loads)
        if has_gain and all(_is_aligned_run(run, axis, lanes) for run, axis in stores):
            break
        lanes //= 2
    return lanes


def transposed_axis(stage: Stage, parallel: int) -> int | None:
    """Return an axis along which an operand is contiguous, if it is far from so along the last."""
    sizes, axes = stage.space.sizes, stage.outer[:parallel]
    if stage.reductions or len(stage.outer) > parallel or not axes or sizes[axes[-1]] < WARP // 2:
        return None
    loads = [
        e for e in stage.exprs if e.op == "load" and not e.inputs and load_penalty(e, axes[-1]) > 1
    ]
    found = (a for load in loads for a in axes[:-1] if abs(load.attr[1].stride(a)) == 1)
    return next((axis for axis in found if sizes[axis] >= WARP // 2), None)


def among_threads(stage: Stage, parallel: int) -> Piece:
    """Give each thread its own points of the first outer axes."""
    if not parallel:
        return Piece(stage, Sharing(0))
    axis, most = stage.outer[parallel - 1], _most_lanes(stage)
    lanes = _lanes(stage, [axis], max(most, 4) if most > 1 else 1)
    while parallel > 1 and stage.space.sizes[axis] < lanes:
        lanes //= 2
    has_loops = stage.reductions or parallel < len(stage.outer)
    is_ragged = parallel > 1 and stage.space.sizes[axis] % lanes
    if has_loops or is_ragged or transposed_axis(stage, parallel) is not None:
        return Piece(stage, Sharing(parallel, lanes=lanes))
    loads = (e for e in stage.exprs if e.op == "load" and e.axes == set(stage.outer))
    is_hungry = 0 < lanes * sum(load.dtype.itemsize for load in loads) < _BYTES_IN_FLIGHT
    packs = 4 if lanes == 1 else 2 if is_hungry else 1
    return Piece(stage, Sharing(parallel, packs=max(min(packs, most // lanes), 1), lanes=lanes))


def _spread_axes(stage: Stage, reduction: Expr) -> set[int]:
    """Return a reduction's own axis, or if they suit a team better, those of the loops in it."""
    sizes, own = stage.space.sizes, reduction.attr[0]
    inner = [each for each in nested_in(reduction) if sizes[each.attr[0]] >= FEWEST_SHARED]
    longest = max((sizes[each.attr[0]] for each in inner), default=0)
    if not inner or suits_lone_threads(stage, own) or longest < min(WARP, sizes[own]):
        return {own}
    return {axis for each in inner for axis in _spread_axes(stage, each)}


def _largest_team(stage: Stage) -> int:
    """Each warp of a team passes on the state of each reduction through the block's memory."""
    warps = SHARED_BYTES // (_MOST_STATE_BYTES * len(stage.reductions))
    return min(BLOCK if stage.is_partial else _LARGEST_TEAM, WARP * floor_power_of_two(warps))


def _among_teams(stage: Stage, depth: int) -> Piece:
    sizes, trailing = stage.space.sizes, stage.outer[depth:]
    spread = {axis for each in major_reductions(stage) for axis in _spread_axes(stage, each)}
    if trailing:
        spread.add(max(reversed(trailing), key=lambda axis: min(sizes[axis], WARP)))
    most, lengths = _most_lanes(stage), [sizes[axis] for axis in spread]
    lanes = _lanes(stage, sorted(spread), min(max(most, 4), floor_power_of_two(min(lengths)) // 2))
    needed = floor_power_of_two(2 * ceil_div(max(lengths), lanes) - 1)  # Rounded up.
    packs = max(min(most // lanes, 8 if lanes == 1 else 4), 1)
    team = max(needed // packs, min(needed, 8))
    is_few = stage.space.points(stage.outer[:depth]) * team < _ENOUGH_THREADS
    if is_few and any(map(nested_in, major_reductions(stage))):
        team = max(team, min(needed, BLOCK // 2))  # An outer loop already gives each thread work.
    team = min(team, _largest_team(stage))
    packs = min(packs, needed // team)
    limited = {each.attr[0] for each in major_reductions(stage) if stage.is_partial}
    fitting = (a for a in spread - limited if sizes[a] <= team * packs * lanes)
    resident = frozenset(axis for axis in fitting if not sizes[axis] % lanes)
    return Piece(stage, Sharing(depth, team, packs, lanes, frozenset(spread), resident))


def share(stage: Stage) -> Piece:
    if stage.is_partial and not stage.wide:
        return _among_teams(stage, len(stage.outer))
    depth = None if stage.is_partial else team_depth(stage)
    return among_threads(stage, len(stage.outer)) if depth is None else _among_teams(stage, depth)


def can_overwrite(piece: Piece, source: Memory, target: Memory) -> bool:
    """Say whether no thread can read an element of `source` after another wrote it as `target`."""
    stage, rows = piece.stage, set(piece.stage.outer[: piece.sharing.parallel])

    def is_read_by(exprs: list[Expr]) -> bool:
        return any(expr.op == "load" and expr.attr[0] is source for expr in exprs)

    if not reads_before_writing(stage, source, target):
        return False
    results = [result for result in stage.results if result.target is target]
    readers = [r for r in stage.reductions if r.axes <= set(stage.outer) and is_read_by(walk([r]))]
    return not is_read_by(stage.exprs) or (
        all(result.axes == set(stage.outer) for result in results)
        and all(reduction.axes == rows for reduction in readers)
    )

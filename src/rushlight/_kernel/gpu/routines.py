"""Runs the hand-written routines on a GPU: in a shape of their own, or else a task to a thread."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._core.dtypes import int64, uint8
from .. import compaction as cpu_compaction
from .. import scan as cpu_scan
from .. import search as cpu_search
from ..builder import Builder
from ..matmul.problem import ceil_div
from ..quantized import dots as cpu_dots
from ..routine import Recipe, Routine
from . import compaction, dots, scan, search
from .threads import WARP, Grid, GridRoutine, grid_for, team_number

_MOST_SCRATCH_BYTES = 64 << 20
_MOST_WARPS = 1 << 12


def on_gpu(routine: Routine, tensors: int) -> GridRoutine:
    """Return what does the same to the same tensors, of which there are this many."""
    function, constants = routine.recipes[-1]
    if (shaped := _SHAPED.get(function.__module__)) is not None:
        return shaped(routine, *constants)
    return task_per_thread(routine, tensors)


def _scan(routine: Routine, form: Any, is_final: bool) -> GridRoutine:
    return scan.plan_scan(form.scan, form.source, form.result, *routine.integers[:3])


def _compaction(routine: Routine, *constants: Any) -> GridRoutine:
    plan: Callable[..., GridRoutine] = (
        compaction.plan_compact if constants else compaction.plan_count
    )
    return plan(*routine.integers, *constants)


def _search(routine: Routine, *constants: Any) -> GridRoutine:
    dtype, result, _, right, has_rows = constants
    recipe = search.search, (dtype, result, right, has_rows)
    return GridRoutine((recipe,), (grid_for(routine.integers[0]),), routine.integers)


_SHAPED: dict[str, Callable[..., GridRoutine]] = {
    cpu_scan.__name__: _scan,
    cpu_compaction.__name__: _compaction,
    cpu_search.__name__: _search,
    cpu_dots.__name__: lambda routine, words, *tile: dots.plan_dots(routine, words),
}


def task_per_thread(routine: Routine, tensors: int) -> GridRoutine:
    """Run any routine as it is. That is slow unless it has very many tasks."""
    first = tensors + len(routine.temporaries) + len(routine.integers)
    recipes: list[Recipe] = []
    grids, integers, scratch = [], [*routine.integers], 1
    for number, (recipe, work) in enumerate(zip(routine.recipes, routine.work, strict=True)):
        tasks, nbytes = work.tasks, work.scratch_bytes + -work.scratch_bytes % 64
        most = max(_MOST_SCRATCH_BYTES // (nbytes * WARP), 1) if nbytes else _MOST_WARPS
        warps = min(ceil_div(tasks, WARP), most)
        recipes.append((_run_tasks, (recipe, first + 3 * number, first + 3 * len(routine.work))))
        grids.append(Grid(warps, WARP))
        integers += tasks, warps * WARP, nbytes
        scratch = max(scratch, min(tasks, warps * WARP) * nbytes)
    temporaries = *routine.temporaries, scratch
    return GridRoutine(tuple(recipes), tuple(grids), tuple(integers), temporaries, has_scratch=True)


def _run_tasks(k: Builder, recipe: Recipe, first: int, scratch_word: int) -> None:
    tasks, threads, nbytes = (k.argument(first + n) for n in range(3))
    thread, (function, constants) = team_number(k, 1, int64, WARP), recipe
    scratch = k.pointer(scratch_word, uint8) + thread * nbytes
    k.scratch = scratch.cast  # type: ignore[method-assign]
    with k.loop(thread, tasks, threads) as task, k.only(task):
        function(k, *constants)

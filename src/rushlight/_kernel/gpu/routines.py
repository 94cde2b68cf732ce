"""Runs the hand-written routines on a GPU: in a shape of their own, or else a task to a thread."""

from __future__ import annotations

from collections.abc import Callable

from ..._core.dtypes import int64, uint8
from .. import compaction, distributions, scan, search
from ..builder import Builder
from ..matmul.problem import ceil_div
from ..quantized import dots
from ..routine import Recipe, Routine
from .compaction import plan_compact, plan_count
from .dots import plan_dots
from .scan import plan_scan
from .search import plan_search
from .shuffle import plan_shuffle
from .threads import WARP, Grid, GridRoutine, team_number

_MOST_SCRATCH_BYTES = 64 << 20
_MOST_WARPS = 1 << 12

# What plans a routine again for a GPU, by the function that builds its last stage for the CPU.
_PLANNERS: dict[Callable[..., None], Callable[[Routine], GridRoutine]] = {
    compaction.count_chunks: plan_count,
    compaction.compact_chunks: plan_compact,
    distributions.shuffle: plan_shuffle,
    dots.dot_rows: plan_dots,
    scan.sweep_across: plan_scan,
    scan.sweep_along: plan_scan,
    search.search: plan_search,
}


def on_gpu(routine: Routine, tensors: int) -> GridRoutine:
    """Return what does the same to the same tensors, of which there are this many."""
    last_stage, _ = routine.recipes[-1]
    if (planner := _PLANNERS.get(last_stage)) is not None:
        return planner(routine)
    return task_per_thread(routine, tensors)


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

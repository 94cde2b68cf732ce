"""Binary search on a GPU, one value in each thread."""

from __future__ import annotations

from ..._core.dtypes import DType, int64
from ..builder import Builder
from ..routine import Routine
from ..search import place_in_row
from .threads import GridRoutine, grid_for, read, team_number, write


def plan_search(routine: Routine) -> GridRoutine:
    ((_, constants),), (total, *_) = routine.recipes, routine.integers
    return GridRoutine(((_search, constants),), (grid_for(total),), routine.integers)


def _search(
    k: Builder, dtype: DType, result: DType, counter: DType, right: bool, has_rows: bool
) -> None:
    total, length, per_row = k.argument(3), k.argument(4, counter), k.argument(5, counter)
    item = team_number(k, 1, int64)
    with k.when(item < total):
        first = item.convert(counter) // per_row * length if has_rows else length.like(0)
        found = place_in_row(read(k.pointer(1, dtype) + item), first, right)
        write(k.pointer(2, result) + item, found.convert(result))

"""The permutation that the CPU's `shuffle` gives, with a thread for each place.

Step `n` of that loop moves what its partner holds to place `n`, and leaves `n` there. So a place
ends with the last step that chose it; if none did, it keeps what its own partner held just before
its own step, which is the same question about an earlier time. The steps that chose each place are
linked into a list. The lists, and the chains of partners, grow only as a logarithm.
"""

from __future__ import annotations

from ..._core.dtypes import int64
from ..builder import Builder, Pointer, Value, maximum, where
from ..distributions import shuffle_partner
from ..routine import Routine
from .threads import GridRoutine, atomic, grid_for, leave, read, team_number, write

_NONE = -1


def plan_shuffle(routine: Routine) -> GridRoutine:
    (count,) = routine.integers
    recipes = tuple((stage, ()) for stage in (_clear, _link, _resolve))
    nbytes = count * int64.itemsize
    return GridRoutine(recipes, (grid_for(max(count, 1)),) * 3, (count,), (nbytes, nbytes))


def _arguments(k: Builder) -> tuple[Pointer, Pointer, Value]:
    """Return each place's first step, each step's next one, and how many there are."""
    return k.pointer(2, int64), k.pointer(3, int64), k.argument(4)


def _clear(k: Builder) -> None:
    (heads, _, count), place = _arguments(k), team_number(k, 1, int64)
    write(heads + place, k.const(_NONE), place < count)


def _link(k: Builder) -> None:
    (heads, links, count), step = _arguments(k), team_number(k, 1, int64)
    with k.when(step < count):
        write(links + step, atomic("Exch", heads + shuffle_partner(step), step))


def _resolve(k: Builder) -> None:
    count, own = _arguments(k)[-1], team_number(k, 1, int64)
    with k.when(own < count):
        place, before = k.variable(own), k.variable(count)
        with k.loop(0, count):
            step = _last_to_choose(place.get(), before.get())
            write(k.pointer(1, int64) + own, step, step.ne(_NONE))
            leave(step.ne(_NONE))
            before.set(place.get())
            place.set(shuffle_partner(place.get()))


def _last_to_choose(place: Value, before: Value) -> Value:
    """Return the last step before some other that chose a place. The list is in no order."""
    k = place.builder
    heads, links, count = _arguments(k)
    last, following = k.variable(k.const(_NONE)), k.variable(read(heads + place))
    with k.loop(0, count):
        step = following.get()
        leave(step.eq(_NONE))
        last.set(where(step < before, maximum(step, last.get()), last.get()))
        following.set(read(links + step))
    return last.get()

"""Sorts short rows with no branches: an element's place is how many others go before it."""

from __future__ import annotations

from .._core.dtypes import DType, int64
from .._core.spec import Spec
from .builder import Builder, Value, minimum, where
from .order_keys import key_of, key_type
from .routine import Routine, Work

_COMPARISONS_PER_TASK = 1 << 18
SPARE = 64  # Elements after each array in scratch memory, for the rest of its last vector.


def plan_ranking(rows: Spec, count: int, descending: bool, keeps_positions: bool) -> Routine:
    """Plan for contiguous (rows, out). Each row of `out` gets `count` positions, or values."""
    length = rows.shape[-1]
    total, per_task = rows.numel // length, max(_COMPARISONS_PER_TASK // length**2, 1)
    work = Work(-(-total // per_task), 3 * (length + SPARE) * int64.itemsize, rows.numel * length)
    recipe = rank_rows, (rows.dtype, descending, keeps_positions)
    return Routine((recipe,), (work,), (total, length, count, per_task))


def rank_rows(k: Builder, dtype: DType, descending: bool, keeps_positions: bool) -> None:
    total, length, wanted, per_task = (k.argument(2 + number) for number in range(4))
    key, result = key_type(dtype), int64 if keeps_positions else dtype
    keys, ranks, staged = (
        (k.scratch(int64) + (length + SPARE) * number).cast(kind)
        for number, kind in enumerate((key, key, result))
    )
    width = k.target.lanes(key)

    def rank_vector(first: Value) -> Value:
        own, rank = (keys + first).load(width), k.variable(k.const(0, key, width))
        stop, places = minimum(first + width, length), first.convert(key) + k.iota(width, key)
        with k.loop(0, first) as other:
            rank.set(rank.get() + ((keys + other).load() <= own).convert(key))
        with k.loop(first, stop) as other:
            rival = (keys + other).load()
            is_before = where(other.convert(key) < places, rival <= own, rival < own)
            rank.set(rank.get() + is_before.convert(key))
        with k.loop(stop, length) as other:
            rank.set(rank.get() + ((keys + other).load() < own).convert(key))
        return rank.get()

    with k.tasks() as task, k.loop(task * per_task, minimum((task + 1) * per_task, total)) as row:
        source, target = k.pointer(0, dtype) + row * length, k.pointer(1, result) + row * wanted
        for position, lanes, count in k.vector_loop(0, length, width):
            (keys + position).store(key_of((source + position).load(lanes, count), descending))
        with k.loop(0, length, width) as first:
            (ranks + first).store(rank_vector(first))
        with k.loop(0, length) as position:
            item = position if keeps_positions else (source + position).load()
            (staged + (ranks + position).load()).store(item)
        with k.loop(0, wanted) as place:
            (target + place).store((staged + place).load())

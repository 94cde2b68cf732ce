"""Finds the first few elements of long rows in sorted order, for `topk`."""

from __future__ import annotations

from .._core.dtypes import DType, int64
from .._core.spec import Spec
from .builder import Builder, minimum, where
from .ir import Target
from .order_keys import key_of, key_type
from .ranking import SPARE
from .routine import Routine, Work

_ELEMENTS_PER_TASK = 1 << 13

_LEADING_REGISTERS = 4


def most_leading(target: Target, dtype: DType) -> int:
    return _LEADING_REGISTERS * target.lanes(key_type(dtype))


def plan_leading(rows: Spec, count: int, descending: bool) -> Routine:
    """Plan for contiguous (rows, out), where `out` gets up to `most_leading` positions a row."""
    length = rows.shape[-1]
    total, per_task = rows.numel // length, max(_ELEMENTS_PER_TASK // length, 1)
    width = max(1 << (count - 1).bit_length(), 8)
    work = Work(-(-total // per_task), (width + SPARE) * int64.itemsize, 4 * rows.numel)
    recipe = find_leading, (rows.dtype, descending, width)
    return Routine((recipe,), (work,), (total, length, count, per_task))


def find_leading(k: Builder, dtype: DType, descending: bool, width: int) -> None:
    """Keep the best so far in order, in a vector's last lanes. Few elements get past the last."""
    total, length, wanted, per_task = (k.argument(2 + number) for number in range(4))
    key = key_type(dtype)
    lanes, staged, back = k.target.lanes(key), k.scratch(key), [0, *range(width - 1)]
    numbers, spare = k.iota(width, key), (width - wanted).convert(key)
    with k.tasks() as task, k.loop(task * per_task, minimum((task + 1) * per_task, total)) as row:
        keys, places = (k.variable(k.const(n, key, width)) for n in (key._lowest, 0))
        with k.loop(0, length, lanes) as first:
            count = minimum(length - first, lanes)
            source = k.pointer(0, dtype) + row * length + first
            found = k.variable(k.const(0, key, lanes))
            for is_whole, given in (count.eq(lanes), None), (count < lanes, count):
                with k.when(is_whole, is_rare=given is not None):
                    found.set(key_of(source.load(lanes, given), descending))
            with k.when((found.get() < keys.get().shuffle([width - 1])).any() | (first < wanted)):
                staged.store(found.get())
                with k.loop(0, count) as lane:
                    new, place = (staged + lane).load(), first + lane
                    with k.when((new < keys.get().shuffle([width - 1])) | (place < wanted)):
                        filled = spare + minimum(place, wanted).convert(key)
                        stays = (keys.get() <= new) & (numbers < filled)
                        is_next = stays.shuffle(back) | numbers.eq(0)
                        for each, own in (keys, new), (places, place.convert(key)):
                            moved = where(is_next, own, each.get().shuffle(back))
                            each.set(where(stays, each.get(), moved))
        staged.store(places.get())
        with k.loop(0, wanted) as rank:
            place = (staged + (width - wanted) + rank).load().convert(int64)
            (k.pointer(1, int64) + row * wanted + rank).store(place)

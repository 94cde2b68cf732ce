"""Binary search with no branches, one value in each lane. NaN is greater than any number."""

from __future__ import annotations

from .._core.dtypes import DType, int32, int64
from .arithmetic import exceeds, truncated_quotient
from .builder import Builder, Value, minimum, where
from .routine import Routine, Work

_LANES = 16  # Independent loads, enough to hide the latency of each.
_VALUES_PER_TASK = 1 << 12


def plan_search(
    dtype: DType, result: DType, rows: int, length: int, count: int, right: bool
) -> Routine:
    """Plan for contiguous (sequences, values, out), whose rows have `length` and `count` elements.

    Nothing is empty, and `dtype` is not a half type.
    """
    total = rows * count
    counter = int32 if rows * max(length, count) + _LANES <= int32._highest else int64
    recipe = _search, (dtype, result, counter, right, rows > 1)
    work = Work(-(-total // _VALUES_PER_TASK), cost=4 * total * length.bit_length())
    return Routine((recipe,), (work,), (total, length, count, (length - 1).bit_length()))


def _search(
    k: Builder, dtype: DType, result: DType, counter: DType, right: bool, has_rows: bool
) -> None:
    sequences, values, out = k.pointer(0, dtype), k.pointer(1, dtype), k.pointer(2, result)
    total, length, per_row = k.argument(3), k.argument(4, counter), k.argument(5, counter)
    halvings = k.argument(6)

    def goes_after(value: Value, place: Value, count: Value | None) -> Value:
        element = sequences.gather(place, count)
        return ~exceeds(element, value) if right else exceeds(value, element)

    with k.tasks() as task:
        start = task * _VALUES_PER_TASK
        stop = minimum(start + _VALUES_PER_TASK, total)
        for position, lanes, count in k.vector_loop(start, stop, _LANES):
            value, first = (values + position).load(lanes, count), k.const(0, counter, lanes)
            if has_rows:
                numbers = position.convert(counter) + k.iota(lanes, counter)
                first = truncated_quotient(numbers, per_row.splat(lanes)) * length
            low, remaining = k.variable(first), k.variable(length)
            with k.loop(0, halvings):
                half = remaining.get() >> 1
                middle = low.get() + half
                low.set(where(goes_after(value, middle, count), middle, low.get()))
                remaining.set(remaining.get() - half)
            found = low.get() - first + goes_after(value, low.get(), count).convert(counter)
            (out + position).store(found.convert(result), count)

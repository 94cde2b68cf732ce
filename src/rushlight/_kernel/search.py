"""Binary search with no branches, one value in each lane. NaN is greater than any number."""

from __future__ import annotations

from .._core.dtypes import DType, int32, int64
from .._core.spec import Spec
from .arithmetic import exceeds, truncated_quotient
from .builder import Builder, Value, minimum, where
from .routine import Routine, Work

_LANES = 16  # Independent loads, enough to hide the latency of each.
_VALUES_PER_TASK = 1 << 12


def plan_search(sequences: Spec, values: Spec, result: DType, right: bool) -> Routine:
    """Plan the prim `search`, for (sequences, values, out)."""
    dtype, length, total = values.dtype, sequences.shape[-1], values.numel
    rows = sequences.numel // length
    count = total // rows
    counter = int32 if rows * max(length, count) + _LANES <= int32._highest else int64
    recipe = search, (dtype, result, counter, right, rows > 1)
    work = Work(-(-total // _VALUES_PER_TASK), cost=4 * total * length.bit_length())
    return Routine((recipe,), (work,), (total, length, count, (length - 1).bit_length()))


def search(
    k: Builder, dtype: DType, result: DType, counter: DType, right: bool, has_rows: bool
) -> None:
    total = k.argument(3)
    with k.tasks() as task:
        start = task * _VALUES_PER_TASK
        stop = minimum(start + _VALUES_PER_TASK, total)
        for position, lanes, count in k.vector_loop(start, stop, _LANES):
            value = (k.pointer(1, dtype) + position).load(lanes, count)
            first = k.const(0, counter, lanes)
            if has_rows:
                numbers = position.convert(counter) + k.iota(lanes, counter)
                row = truncated_quotient(numbers, k.argument(5, counter).splat(lanes))
                first = row * k.argument(4, counter)
            found = place_in_row(value, first, right, count)
            (k.pointer(2, result) + position).store(found.convert(result), count)


def place_in_row(value: Value, first: Value, right: bool, count: Value | None = None) -> Value:
    """Return where each lane's value goes, in the sequence that starts at element `first`."""
    k = value.builder
    sequences, length = k.pointer(0, value.dtype), k.argument(4, first.dtype)

    def goes_after(place: Value) -> Value:
        element = sequences.gather(place, count)
        return ~exceeds(element, value) if right else exceeds(value, element)

    low, remaining = k.variable(first), k.variable(length)
    with k.loop(0, k.argument(6)):
        half = remaining.get() >> 1
        middle = low.get() + half
        low.set(where(goes_after(middle), middle, low.get()))
        remaining.set(remaining.get() - half)
    return low.get() - first + goes_after(low.get()).convert(first.dtype)

"""Binary search on a GPU, one value in each thread. NaN is greater than any number."""

from __future__ import annotations

from ..._core.dtypes import DType, int64
from ..arithmetic import exceeds
from ..builder import Builder, Value, where
from .threads import read, team_number, write


def search(k: Builder, dtype: DType, result: DType, right: bool, has_rows: bool) -> None:
    """Takes the arguments of the CPU's search."""
    total, length, per_row, halvings = (k.argument(word) for word in range(3, 7))
    item = team_number(k, 1, int64)
    with k.when(item < total):
        sequence = k.pointer(0, dtype) + (item // per_row * length if has_rows else 0)
        value = read(k.pointer(1, dtype) + item)

        def goes_after(place: Value) -> Value:
            element = read(sequence + place)
            return ~exceeds(element, value) if right else exceeds(value, element)

        low, remaining = k.variable(k.const(0)), k.variable(length)
        with k.loop(0, halvings):
            half = remaining.get() >> 1
            middle = low.get() + half
            low.set(where(goes_after(middle), middle, low.get()))
            remaining.set(remaining.get() - half)
        found = low.get() + goes_after(low.get()).convert(int64)
        write(k.pointer(2, result) + item, found.convert(result))

"""Records steps, and keeps the deferred work within bounds."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from .._core.settings import settings
from .._schedule.steps import Step
from .base import Tensor, over
from .evaluate import evaluate
from .values import Storage, Value, nearest_live, readers_of

# The steps pending below one value. A long kernel is slow to compile, which only size repays.
MOST_PENDING_STEPS = 128
MOST_PENDING_STEPS_IF_LARGE = 512
_LARGE = 1 << 16
MOST_HELD_BYTES = 64 << 20  # In buffers that nothing but pending work needs.
_SMALLEST_CHARGE = 4096
_FIRST_PRUNING = 32


class State:
    """What the graph's lock guards, besides the values themselves."""

    __slots__ = ("charged", "due", "exposed", "has_chores", "is_inside_op", "serial", "watched")

    def __init__(self) -> None:
        self.is_inside_op = False
        self.has_chores = False  # Whether there is anything to do when the public op ends.
        self.due: list[weakref.ref[Value]] = []  # To evaluate then, if a tensor holds them.
        self.exposed: weakref.WeakSet[Value] = weakref.WeakSet()  # Shared, with pending readers.
        self.serial = 0
        self.watched: list[weakref.ref[Value]] = []  # Buffers that steps have read.
        self.charged = 0  # Bytes added to them since the last sweep.


state = State()
_ref = weakref.ref


def record(step: Step, operands: Sequence[Tensor], scalars: Sequence[Any] = ()) -> Tensor:
    """Return a tensor that holds `step`, pending, on the values that `operands` have now."""
    node = Value()
    reference = _ref(node)
    serial = earliest = state.serial = state.serial + 1
    count = 1
    inputs = []
    for operand in operands:
        storage = operand._storage
        value = storage.value
        inputs.append((value, operand._offset * operand._spec.dtype.itemsize))
        if value.step is not None:
            count += value.count
            if value.earliest < earliest:
                earliest = value.earliest
        elif not value.is_watched or value.pin is not None:
            _watch(value, storage)
        readers: Any = value.readers
        if readers:
            if len(readers) >= _FIRST_PRUNING and len(readers).bit_count() == 1:
                value.pending_readers()
                readers = value.readers
            readers.append(reference)
        else:
            value.readers = [reference]
    if count > serial - earliest:
        count = serial - earliest + 1
    if count > MOST_PENDING_STEPS:
        limit = MOST_PENDING_STEPS_IF_LARGE if step.size >= _LARGE else MOST_PENDING_STEPS
        if count > limit:
            count = _flush_if_deep([value for value, _ in inputs], limit)
            earliest = earliest if count > 1 else serial
    node.nbytes = step.spec.nbytes
    node.step = step
    node.inputs = inputs
    node.scalars = scalars
    node.serial = serial
    node.earliest = earliest
    node.count = count
    storage = Storage()
    storage.value = node
    node.cell = _ref(storage)
    if not settings.fuse or (count == 1 and step.size < settings.small):
        state.due.append(reference)
        state.has_chores = True
    return over(storage, step.spec)


def _flush_if_deep(operands: list[Value], limit: int) -> int:
    """Count what is really pending below a new step, and run it if that is much."""
    found, stack = set(), list(operands)
    while stack:
        if (value := stack.pop()).step is not None and value not in found:
            found.add(value)
            stack += [source for source, _ in value.inputs]
    count = len(found)
    if count <= limit * 3 // 4:
        return count + 1
    del found, value
    evaluate(operands, is_flush=True)
    return 1


def _watch(value: Value, storage: Storage) -> None:
    if value.cell is None:
        value.cell = _ref(storage)
    if value.is_shared:
        state.exposed.add(value)
        state.has_chores = True
    if not value.is_watched:
        value.is_watched = True
        state.watched.append(_ref(value))
        state.charged += max(value.nbytes, _SMALLEST_CHARGE)
        state.has_chores |= state.charged > MOST_HELD_BYTES // 2


def run_what_is_due() -> None:
    due, state.due = state.due, []
    evaluate([value for ref in due if (value := ref()) is not None and value.is_live])
    if state.charged > MOST_HELD_BYTES // 2:
        _sweep()


def _sweep() -> None:
    """Run the work that alone keeps buffers alive, if that frees enough memory."""
    state.charged = 0
    watched = [value for ref in state.watched if (value := ref()) is not None]
    state.watched = list(map(_ref, watched))
    orphans = [value for value in watched if not value.is_live]
    held = sum(max(value.nbytes, _SMALLEST_CHARGE) for value in orphans)
    if held > MOST_HELD_BYTES:
        allowed = max(MOST_HELD_BYTES, max(value.nbytes for value in orphans))
        dependents = nearest_live(readers_of(orphans))
        del watched, orphans
        if held - sum(value.nbytes for value in dependents) > allowed:
            evaluate(dependents)

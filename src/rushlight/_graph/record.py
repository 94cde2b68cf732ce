"""Records steps, and keeps the deferred work within bounds."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from .._backends.cpu.launch import observers
from .._backends.cuda.queues import Queue
from .._core.settings import settings
from .._schedule.steps import Gather, Step
from .base import Tensor, holding
from .evaluate import evaluate
from .places import common_queue
from .state import calling_line, state
from .values import Storage, Value, nearest_live, readers_of

# The steps pending below one value. A long kernel is slow to compile, which only size repays.
MOST_PENDING_STEPS = 128
MOST_PENDING_STEPS_IF_LARGE = 512
_LARGE = 1 << 16
MOST_HELD_BYTES = 64 << 20  # In buffers that nothing but pending work needs.
_SMALLEST_CHARGE = 4096
_FIRST_PRUNING = 32

_ref = weakref.ref


def record(step: Step, operands: Sequence[Tensor], scalars: Sequence[Any] = ()) -> Tensor:
    """Return a tensor that holds `step`, pending, on the values that `operands` have now."""
    queue = _prepare_queue(operands) if settings.has_gpu else None
    serial = earliest = state.serial = state.serial + 1
    count = 1
    for operand in operands:
        value = operand._storage.value
        if value.step is not None and (value.evaluations == state.evaluations or _may_wait(value)):
            if value.packed is not None:
                return record(step, _decoding(step, operands), scalars)
            count += value.count
            if value.earliest < earliest:
                earliest = value.earliest
    if count > serial - earliest:
        count = serial - earliest + 1
    if count > MOST_PENDING_STEPS:
        limit = MOST_PENDING_STEPS_IF_LARGE if step.size >= _LARGE else MOST_PENDING_STEPS
        if count > limit:
            count = _flush_if_deep([operand._storage.value for operand in operands], limit)
            earliest = earliest if count > 1 else serial

    node = Value()
    node.nbytes = step.spec.nbytes
    node.step = step
    node.inputs = inputs = []
    node.scalars = scalars
    node.serial = serial
    node.evaluations = state.evaluations
    node.earliest = earliest
    node.count = count
    if observers:
        node.origin = calling_line()
    reference = _ref(node)
    if queue is not None:
        node.queue, node.device = queue, queue.device
        _enqueue(queue, reference)
    for operand in operands:
        value = operand._storage.value
        inputs.append((value, operand._offset and operand._offset * operand._spec.dtype.itemsize))
        if value.step is None and (not value.is_watched or value.pin is not None):
            _watch(value, operand._storage)
        readers: Any = value.readers
        if not readers:
            value.readers = [reference]
            continue
        readers.append(reference)
        if len(readers) >= _FIRST_PRUNING and len(readers).bit_count() == 1:
            value.pending_readers()
    result = holding(node, step.spec)
    node.cell = _ref(result._storage)
    if (count == 1 and step.size < settings.small and queue is None) or not settings.fuse:
        state.due.append(reference)
        state.has_chores = True
    return result


def _prepare_queue(operands: Sequence[Tensor]) -> Queue | None:
    """Return a new step's queue. Operands pending on another are run there first."""
    queue = common_queue(operands)
    for operand in operands if queue is not None else ():
        value = operand._storage.value
        if value.queue is not queue and value.step is not None and value.packed is None:
            evaluate([value])
    return queue


def _still_pending(queue: Queue) -> list[Value]:
    found = [value for ref in queue.pending if (value := ref()) is not None and value.step]
    queue.pending = list(map(_ref, found))
    return found


def _enqueue(queue: Queue, reference: weakref.ref[Value]) -> None:
    queue.pending.append(reference)
    if len(queue.pending) >= _FIRST_PRUNING and len(queue.pending).bit_count() == 1:
        _still_pending(queue)


def flush(queue: Queue) -> None:
    """Launch all the work that was recorded for a stream, and that a tensor still needs."""
    evaluate([value for value in _still_pending(queue) if value.is_live])


def _decoding(step: Step, operands: Sequence[Tensor]) -> list[Tensor]:
    """Put a step that decodes in place of each quantized operand."""
    plain = list(operands)
    for number, operand in enumerate(operands):
        if (packed := operand._storage.value.packed) is not None:
            plain[number] = packed.decoded(operand, is_whole=isinstance(step, Gather))
    return plain


def _may_wait(value: Value) -> bool:
    """Evaluate a value that has outlasted both an evaluation and the buffer that it replaces.

    That is a loop's state. Left alone, it would grow a longer chain, and a new kernel, each time.
    """
    for source, _ in value.inputs:
        if source.step is None and source.nbytes == value.nbytes and not source.is_live:
            evaluate([value])
            return False
    return True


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

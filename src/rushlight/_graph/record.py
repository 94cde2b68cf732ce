"""Records steps, as values that are pending."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from .._backends.cuda.queues import Queue
from .._backends.events import observers
from .._core.settings import settings
from .._schedule.steps import Gather, Step
from . import bounds
from .base import Tensor, holding
from .evaluate import evaluate
from .places import common_queue
from .state import calling_line, state
from .values import Storage, Value

_FIRST_PRUNING = 32

_ref = weakref.ref


def record(step: Step, operands: Sequence[Tensor], scalars: Sequence[Any] = ()) -> Tensor:
    """Return a tensor that holds `step`, pending, on the values that `operands` have now."""
    queue = _prepare_queue(operands) if settings.has_gpu else None
    serial = earliest = state.serial + 1
    state.serial += step.weight
    count = 0
    for operand in operands:
        value = operand._storage.value
        if value.step is not None and (value.evaluations == state.evaluations or _may_wait(value)):
            if value.packed is not None:
                return record(step, _decoding(step, operands), scalars)
            count += value.count
            if value.earliest < earliest:
                earliest = value.earliest
    if count > serial - earliest:
        count = serial - earliest
    if count > bounds.MOST_PENDING_STEPS // 2:
        count = bounds.flush_if_deep(step, [operand._storage.value for operand in operands], count)
        earliest = earliest if count else serial

    node = Value()
    node.nbytes = step.spec.nbytes
    node.step = step
    node.inputs = inputs = []
    node.scalars = scalars
    node.serial = serial
    node.evaluations = state.evaluations
    node.earliest = earliest
    node.count = count + step.weight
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
    if (not count and step.size < settings.small and queue is None) or not settings.fuse:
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


def _watch(value: Value, storage: Storage) -> None:
    if value.cell is None:
        value.cell = _ref(storage)
    if value.is_shared:
        state.exposed.add(value)
        state.has_chores = True
    if not value.is_watched:
        bounds.charge(value)

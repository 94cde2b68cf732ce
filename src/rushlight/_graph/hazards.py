"""Finds the pending reads that a write into memory would spoil."""

from __future__ import annotations

from .._core.device import CPU
from .._core.spec import Spec
from .._schedule.steps import Decode, Gather, Write
from .base import Tensor, bytes_of
from .elementwise import clone
from .evaluate import evaluate
from .host import make_ready
from .state import state
from .trace import Trace
from .values import Storage, Value, nearest_live, nothing, readers_of, ready_value

Span = tuple[int, int]  # From one address to just before another.

_MOST_READERS_TO_SPARE = 32  # Checking more on every write would cost more than running them.


def _span(value: Value, offset: int, spec: Spec) -> Span:
    start, itemsize = value.start + offset, spec.dtype.itemsize
    return start + spec.low * itemsize, start + spec.high * itemsize


def _input_span(node: Value, number: int) -> Span:
    """Return the bytes that a step may touch through one of its inputs, which is ready."""
    (value, offset), step = node.inputs[number], node.step
    assert step is not None
    has_offsets = isinstance(step, Gather) or (isinstance(step, Write) and len(node.inputs) > 2)
    if (number == 0 and has_offsets) or isinstance(step, Decode):
        return value.start, value.start + value.nbytes
    return _span(value, offset, [each for each in step.operands if isinstance(each, Spec)][number])


def _reads(node: Value, span: Span, ignored: tuple[Value, int] | None = None) -> bool:
    for number, place in enumerate(node.inputs):
        if place[0].step is None and place != ignored:
            start, stop = _input_span(node, number)
            if start < span[1] and span[0] < stop:
                return True
    return False


def make_exclusive(storage: Storage, part: Tensor | None = None) -> None:
    """Make a storage ready, and see that no tensor's pending work will read it, or `part` of it."""
    value = storage.value
    if value.step is not None:
        evaluate([value])
    is_shared = value.pin is not None and value.is_shared
    aliases = [other for other in state.exposed if other.overlaps(value)] if is_shared else []
    if not (value.readers or aliases):
        return
    readers = readers_of([value, *aliases])
    if part is not None and len(readers) <= _MOST_READERS_TO_SPARE:
        span = _span(value, part._offset * part._spec.dtype.itemsize, part._spec)
        readers = [reader for reader in readers if _reads(reader, span)]
    waiting = nearest_live(readers)
    del readers  # Or what they read could not be freed on the way.
    if is_shared or state.tape or sum(each.nbytes for each in waiting) <= value.nbytes:
        evaluate(waiting)
    else:  # It is cheaper to leave the old bytes to the readers.
        twin = clone(bytes_of(storage))
        make_ready(twin)
        storage.point_at(twin._storage.value)


def leave_copy_to_readers(value: Value) -> None:
    """Let work that reads shared memory stay pending, for when running it has failed."""
    readers = value.pending_readers()
    if value.device is CPU and nearest_live(readers):
        twin = ready_value(value.memory.copy())
        twin.cell, twin.readers = nothing, [*value.readers]
        for reader in readers:
            reader.inputs = [(twin if old is value else old, at) for old, at in reader.inputs]
        value.readers = ()


def reads_elsewhere_in_target(trace: Trace) -> bool:
    """Say whether a write reads its target's bytes from any place but where the target starts."""
    write = trace.nodes[0]
    target = write.inputs[0]
    if not target[0].is_shared and len(target[0].pending_readers()) == 1:
        return False
    span = _input_span(write, 0)
    return any(_reads(node, span, target) for node in trace.nodes)

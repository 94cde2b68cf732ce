"""Finds the pending reads that a write into memory would spoil."""

from __future__ import annotations

from .._core.spec import Spec
from .._schedule.steps import Decode, Gather, Write, copy_step
from . import base, claims, evaluate
from .base import Node, Storage, Tensor, Value
from .claims import active
from .state import graph, lock
from .walk import Walk

Span = tuple[int, int]  # From one address to just before another.

_MOST_READERS_TO_SPARE = 32  # Checking more on every write would cost more than running them.
_graph = graph


def _span(value: Value, offset: int, spec: Spec) -> Span:
    start = value.address + offset
    return start + spec.low * spec.itemsize, start + spec.high * spec.itemsize


def _input_span(node: Node, number: int) -> Span:
    """Return the bytes that a step may touch through one of its inputs, which is ready."""
    value, step = node.inputs[number], node.step
    assert step is not None
    has_offsets = type(step) is Gather or (type(step) is Write and len(node.inputs) > 2)
    if (number == 0 and has_offsets) or type(step) is Decode:
        return value.address, value.address + value.nbytes
    views = [each for each in step.operands if type(each) is Spec]
    return _span(value, node.offsets[number], views[number])


def _reads(node: Node, span: Span, ignored: Value | None, ignored_offset: int) -> bool:
    for number, value in enumerate(node.inputs):
        if value.step is None and not (value is ignored and node.offsets[number] == ignored_offset):
            start, stop = _input_span(node, number)
            if start < span[1] and span[0] < stop:
                return True
    return False


def make_exclusive(tensor: Tensor, is_whole: bool) -> None:
    """Make a tensor ready, and see that no tensor's pending work will read it, or all its storage."""
    value = evaluate.ready(tensor)
    is_shared = value.is_shared()
    if active:
        with lock:
            reader = claims.rival_reader(value)
        if reader is not None:
            reader.wait()
    if value.readers is None and not (is_shared and _graph.exposed):
        return
    with lock:
        readers = value.pending_readers()
        if is_shared:
            aliases = [
                each for each in _graph.exposed if each is not value and each.overlaps(value)
            ]
            readers += base.readers_of(aliases)
        if not is_whole and len(readers) <= _MOST_READERS_TO_SPARE:
            span = _span(value, tensor._offset * tensor._spec.itemsize, tensor._spec)
            readers = [node for node in readers if _reads(node, span, None, 0)]
        waiting = base.nearest_live(readers)
    readers = None  # type: ignore[assignment]  # Or what they read could not be freed on the way.
    if not waiting:
        return
    if is_shared or sum([node.nbytes for node in waiting]) <= value.nbytes:
        evaluate.evaluate(waiting)
    else:  # It is cheaper to leave the old bytes to the readers.
        tensor._storage.point_at(copy_of(tensor._storage))


def copy_of(storage: Storage) -> Value:
    """Return a ready copy of a storage's bytes."""
    whole = base.bytes_of(storage)
    return evaluate.ready(storage.value.device.run(copy_step(whole._spec, whole._spec), [whole]))


def leave_copy_to_readers(value: Value) -> None:
    """Let work that reads the host's shared memory stay pending, for when running it has failed."""
    with lock:
        readers = value.pending_readers()
        if value.device.rank == 0 and base.nearest_live(readers):
            twin = value.device.allocate(value.nbytes)
            twin.memory[:], twin.readers, value.readers = value.memory, value.readers, None
            for reader in readers:
                reader.inputs = [twin if old is value else old for old in reader.inputs]


def reads_elsewhere_in_target(walk: Walk) -> bool:
    """Say whether a write reads its target's bytes from any place but where the target starts."""
    write = walk.nodes[0]
    target = write.inputs[0]
    if target.uses == 1 and not target.is_shared():
        return False
    span = _input_span(write, 0)
    for node in walk.nodes:  # noqa: SIM110 (a generator would slow every partial write)
        if _reads(node, span, target, write.offsets[0]):
            return True
    return False

"""Finds the pending reads that a write into memory would spoil."""

from __future__ import annotations

from .._core.dtypes import uint8
from .._core.spec import Spec, spec_of
from .._schedule.steps import Decode, Gather, Write, copy_step
from . import base, claims, evaluate
from .base import Node, Storage, Tensor, Value
from .claims import active
from .state import graph, lock
from .walk import Walk

View = tuple[int, Spec]  # With the address of its first element.

_MOST_READERS_TO_SPARE = 32  # Checking more on every write would cost more than running them.
_graph = graph


def may_meet(first: View, second: View) -> bool:
    """Say whether two views may share a byte. Different columns of one matrix do not."""
    a, b, distance = first[1], second[1], second[0] - first[0]
    if (
        not a.low * a.itemsize - b.high * b.itemsize
        < distance
        < a.high * a.itemsize - b.low * b.itemsize
    ):
        return False
    for stride in b.strides:
        if stride > 1:
            period = stride * b.itemsize
            (low, high), (start, stop) = _within(a, period), _within(b, period)
            if high - low <= (distance + start - low) % period <= period - (stop - start):
                return False
    return True


def _within(spec: Spec, period: int) -> tuple[int, int]:
    """Return the bytes that a view spans, leaving out its steps by whole periods."""
    low, high = 0, spec.itemsize
    for dim, stride in enumerate(spec.strides):
        if stride * spec.itemsize % period:
            reach = stride * spec.itemsize * (spec.shape[dim] - 1)
            low, high = low + min(reach, 0), high + max(reach, 0)
    return low, high


def _input_view(node: Node, number: int) -> View:
    """Return what a step may touch through one of its inputs, which is ready."""
    value, step = node.inputs[number], node.step
    assert step is not None
    has_offsets = type(step) is Gather or (type(step) is Write and len(node.inputs) > 2)
    if (number == 0 and has_offsets) or type(step) is Decode:
        return value.address, spec_of(uint8, (value.nbytes,))
    views = [each for each in step.operands if type(each) is Spec]
    return value.address + node.offsets[number], views[number]


def _reads(node: Node, target: View, ignored: Value | None, ignored_offset: int) -> bool:
    for number, value in enumerate(node.inputs):
        is_ignored = value is ignored and node.offsets[number] == ignored_offset
        if value.step is None and not is_ignored and may_meet(_input_view(node, number), target):
            return True
    return False


def make_exclusive(tensor: Tensor, is_whole: bool) -> None:
    """Make a tensor ready, and see that no pending work will read it, or all its storage."""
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
            view = base.address_of(tensor), tensor._spec
            readers = [node for node in readers if _reads(node, view, None, 0)]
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
    view = _input_view(write, 0)
    for node in walk.nodes:  # noqa: SIM110 (a generator would slow every partial write)
        if _reads(node, view, target, write.offsets[0]):
            return True
    return False

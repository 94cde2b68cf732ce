"""Writes into real tensors, as if every earlier op had already run."""

from __future__ import annotations

from typing import Any

from .._backends.cpu import background
from .._core import layout
from .._core import spec as specs
from .._core.dtypes import uint8
from .._core.settings import settings
from .._core.spec import Spec
from .._kernel.primitives import Primitive
from .._schedule.program import Status
from .._schedule.steps import Write, copy_step
from . import base, bounds, evaluate, hazards, record, state
from .base import Storage, Tensor, Value
from .fusing import is_fusing
from .state import Context, graph, lock
from .walk import Walk

_MOST_SHARED_TO_SEARCH = 256
_MOST_STEPS = 1 << 12
_LONG = background.LONG
_IN_PLACE = int(Status.IN_PLACE)
_graph = graph
_steps: dict[tuple[Any, ...], Write] = {}
settings.listeners.append(_steps.clear)


def check_writable(value: Value) -> None:
    if value.is_read_only:
        raise RuntimeError("the tensor's memory is read-only; clone() it before writing")


def may_replace(storage: Storage) -> bool:
    """Say whether all of a storage may be overwritten by pointing it at a new value."""
    value = storage.value
    if value.is_read_only:
        check_writable(value)
    if value.exposure is None or not value.is_shared():
        if _graph.write_backs and storage in _graph.write_backs:
            state.current().has_work_due = True
        return value.packed is None
    if not (is_fusing() and settings.fuse) or len(_graph.shared) > _MOST_SHARED_TO_SEARCH:
        return False
    with lock:
        if [other for other in _graph.shared if other is not value and other.overlaps(value)]:
            return False
    state.current().has_work_due = True
    _graph.write_backs[storage] = value
    return True


def replace(storage: Storage, result: Tensor) -> None:
    """Let a storage take over a new tensor's value. Earlier readers keep the old one."""
    value = result._storage.value
    if value.step is not None:
        value.status |= _IN_PLACE  # type: ignore[attr-defined]
    storage.point_at(value)


def write_step(
    target: Spec, source: Spec, offsets: Spec | None, combine: Primitive | None
) -> Write:
    key = (target, source, offsets) if combine is None else (target, source, offsets, combine)
    step = _steps.get(key)
    if step is None:
        operands = target, source.broadcast_to(target.shape)
        if offsets is not None:
            operands += (offsets.broadcast_to(target.shape),)  # type: ignore[assignment]
        if len(_steps) > _MOST_STEPS:
            _steps.clear()
        result = specs.spec_of(target.dtype, target.shape)
        step = _steps[key] = Write("write", result, operands, 1, combine)
    return step


def write(
    target: Tensor,
    source: Tensor,
    offsets: Tensor | None,
    combine: Primitive | None,
    is_fresh: bool,
) -> None:
    """Write into a plain tensor's memory now. A fresh source is one that the caller gives up."""
    value = target._storage.value
    if value.is_read_only:
        check_writable(value)
    if is_fresh:
        source._storage.value.storage = None  # So it is no reason to run anything beforehand.
    hazards.make_exclusive(target, offsets is not None)
    operands = [target, source] if offsets is None else [target, source, offsets]
    if not _try_write(operands, combine):
        operands[1:] = [_ready_copy(each) for each in operands[1:]]
        hazards.make_exclusive(target, offsets is not None)
        _try_write(operands, combine)


def _ready_copy(tensor: Tensor) -> Tensor:
    own = tensor._spec
    spec = specs.spec_of(own.dtype, own.shape, layout.preserved_strides(own.shape, own.strides))
    twin = tensor._storage.value.device.run(copy_step(own, spec), [tensor])
    evaluate.ready(twin)
    return twin


def _try_write(operands: list[Tensor], combine: Primitive | None) -> bool:
    """Run a write, unless it would overwrite what it has yet to read."""
    target, source = operands[0], operands[1]
    offsets = operands[2]._spec if len(operands) > 2 else None
    step = write_step(target._spec, source._spec, offsets, combine)
    device = target._storage.value.device
    if device.write_now(step, operands):
        return True
    node: Any = record.record(device, step, operands)._storage.value  # No tensor holds it.
    return evaluate.run_write(node, _is_safe)


def _is_safe(walk: Walk) -> bool:
    if hazards.reads_elsewhere_in_target(walk):
        return False
    write = walk.nodes[0]
    if write.inputs[0].exposure is None:
        return True
    # Ctrl-C waits for a write into shared memory, so a slow source is best computed beforehand.
    cost = sum([node.step.cost * node.step.spec.numel for node in walk.nodes[1:]])
    return bool(cost <= 8 * max(_LONG, write.nbytes))


def run_what_is_due(context: Context) -> None:
    """Run what may not stay pending once a public op, or a `fuse` block, has ended."""
    if (context.exposed or _graph.write_backs) and not is_fusing():
        settle(context)
    if context.due:
        due, context.due = [reference() for reference in context.due], []
        evaluate.evaluate([node for node in due if node is not None and node.is_live()])
    bounds.sweep_if_due()
    context.has_work_due = bool(context.exposed or _graph.write_backs)


def settle(context: Context) -> None:
    """Run all the pending work that writes shared memory, and this thread's that reads it."""
    while _graph.write_backs:
        _write_back(context)
    try:
        with lock:
            waiting = base.nearest_live(base.readers_of(context.exposed))
        evaluate.evaluate(waiting)
    except BaseException:
        for value in context.exposed:
            hazards.leave_copy_to_readers(value)
        raise
    with lock:
        _graph.exposed.difference_update([v for v in context.exposed if not v.pending_readers()])
    context.exposed = []


def _write_back(context: Context) -> None:
    """Put the value that a shared storage points at into its own memory, once or not at all."""
    storage, latest, writes = None, None, context.writes
    try:
        with lock:
            for storage, own in reversed(_graph.write_backs.items()):
                latest, storage.value = storage.value, own
                break
        if storage is not None:
            if latest is not None and latest is not own:
                _copy_into(storage, latest)
            _graph.write_backs.pop(storage, None)
    except BaseException:
        background.finish(background.kernels)
        if storage is not None and latest is not None and context.writes == writes:
            storage.point_at(latest)  # A copy that was not a kernel's may be repeated.
        raise


def _copy_into(storage: Storage, value: Value) -> None:
    dtype = uint8 if value.step is None else value.step.spec.dtype
    flat = specs.spec_of(dtype, (value.nbytes // dtype.itemsize,))
    source = base.holding(value, flat)
    source._storage.point_at(value)
    # With readers it must count as held, or one of them could take its memory.
    with lock:
        is_fresh = not value.pending_readers()
    write(base.over(storage, flat), source, None, None, is_fresh)

"""Records steps, as values that are pending."""

from __future__ import annotations

from typing import Any
from weakref import ref

from .._backends.events import observers
from .._core import native
from .._core.settings import settings
from .._schedule.steps import Gather, Number, Step
from . import base, bounds, evaluate, execution, state
from .base import Node, Tensor, TensorBase, Value
from .device import DeviceInterface, refuse_mix
from .state import Context, graph, lock

_FIRST_PRUNING = 32
_FEWEST_TO_CUT = bounds.PIECE
_graph = graph


def record(
    device: DeviceInterface, step: Step, operands: list[Any], is_due: bool = False
) -> Tensor:
    """Return a tensor that holds `step`, pending, on the values that `operands` have now.

    If it `is_due` and no operand is pending, it runs when the public op ends.
    """
    context, stream = state.current(), device.stream()
    serial = earliest = _graph.serial + 1
    weight, cut = 0, None
    for each in operands:
        if not isinstance(each, TensorBase):
            continue
        operand = each
        value = operand._storage.value
        if value.device is not device:
            refuse_mix(device, value.device)
        if value.step is None:
            if value.fence is not None:
                value.wait()
        elif value.packed is not None:
            return record(device, step, _decoding(step, operands), is_due)
        else:
            node: Any = value
            is_stale = node.evaluations != _graph.evaluations
            if node.stream is not stream or (is_stale and bounds.is_loop_state(node)):
                evaluate.evaluate([node])
            else:
                weight += node.weight
                earliest = min(earliest, node.earliest)
                if node.cut is not None and (cut is None or node.cut[0] < cut[0]):
                    cut = node.cut

    node = Node.__new__(Node)
    node.device, node.stream, node.step, node.nbytes = device, stream, step, step.spec.nbytes
    node.serial, node.earliest, node.cut = serial, earliest, cut
    node.weight = min(weight, serial - earliest)
    if node.weight > _FEWEST_TO_CUT:
        bounds.flush_if_deep(node, step, operands)
    weight = node.weight
    node.evaluations, node.weight = _graph.evaluations, weight + step.weight
    if context.forward_line is not None:
        node.origin = context.forward_line
    elif observers:
        node.origin = state.calling_line()
    result = base.holding(node, step.spec)
    node.storage, reference = native.weak_reference(result._storage), native.weak_reference(node)
    with lock:
        _graph.serial += step.weight
        _link(context, node, reference, operands)
        _graph.nodes.append(reference)
    if (is_due and not weight) or not settings.fuse:
        context.due.append(reference)
        context.has_work_due = True
    elif len(_graph.nodes) > _graph.next_sweep:
        context.has_work_due = True
    return result


def _link(context: Context, node: Node, reference: ref[Node], operands: list[Any]) -> None:
    node.inputs, node.offsets = [], []
    for place, kind in enumerate(node.step.operands):  # type: ignore[union-attr]
        if type(kind) is Number:
            if node.scalars is None:
                node.scalars = []
            number = kind
            node.scalars.append(number.convert(operands[place]))
            continue
        operand = operands[place]
        value, offset = operand._storage.value, operand._offset
        node.inputs.append(value)
        node.offsets.append(offset * operand._spec.itemsize if offset else 0)
        if value.step is None:
            _note_buffer(context, value, operand)
        if value.readers is None:
            value.readers = [reference]
        else:
            value.readers.append(reference)
            count = len(value.readers)
            if count >= _FIRST_PRUNING and not count & (count - 1):
                value.pending_readers()


def _note_buffer(context: Context, value: Value, operand: Tensor) -> None:
    if value.storage is None:
        value.storage = native.weak_reference(operand._storage)
    if value.is_shared():
        _graph.exposed.add(value)
        if value not in context.exposed:
            context.exposed.append(value)
        context.has_work_due = True
    if not value.is_counted:
        execution.charge(context, value)


def _decoding(step: Step, operands: list[Any]) -> list[Any]:
    """Put a step that decodes in place of each quantized operand."""
    plain = list(operands)
    for number, operand in enumerate(operands):
        if isinstance(operand, TensorBase) and (packed := operand._storage.value.packed):
            plain[number] = packed.decoded(operand, is_whole=type(step) is Gather)  # type: ignore[arg-type]
    return plain


def flush(stream: Any) -> None:
    """Launch all the work that was recorded for a stream, and that a tensor still needs."""
    evaluate.evaluate([n for n in bounds.pending_nodes() if n.stream is stream and n.is_live()])

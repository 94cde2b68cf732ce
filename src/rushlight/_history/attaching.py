"""Gives an op's results their nodes, once it has run."""

from __future__ import annotations

import weakref
from typing import Any

from .._backends.events import observers
from .._lazy import state
from .._lazy.base import Tensor
from .._lazy.state import Context, graph
from . import edges, recorder
from .edges import INFERENCE
from .nodes import Node, OpNode
from .programs import NO_HISTORY, NO_INPUT, Program, View

_graph = graph


def sources_of(context: Context, tensors: list[Any], outputs: list[int]) -> list[Any] | None:
    """Return the node of each tensor to be followed, or None if none is. List their outputs."""
    if context.is_inference or not (context.is_grad_enabled or context.levels):
        return None
    nodes, is_any = [], False
    for tensor in tensors:
        node = edges.node_of(tensor)
        if node is not None and not (
            (node.requires_grad and context.is_grad_enabled) or (context.levels and node.tangents)
        ):
            node = None
        nodes.append(node)
        outputs.append(0 if node is None else tensor._output)
        is_any = is_any or node is not None
    return nodes if is_any else None


def attach(
    context: Context,
    program: Program,
    result: Any,
    saved: list[Any],
    tensors: list[Any],
    sources: list[Any],
    outputs: list[int],
    batches: tuple[Any, ...],
) -> None:
    """`sources` and `outputs` are from before the op. Its write, if any, has been counted."""
    node = None
    if program.specs:
        node = _op_node(context, program, saved, tensors, sources, outputs, batches)
    written = program.written
    if type(written) is View:
        viewed = _view_node(context, program, written, sources[0], outputs[0], 0)
        edges.note_new_layout(tensors[0], viewed)
    elif written != NO_HISTORY:
        edges.note_write(tensors[0], node, written)  # type: ignore[arg-type]
        if saved and not batches:
            _note_written_view(node, tensors[0])  # type: ignore[arg-type]
    for number, tensor in enumerate(recorder.tensors_in(result)):
        history = program.results[number]
        if type(history) is View:
            view = history
            source = tensors[view.input]
            signs = edges.signs_between(source, tensor)
            tensor._node = _view_node(context, program, view, source._node, source._output, signs)
            tensor._output = 0
            edges.mark_view(tensor, source)
        elif history != NO_HISTORY:
            tensor._node, tensor._output = node, history


def _note_written_view(node: OpNode, target: Tensor) -> None:
    """A second derivative must reach a saved result as its user does: by way of the view's base."""
    own = target._node
    if target._base is not None and own is not None and own is not node and node.requires_grad:
        node.written_view = weakref.ref(own)  # That node holds this one.


def _view_node(
    context: Context, program: Program, view: View, source: Any, output: int, signs: int
) -> Any:
    name, is_recorded = program.name, context.is_grad_enabled
    return edges.view_node(
        name, source, output, view.base, view.spec, view.shift, signs, is_recorded
    )


def _op_node(
    context: Context,
    program: Program,
    saved: list[Any],
    tensors: list[Any],
    sources: list[Any],
    outputs: list[int],
    batches: tuple[Any, ...],
) -> OpNode:
    node = OpNode.__new__(OpNode)
    node.name, node.program, node.saved = program.name, program, saved
    node.specs, node.devices = program.specs, program.devices
    node.link(sources, outputs, batches)
    for number in program.unused:
        sources[number] = None
    if saved:
        _note_versions(node, tensors)
    note_origin(node, program.is_small)
    if context.levels:
        edges.finish(context, node, context.is_grad_enabled)
    if context.saved_hooks is not None and node.saved:
        node.saved, node.unpack = context.saved_hooks.pack_all(_as_given(node, tensors))
        node.counters = []
    return node


def note_origin(node: Node, is_small: bool) -> None:
    """Note where in the user's code a node is being made, if anything may come to ask."""
    if observers or not is_small:
        node.origin = state.BACKWARD_OF + state.calling_line()
    if _graph.detects_anomalies:
        node.stack = state.calling_stack()


def counter_for(tensor: Tensor) -> Any:
    """Return what will tell whether a tensor that is being saved has been changed."""
    if tensor._counter is INFERENCE:
        context = state.current()
        if context.transforms or context.levels:
            return tensor._storage
        raise RuntimeError(
            "Inference tensors cannot be saved for backward; use a clone() of this one, or "
            "no_grad() in place of inference_mode()"
        )
    return edges.counter_of(tensor)


def _note_versions(node: OpNode, tensors: list[Any]) -> None:
    node.counters, node.versions = [], []
    for number, tensor in enumerate(node.saved):  # type: ignore[arg-type]
        input = node.program.saved_inputs[number]
        counter = tensor._storage if input == NO_INPUT else counter_for(tensors[input])
        node.counters.append(counter)
        node.versions.append(counter.version)


def _as_given(node: OpNode, tensors: list[Any]) -> list[Any]:
    """Hooks get the user's own tensor where they can, so that they can tell a weight, say."""
    found = []
    for number, tensor in enumerate(node.saved):  # type: ignore[arg-type]
        input = node.program.saved_inputs[number]
        if input != NO_INPUT and (input or node.program.written == NO_HISTORY):
            given = tensors[input]
            if given._spec is tensor._spec and given._offset == tensor._offset:
                tensor = given
        found.append(tensor)
    return found

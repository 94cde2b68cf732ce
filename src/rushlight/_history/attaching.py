"""Gives an op's results their nodes, once it has run."""

from __future__ import annotations

from typing import Any

from .._backends.events import observers
from .._lazy import state
from .._lazy.base import Tensor, TensorBase
from .._lazy.state import Context, graph
from . import edges
from .edges import INFERENCE
from .nodes import OpNode
from .programs import NO_HISTORY, Program, View
from .recorder import tensors_in

_graph = graph


def sources_of(context: Context, tensors: list[Any], outputs: list[int]) -> list[Any] | None:
    """Return each tensor's node if it has to be followed, and list their outputs. None means none."""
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
    """`sources` and `outputs` are from before the op. Its write, if any, has yet to be counted."""
    node = None
    if program.specs:
        node = _op_node(context, program, saved, tensors, sources, outputs, batches)
    target = tensors[0]
    if type(program.written) is View:
        edges.set_node(target, _view_node(context, program, program.written, target, 0), 0)
    elif program.written != NO_HISTORY:
        edges.note_write(target, node, program.written)  # type: ignore[arg-type]
    results = [result] if isinstance(result, TensorBase) else list(tensors_in(result))
    for number, tensor in enumerate(results):
        if (
            node is not None
            and not number
            and (observers or tensor._storage.value.step is not None)
        ):
            node.origin = f"backward of {state.calling_line()}"
        history = program.results[number]
        if type(history) is View:
            source = tensors[history.input]
            signs = source._signs ^ tensor._signs if history.base.dtype is history.spec.dtype else 0
            tensor._node, tensor._output = _view_node(context, program, history, source, signs), 0
            edges.mark_view(tensor, source)
        elif history != NO_HISTORY:
            tensor._node, tensor._output = node, history


def _view_node(context: Context, program: Program, view: View, source: Tensor, signs: int) -> Any:
    _, base, spec, shift = view
    return edges.view_node(
        program.name,
        source._node,
        source._output,
        base,
        spec,
        shift,
        signs,
        context.is_grad_enabled,
    )  # type: ignore[arg-type]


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
    if saved:
        _note_versions(node, saved, tensors)
    if _graph.detects_anomalies:
        node.stack = state.calling_stack()
    if context.levels:
        edges.finish(context, node, context.is_grad_enabled)
    if context.saved_hooks is not None and node.saved:
        node.saved, node.unpack = context.saved_hooks.pack_all(saved)
        node.counters = []
    return node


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


def _note_versions(node: OpNode, saved: list[Any], tensors: list[Any]) -> None:
    counters, versions = [], []
    for tensor in saved:
        counter = tensor._storage
        for given in tensors:
            if given._counter is not None and given._storage is counter:
                counter = counter_for(given)
        counters.append(counter)
        versions.append(counter.version)
    if node.program.kept_result != NO_HISTORY:
        versions[node.program.kept_result] += 1
    node.counters, node.versions = counters, versions

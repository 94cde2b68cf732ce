"""Keeps pending work within bounds, so that nobody has to call `evaluate`."""

from __future__ import annotations

from typing import Any

from .._schedule.steps import Step
from . import base, evaluate, state
from .base import Node, TensorBase, Value
from .execution import MOST_HELD_BYTES
from .state import graph, lock

# The weight of the steps pending below one value. A long kernel is slow to compile, which only size
# repays. A loop goes in shorter pieces.
MOST_PENDING_STEPS = 128
MOST_PENDING_STEPS_IF_LARGE = 512
PIECE = 48
MOST_PENDING_VALUES = 1 << 13  # In all. Each takes about 700 bytes.
_LARGE = 1 << 16
_BEYOND_CACHE = 1 << 20
_MOST_GROWTH = 8  # A result that outgrows every input by more, as a broadcast can, is not stored.
_MOST_SEARCHED = 32
_SMALL_RESULT = 4096  # In bytes.
_FEWEST_BETWEEN_SWEEPS = 1024
_graph = graph


def flush_if_deep(node: Node, step: Step, operands: list[Any]) -> None:
    """Run what is pending below a new node if that is much. Its `weight` is at least that much.

    The node at which a chain outgrows a piece notes its place in the program, as `cut`, and its
    readers inherit that. If the chain comes back there, it is a loop. That is cut at the same place
    each time, so that all its pieces share one plan and its kernels.
    """
    limit = MOST_PENDING_STEPS_IF_LARGE if step.size >= _LARGE else MOST_PENDING_STEPS
    piece = PIECE * (4 if step.size >= _BEYOND_CACHE else 1)
    if node.weight <= piece:
        return
    cut, is_over = node.cut, node.weight > limit
    is_again = cut is not None and step.name == cut[1] and state.calling_site() == cut[2]
    if not (is_over or is_again or cut is None):
        return
    values = [each._storage.value for each in operands if isinstance(each, TensorBase)]
    node.weight, largest = _survey(values)
    if node.weight <= (piece if is_again or cut is None else limit) * 3 // 4:
        return
    if not is_again:
        node.cut = node.serial, step.name, state.calling_site()
        if node.weight <= limit * 3 // 4:
            return
    pending = [value for value in values if value.step is not None]
    if node.weight > 2 * limit or all([each.nbytes <= _MOST_GROWTH * largest for each in pending]):
        evaluate.evaluate(pending, True)
        node.weight, node.earliest = 0, node.serial


def _survey(values: list[Value]) -> tuple[int, int]:
    """Return the weight that is really pending, and the size of its largest input."""
    found, stack = set(), list(values)
    weight = largest = 0
    with lock:
        while stack:
            value = stack.pop()
            if value in found:
                continue
            found.add(value)
            inputs = value.inputs if isinstance(value, Node) else []
            stack += inputs
            if value.step is not None:
                weight += value.step.weight
            if not inputs:
                largest = max(largest, value.nbytes)
    return weight, largest


def is_loop_state(node: Node) -> bool:
    """Say whether a value that has outlasted an evaluation alone keeps a buffer of its own size.

    Such a value is a loop's state. Left alone, it would grow a longer chain, and a new kernel, each
    time round.
    """
    node.evaluations, below = _graph.evaluations, [node]
    for each in below:
        for value in each.inputs:
            if value.step is None:
                if value.nbytes == node.nbytes and not value.is_live():
                    return True
            elif len(below) < _MOST_SEARCHED and not value.is_live():
                below.append(value)  # type: ignore[arg-type]
    return False


def run_if_that_frees(tensors: list[Any]) -> None:
    """Run what is pending for some tensors, if it alone keeps more memory than they would take."""
    pending = [each._storage.value for each in tensors if each._storage.value.step is not None]
    found, stack, held = set(pending), pending[:], 0
    with lock:
        while stack:
            value = stack.pop()
            if value.step is None:
                held += 0 if value.is_live() else value.nbytes
            elif isinstance(value, Node):
                stack += [each for each in value.inputs if each not in found]
                found.update(value.inputs)
    found = value = None  # type: ignore[assignment]  # Or they could not be freed on the way.
    if held > sum([each.nbytes for each in pending]):
        evaluate.evaluate(pending)


def pending_nodes() -> list[Node]:
    """Return every pending value, the oldest first."""
    found, kept = [], []
    with lock:
        for reference in _graph.nodes:
            node = reference()
            if node is not None and node.step is not None:
                found.append(node)
                kept.append(reference)
        _graph.nodes = kept
    return found


def sweep_if_due() -> None:
    """Run the work that alone keeps memory alive, if that frees enough."""
    if 2 * _graph.charged <= MOST_HELD_BYTES and len(_graph.nodes) <= _graph.next_sweep:
        return
    _graph.charged = 0
    evaluate.evaluate(_worth_running())
    count = len(pending_nodes()) if len(_graph.nodes) > MOST_PENDING_VALUES else len(_graph.nodes)
    _graph.next_sweep = count + max(count // 2, _FEWEST_BETWEEN_SWEEPS)


def _worth_running() -> list[Node]:
    nodes, orphans = pending_nodes(), set()
    held = largest = 0
    with lock:
        for node in nodes:
            for value in node.inputs:
                if value.step is None and not value.is_live() and value not in orphans:
                    orphans.add(value)
                    held, largest = held + value.nbytes, max(largest, value.nbytes)
        allowed = max(MOST_HELD_BYTES, largest)
        if held > allowed:
            dependents = base.nearest_live(base.readers_of(orphans))
            if held - sum([node.nbytes for node in dependents]) > allowed:
                return dependents
            return [node for node in dependents if 2 * node.nbytes <= largest]
    if len(nodes) > MOST_PENDING_VALUES:
        return [node for node in nodes if node.nbytes <= _SMALL_RESULT and node.is_live()]
    return []

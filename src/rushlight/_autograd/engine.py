"""Sends gradients back through the graph, from the newest node to the oldest."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from .._batching.levels import handed_over, only
from .._batching.unwrapping import merged
from .._core.spec import spec_of
from .._history import edges
from .._history.nodes import Leaf, Node, OpNode, ViewNode, WriteNode
from .._history.programs import NO_HISTORY, View
from .._history.windows import window_of
from .._lazy import base, state
from .._lazy.base import Tensor
from .._lazy.state import Context, graph
from . import hooks as hooking
from .pulling import change_signs, fit, join_views, own_copy, pull_program, split_write

Edge = tuple[Node, int]

_FIRST = itemgetter(0)
_graph = graph


class Parts:
    """The gradients of some views of a tensor, which wait to be joined all at once."""

    __slots__ = ("dense", "grads", "numel", "windows")

    def __init__(self, dense: Tensor | None) -> None:
        self.dense, self.numel = dense, 0
        self.windows: list[Any] = []
        self.grads: list[Tensor] = []

    def joined(self) -> Tensor:
        return join_views(self.dense, self.windows, self.grads)


class Pass:
    """One backward pass. With `targets`, it goes only where they need it to.

    It adds to the leaves' `grad` if it `accumulates`, and else keeps the targets' in `found`.
    """

    def __init__(
        self, targets: list[Edge] | None, accumulates: bool, retains: bool, creates: bool
    ) -> None:
        self.accumulates, self.retains, self.creates = accumulates, retains, creates
        self.found: dict[Edge, Tensor] = {}
        self.callbacks: list[Callable[[], object]] = []  # For when it has ended.
        self.notes: dict[Any, Any] = {}  # What others keep for as long as it lasts.
        self._targets = None if targets is None else {node for node, _ in targets}
        self._wanted: set[Node] | None = None  # The nodes that lead to a target, or are one.
        self._reached: dict[Node, int] = {}
        self._pending: dict[Node, list[Any]] = {}

    def run(self, roots: list[Edge], grads: list[Tensor]) -> None:
        context = state.current()
        outer = context.backward, context.is_grad_enabled, context.modes, context.forward_line
        try:
            context.backward, context.is_grad_enabled, context.modes = self, self.creates, []
            order = self._in_order([node for node, _ in roots])
            for number, (node, output) in enumerate(roots):
                self._send(context, None, node, output, grads[number], None)
            while order:
                self._visit(context, order.pop()[1])
            for callback in self.callbacks:  # The list may grow meanwhile.
                callback()
        finally:
            context.backward, context.is_grad_enabled, context.modes, context.forward_line = outer
            self._pending, self.notes = {}, {}

    def will_reach(self, node: Node) -> bool:
        return node in self._reached and (self._wanted is None or node in self._wanted)

    def _in_order(self, roots: list[Node]) -> list[tuple[int, Node]]:
        """List the nodes, the last to run first. A leaf runs as soon as it has all its gradient."""
        targets, oldest = self._targets, 0
        if targets is not None and Leaf not in map(type, targets):
            oldest = min([node.serial for node in targets])
        ranks, stack = {}, []
        for node in roots:
            if node not in ranks:
                ranks[node] = 2 * node.serial
                stack.append(node)
        while stack:
            node = stack.pop()
            for edge in node.edges:
                if edge is None or not edge.requires_grad or edge.serial < oldest:
                    continue
                if type(edge) is Leaf:
                    rank = ranks.get(edge)
                    if rank is None or rank > 2 * node.serial:
                        ranks[edge] = 2 * node.serial - 1
                elif edge not in ranks:
                    ranks[edge] = 2 * edge.serial
                    stack.append(edge)
        order = [(rank, each) for each, rank in ranks.items()]
        order.sort(key=_FIRST)
        self._reached = ranks
        if targets is not None:
            wanted = self._wanted = set(targets)
            for _, node in order:
                if not wanted.isdisjoint(node.edges):
                    wanted.add(node)
        return order

    def _send(
        self,
        context: Context,
        sender: Node | None,
        node: Node,
        output: int,
        grad: Tensor,
        window: Any,
    ) -> None:
        """Add to the gradient of a node's output, or of a window on it."""
        if node.batches or (sender is not None and sender.batches):
            grad = handed_over(context, grad, sender, node)
        if window is None:
            grad = _fitted(grad, node, output)
        grads = self._pending.get(node)
        if grads is None:
            grads = self._pending[node] = [None] * (1 if type(node) is Leaf else len(node.specs))
        known = grads[output]
        if type(known) is not Parts:
            if window is None:
                grads[output] = grad if known is None else known + grad
                return
            known = grads[output] = Parts(known)
        parts = known
        if window is None:
            parts.dense = grad if parts.dense is None else parts.dense + grad
            return
        parts.windows.append(window)
        parts.grads.append(grad)
        parts.numel += grad._spec.numel
        if parts.numel > 2 * window.holder.numel:
            grads[output] = parts.joined()

    def _visit(self, context: Context, node: Node) -> None:
        grads = self._pending.pop(node, None)
        if grads is None:
            return
        context.forward_line = node.origin
        for output, grad in enumerate(grads):
            if type(grad) is Parts:
                parts = grad
                grads[output] = _fitted(parts.joined(), node, output)
        hooks = node.hooks
        if hooks is not None:
            self._through_output_hooks(hooks, grads)
        if not self.accumulates and node in self._targets:  # type: ignore[operator]
            for output, grad in enumerate(grads):
                self.found[node, output] = grad
        if type(node) is Leaf:
            if self.accumulates and (self._wanted is None or node in self._wanted):
                _reach_leaf(node, grads, self.creates)
            return
        needs = []
        for edge in node.edges:
            is_wanted = edge is not None and (self._wanted is None or edge in self._wanted)
            needs.append(is_wanted and edge.requires_grad)
        if True not in needs:
            return
        if type(node) is ViewNode and hooks is None:
            view = node
            grad = change_signs(grads[0], view.signs) if view.signs else grads[0]
            window = window_of(view.base, view.specs[0], view.shift)
            self._send(context, node, node.edges[0], node.outputs[0], grad, window)
            return
        if node.batches:  # What it runs is back inside those levels.
            with only(merged([context.batches, node.batches])):
                results = _pulled(node, grads, tuple(needs))
        else:
            results = _pulled(node, grads, tuple(needs))
        if not self.retains:
            node.release()
        grads = None
        for number, grad in enumerate(results):
            if grad is not None and needs[number]:
                self._send(context, node, node.edges[number], node.outputs[number], grad, None)

    def _through_output_hooks(self, hooks: Any, grads: list[Any]) -> None:
        for output, table in list(hooks.on_outputs.items()):
            if grads[output] is not None:
                grads[output] = hooking.through_tensor_hooks(table, grads[output])
        for leaf, output in list(hooks.retained.items()):
            if grads[output] is not None:
                _accumulate(leaf, grads[output], True)


def _fitted(grad: Tensor, node: Node, output: int) -> Tensor:
    """Autocast, for one, lets a tensor of another type stand for the one that gets the gradient."""
    if type(node) is Leaf:
        leaf = node
        tensor = leaf.tensor()
        if tensor is None:
            return grad
        spec, device = tensor._spec, tensor._storage.value.device
    else:
        spec, device = node.specs[output], node.devices[output]
    if grad._spec.dtype is spec.dtype and (device is None or device is grad._storage.value.device):
        return grad
    return fit(grad, spec_of(spec.dtype, grad._spec.shape), device)


def _pulled(node: Node, grads: list[Any], needs: tuple[bool, ...]) -> list[Any]:
    hooks = node.hooks
    if hooks is not None:
        grads = hooking.through_node_hooks(hooks.before, grads)
    try:
        results = pull(node, grads, needs)
        if _graph.checks_for_nan:
            _check_for_nan(node, results)
    except Exception:
        if node.stack is not None:
            stack = "".join(traceback.format_list(node.stack))
            state.warn(
                f"Error detected in {shown_name(node)}. Traceback of forward call that caused the "
                f"error:\n{stack}"
            )
        raise
    return results if hooks is None else hooking.through_node_hooks(hooks.after, results, grads)


def _check_for_nan(node: Node, grads: list[Any]) -> None:
    for number, grad in enumerate(grads):
        if grad is not None and grad.isnan().any():
            raise RuntimeError(
                f"Function '{shown_name(node)}' returned nan values in its {number}th output."
            )


def shown_name(node: Node) -> str:
    """Return the name that PyTorch would give it, more or less."""
    name = node.name
    return (
        name if name.endswith(("Backward", "Grad")) else f"{name.title().replace('_', '')}Backward0"
    )


def pull(node: Node, grads: list[Any], needs: tuple[bool, ...]) -> list[Any]:
    """Return the gradient of each edge that `needs` one, given some of the outputs'."""
    first = None
    for grad in grads:
        first = grad if first is None else first
    kind = type(node)
    if first is None and kind in (OpNode, ViewNode, WriteNode):
        return [None] * len(needs)
    if kind is OpNode:
        own = node
        return pull_program(first, own.program, needs, saved_by(own), grads)
    if kind is ViewNode:
        view = node
        grad = change_signs(first, view.signs) if view.signs else first
        window = window_of(view.base, view.specs[0], view.shift)
        return [grad if window is None else join_views(None, [window], [grad])]
    if kind is WriteNode:
        write = node
        window = window_of(write.specs[0], write.view, write.shift)
        rest, part = split_write(first, window, needs[0])
        return [rest, change_signs(part, write.signs) if write.signs else part]
    return node.pull(grads, needs)


def check_versions(node: Node, saved: list[Any], counters: list[Any], versions: list[int]) -> None:
    if saved is None:
        raise RuntimeError(
            "Trying to backward through the graph a second time (or directly access saved tensors "
            f"after they have already been freed): {shown_name(node)} let go of its tensors in the "
            "first pass. Give that one retain_graph=True."
        )
    for number, counter in enumerate(counters):
        if counter is not None and counter.version != versions[number]:
            raise RuntimeError(
                "one of the variables needed for gradient computation has been modified by an "
                f"inplace operation: the {saved[number]._spec} that {shown_name(node)} saved is at "
                f"version {counter.version}; expected version {versions[number]} instead. "
                "autograd.set_detect_anomaly(True) shows the line that saved it."
            )


def saved_by(node: OpNode) -> list[Any]:
    """Return a node's saved tensors. They have their history if what follows may need it."""
    saved: Any = node.saved
    if saved is None or node.counters:
        check_versions(node, saved, node.counters, node.versions)
    if node.unpack is not None:
        saved = [node.unpack(each) for each in saved]
    context = state.current()
    if not (context.is_grad_enabled or context.levels):
        return saved  # type: ignore[no-any-return]
    return [with_history(node, each, node.program.saved[n]) for n, each in enumerate(saved)]


def with_history(node: OpNode, saved: Tensor, history: Any) -> Tensor:
    tensor = base.over(saved._storage, saved._spec, saved._offset)
    if type(history) is View:
        source, output = node.edges[history.input], node.outputs[history.input]
        if window_of(history.base, history.spec, history.shift) is not None:
            _, whole, spec, shift = history
            source, output = (
                edges.view_node("alias", source, output, whole, spec, shift, 0, True),
                0,
            )
        tensor._node, tensor._output = source, output
    elif history != NO_HISTORY:
        tensor._node, tensor._output = node, history
    return tensor


def _reach_leaf(leaf: Leaf, grads: list[Any], creates: bool) -> None:
    tensor, hooks = leaf.tensor(), leaf.hooks
    if tensor is None or tensor._node is not leaf:
        return
    if hooks is not None:
        grads = hooking.through_node_hooks(hooks.before, grads)
    if grads[0] is not None:
        _accumulate(leaf, grads[0], creates)
    if hooks is not None:
        for hook in list(hooks.accumulated.values()):
            if hook(tensor) is not None:
                raise RuntimeError("Tensor post accumulate grad hooks should return None.")
        hooking.through_node_hooks(hooks.after, [], grads)


def _accumulate(leaf: Leaf, grad: Tensor, is_replaced: bool) -> None:
    """A first gradient is copied, since others may share it, and is laid out as its tensor is."""
    tensor = leaf.tensor()
    if tensor is None:
        return
    if leaf.grad is None:
        spec = tensor._spec
        first = own_copy(grad, spec if spec.is_dense else spec_of(spec.dtype, spec.shape))
        if leaf.grad is None:  # Another thread may have got there meanwhile.
            leaf.grad = first
            return
    if is_replaced:
        leaf.grad = leaf.grad + grad
    else:
        leaf.grad.add_(grad)

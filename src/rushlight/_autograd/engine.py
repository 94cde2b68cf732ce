"""Sends gradients back through the graph, from the newest node to the oldest."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from .._batching.levels import handed_over, only
from .._batching.unwrapping import merged
from .._core.spec import spec_of
from .._dispatch.signatures import plain_classes
from .._history import edges
from .._history.nodes import Leaf, Node, OpNode, ViewNode, WriteNode
from .._history.programs import NO_HISTORY, View
from .._history.windows import window_of
from .._lazy import base, bounds, state
from .._lazy.base import Tensor
from .._lazy.state import Context, graph
from . import hooks as hooking
from . import owning
from .pulling import change_signs, fit, join_views, pull_program, split_write

Edge = tuple[Node, int]

_FIRST = itemgetter(0)
_graph, _plain_classes = graph, plain_classes


class Parts:
    """The gradients of some views of a tensor, which wait to be joined all at once."""

    __slots__ = ("grads", "numel", "whole", "windows")

    def __init__(self, whole: Tensor | None) -> None:
        self.whole, self.numel = [whole], 0  # The gradient of the tensor itself.
        self.windows: list[Any] = []
        self.grads: list[Tensor] = []

    def joined(self, node: Node) -> Tensor:
        has_plain = self.whole[0] is not None and not node.batches
        is_spare = has_plain and owning.may_overwrite(self.whole, 0)
        grads, self.grads = self.grads, []
        return join_views(self.whole.pop(), self.windows, grads, is_spare)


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
        self.has_targets = targets is not None
        self._targets: dict[Node, set[int]] = {}  # Which outputs of each node.
        for node, output in targets or ():
            self._targets.setdefault(node, set()).add(output)
        self._filled: list[Any] = []  # The leaves whose `grad` it has left pending.
        self._wanted: set[Node] | None = None  # The nodes that lead to a target, or are one.
        self._reached: dict[Node, int] = {}
        self._pending: dict[Node, list[Any]] = {}

    def run(self, roots: list[Edge], grads: list[Tensor]) -> None:
        context = state.current()
        outer = context.backward, context.forward_line, context.modes
        outer_modes = context.is_grad_enabled, context.is_inference
        try:
            context.backward, context.modes = self, []
            context.is_grad_enabled, context.is_inference = self.creates, False
            order = self._in_order([node for node, _ in roots])
            for number, (node, output) in enumerate(roots):
                if self.will_reach(node):
                    self._send(context, None, node, output, grads[number], None)
            while order:
                self._visit(context, order.pop()[1])
            context.forward_line = outer[1]
            self._hand_over(context)
            for callback in self.callbacks:  # The list may grow meanwhile.
                callback()
        finally:
            context.backward, context.forward_line, context.modes = outer
            context.is_grad_enabled, context.is_inference = outer_modes
            self._pending, self._reached, self.notes = {}, {}, {}

    def _hand_over(self, context: Context) -> None:
        """Make what it has found fit to give to a user, and keep no activation alive for long."""
        for edge in [] if context.batches else list(self.found):
            grads = [self.found.pop(edge)]
            make_own(grads, 0, *edge)
            self.found[edge] = grads[0]
        if self._filled:
            bounds.run_if_that_frees([leaf.grad for leaf in self._filled if leaf.grad is not None])

    def will_reach(self, node: Node) -> bool:
        return node in self._reached and (self._wanted is None or node in self._wanted)

    def _in_order(self, roots: list[Node]) -> list[tuple[int, Node]]:
        """List the nodes, the last to run first. A leaf runs as soon as it has all its gradient."""
        targets, oldest = self._targets, 0
        if targets and Leaf not in map(type, targets):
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
        if targets:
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
        if type(grad) not in _plain_classes:
            grad = edges.viewed_as(grad, base.public_class())
        if node.batches or (sender is not None and sender.batches):
            grad = handed_over(context, grad, sender, node)
        if window is None:
            grad = _fitted(grad, node, output)
        grads = self._grads_for(node)
        known = grads[output]
        if type(known) is not Parts:
            if window is None:
                grads[output] = grad if known is None else known + grad
                return
            known = grads[output] = Parts(known)
        parts = known
        if window is None:
            parts.whole[0] = grad if parts.whole[0] is None else parts.whole[0] + grad
            return
        parts.windows.append(window)
        parts.grads.append(grad)
        parts.numel += grad._spec.numel
        if parts.numel > 2 * window.holder.numel:
            grads[output] = parts.joined(node)

    def _grads_for(self, node: Node) -> list[Any]:
        """Return the gradients of a node's outputs so far. It will now be visited."""
        grads = self._pending.get(node)
        if grads is None:
            grads = self._pending[node] = [None] * (1 if type(node) is Leaf else len(node.specs))
        return grads

    def _needs_of(self, node: Node) -> tuple[bool, ...]:
        needs = []
        for edge in node.edges:
            is_wanted = edge is not None and (self._wanted is None or edge in self._wanted)
            needs.append(is_wanted and edge.requires_grad)
        return tuple(needs)

    def _visit(self, context: Context, node: Node) -> None:
        """No variable here may hold a gradient, or `owning` would take it to be shared."""
        grads = self._pending.pop(node, None)
        if grads is None:
            return
        context.forward_line = node.origin
        for output in range(len(grads)):
            if type(grads[output]) is Parts:
                parts = grads[output]
                grads[output] = _fitted(parts.joined(node), node, output)
        needs = self._needs_of(node)
        goes_on = True in needs
        is_sought = not self.accumulates and node in self._targets
        if is_sought and goes_on:  # PyTorch reports such a gradient as it was before any hook.
            self._report(node, grads)
        if node.hooks is not None:
            _through_output_hooks(node, grads)
        if is_sought and not goes_on:
            self._report(node, grads)
        if goes_on:
            self._go_through(context, node, grads, needs)
        elif type(node) is Leaf and self.accumulates and _reach_leaf(node, grads, self.creates):
            self._filled.append(node)

    def _report(self, node: Node, grads: list[Any]) -> None:
        for output in self._targets[node]:
            self.found[node, output] = grads[output]

    def _go_through(
        self, context: Context, node: Node, grads: list[Any], needs: tuple[bool, ...]
    ) -> None:
        is_given_none = _first_place(grads) < 0
        if type(node) is ViewNode and node.hooks is None and not is_given_none:
            view = node
            grad = change_signs(grads[0], view.signs) if view.signs else grads[0]
            window = window_of(view.base, view.specs[0], view.shift)
            self._send(context, node, node.edges[0], node.outputs[0], grad, window)
            return
        if node.batches:  # What it runs is back inside those levels.
            with only(merged([context.batches, node.batches])):
                results = _pulled(node, grads, needs)
        else:
            results = _pulled(node, grads, needs)
        if not self.retains:
            node.release()
        grads.clear()
        for number, grad in enumerate(results):
            if needs[number] and grad is not None:
                self._send(context, node, node.edges[number], node.outputs[number], grad, None)
            elif needs[number] and (is_given_none or type(node) is not OpNode):
                # A user's None flows on, and a function further back may make zeros of it.
                self._grads_for(node.edges[number])


def _first_place(grads: list[Any]) -> int:
    for place in range(len(grads)):
        if grads[place] is not None:
            return place
    return -1


def make_own(grads: list[Any], place: int, node: Node, output: int) -> None:
    """Make the gradient of a node's output fit to give to a user."""
    if type(node) is not Leaf:
        owning.make_own(grads, place, node.specs[output])
    elif (tensor := node.tensor()) is not None:
        owning.make_own(grads, place, tensor._spec)


def _through_output_hooks(node: Node, grads: list[Any]) -> None:
    is_given_none = _first_place(grads) < 0
    for output, table in list(node.hooks.on_outputs.items()):
        if table and (grads[output] is not None or is_given_none or type(node) is not OpNode):
            make_own(grads, output, node, output)
            grads[output] = hooking.through_tensor_hooks(table, grads[output])
    for leaf, output in list(node.hooks.retained.items()):
        if grads[output] is not None:
            _accumulate(leaf, [grads[output]], True)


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
    if grad._spec is not spec and grad._spec.shape != spec.shape:
        raise RuntimeError(
            f"{shown_name(node)} got an invalid gradient: its shape is {list(grad._spec.shape)}, "
            f"but the tensor's is {list(spec.shape)}. That has changed since the forward pass."
        )
    if grad._spec.dtype is spec.dtype and (device is None or device is grad._storage.value.device):
        return grad
    return fit(grad, spec_of(spec.dtype, spec.shape), device)


def _through_prehooks(node: Node, grads: list[Any]) -> None:
    if node.hooks.before or node.hooks.after:
        for output in range(len(grads)):
            make_own(grads, output, node, output)
        grads[:] = hooking.through_node_hooks(node.hooks.before, grads)


def _pulled(node: Node, grads: list[Any], needs: tuple[bool, ...]) -> list[Any]:
    hooks = node.hooks
    if hooks is not None:
        _through_prehooks(node, grads)
    given = tuple(grads) if hooks is not None and hooks.after else None
    try:
        results = pull(node, grads, needs)
        if _graph.detects_anomalies and _graph.checks_for_nan:
            _check_for_nan(node, results)
    except Exception:
        if node.stack is not None:
            stack = "".join(traceback.format_list(node.stack))
            state.warn(
                f"Error detected in {shown_name(node)}. Traceback of forward call that caused the "
                f"error:\n{stack}"
            )
        raise
    if given is None:
        return results
    for number, edge in enumerate(node.edges):
        if results[number] is not None and needs[number]:
            results[number] = _fitted(results[number], edge, node.outputs[number])
            make_own(results, number, edge, node.outputs[number])
    return hooking.through_node_hooks(hooks.after, results, given)


def _check_for_nan(node: Node, grads: list[Any]) -> None:
    for number, grad in enumerate(grads):
        if grad is not None and not grad.is_meta and grad.isnan().any():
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
    first, kind = _first_place(grads), type(node)
    if kind is not OpNode and kind is not ViewNode and kind is not WriteNode:
        return node.pull(grads, needs)
    if first < 0:
        return [None] * len(needs)
    if kind is OpNode:
        own: Any = node
        is_spare = own.program.is_one_write and owning.may_overwrite(grads, first)
        return pull_program(grads[first], own.program, needs, saved_by(own), grads, is_spare)
    if kind is ViewNode:
        view: Any = node
        grad = change_signs(grads[0], view.signs) if view.signs else grads[0]
        window = window_of(view.base, view.specs[0], view.shift)
        return [grad if window is None else join_views(None, [window], [grad], False)]
    write: Any = node
    is_spare = owning.may_overwrite(grads, 0)
    window = window_of(write.specs[0], write.view, write.shift)
    rest, part = split_write(grads[0], window, needs[0], is_spare)
    return [rest, change_signs(part, write.signs) if write.signs else part]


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
        saved = [_plain(node.unpack(each)) for each in saved]
    context = state.current()
    if not (context.is_grad_enabled or context.levels):
        return saved  # type: ignore[no-any-return]
    return [with_history(node, each, node.program.saved[n]) for n, each in enumerate(saved)]


def _plain(saved: Tensor) -> Tensor:
    tensor = base.over(saved._storage, saved._spec, saved._offset)
    tensor._signs = saved._signs
    return tensor


def with_history(node: OpNode, saved: Tensor, history: Any) -> Tensor:
    tensor = _plain(saved)
    if type(history) is View:
        source, output = node.edges[history.input], node.outputs[history.input]
        if window_of(history.base, history.spec, history.shift) is not None:
            whole, spec, shift = history.base, history.spec, history.shift
            source, output = (
                edges.view_node("alias", source, output, whole, spec, shift, 0, True),
                0,
            )
        tensor._node, tensor._output = source, output
    elif history != NO_HISTORY:
        is_written = node.written_view is not None and history == node.program.written
        view = node.written_view() if is_written else None  # type: ignore[misc]
        tensor._node, tensor._output = (node, history) if view is None else (view, 0)
    return tensor


def _reach_leaf(leaf: Leaf, grads: list[Any], creates: bool) -> bool:
    """Add to a leaf's `grad`, and say whether that is left pending."""
    tensor, hooks = leaf.tensor(), leaf.hooks
    if tensor is None or tensor._node is not leaf:
        return False
    if hooks is not None:
        _through_prehooks(leaf, grads)
    given = tuple(grads) if hooks is not None and hooks.after else None
    if grads[0] is not None:
        _accumulate(leaf, grads, creates)
        for hook in () if hooks is None else list(hooks.accumulated.values()):
            if hook(tensor) is not None:
                raise RuntimeError("Tensor post accumulate grad hooks should return None.")
    if given is not None:
        hooking.through_node_hooks(hooks.after, [], given)
    grad = leaf.grad
    return grad is not None and grad._storage.value.step is not None


def _accumulate(leaf: Leaf, grads: list[Any], is_replaced: bool) -> None:
    """Another thread may change the `grad` during any op, but not between two plain lines."""
    tensor = leaf.tensor()
    if tensor is None:
        return
    while True:
        old = leaf.grad
        if old is None:
            owning.make_own(grads, 0, tensor._spec)
        elif not is_replaced and old._storage.value.packed is None:  # A sparse one may fill in.
            old.add_(grads[0])
            return
        new = grads[0] if old is None else old + grads[0]
        if leaf.grad is old:
            leaf.grad = new
            return

"""A tensor's place in the graph, and how views and writes keep that up to date.

A view names the tensor at the root of its views as its `_base`. A write through a view gives that
base a new node. Its views notice their new age when next used, and derive theirs from it.
"""

from __future__ import annotations

import weakref
from typing import Any

from .._core.spec import Spec
from .._lazy import state
from .._lazy.base import CONJUGATED, NEGATED, Storage, Tensor, TensorBase
from .._prims.memory import alias
from .nodes import Leaf, Node, Refusal, ViewNode, WriteNode
from .windows import window_of

# What may bar a view from its base's history.
MADE_WITHOUT_GRAD, MADE_BY_FUNCTION = 1, 2
_HOW_MADE = {
    MADE_WITHOUT_GRAD: "A view was created in no_grad mode or in inference mode",
    MADE_BY_FUNCTION: "A view was created inside a custom Function, or is an input it returned",
}


def new_counter(version: int) -> Storage:
    """Return something to count a tensor's writes, apart from its storage's."""
    counter = Storage.__new__(Storage)
    counter.version, counter.histories = version, 0
    return counter


INFERENCE = new_counter(0)  # That of every tensor that is made in inference mode.


def node_of(tensor: Tensor) -> Node | None:
    base = tensor._base
    if base is not None and tensor._seen != age_of(tensor):
        _derive_again(tensor, base)
    return tensor._node  # type: ignore[no-any-return]


def requires_grad(tensor: Tensor) -> bool:
    node = node_of(tensor)
    return node is not None and node.requires_grad


def _shift(base: Tensor, view: Tensor) -> int:
    return view._offset * view._spec.itemsize - base._offset * base._spec.itemsize


def signs_between(base: Tensor, view: Tensor) -> int:
    """Return the signs that turn the elements a tensor shows into those that its view does."""
    signs = base._signs
    if signs & CONJUGATED and not view._spec.dtype.is_complex:
        signs = (signs ^ (NEGATED if view._offset % 2 else 0)) & NEGATED
    return signs ^ view._signs


def has_same_numbers(view: Spec, base: Spec) -> bool:
    """Say no if a view takes the bits for another type, other than complex numbers' parts."""
    return view.dtype is base.dtype or view.dtype.to_real() is base.dtype.to_real()


def _entered_by(view: Tensor) -> Any:
    """Return the level of `vmap`, if there is one, that makes a view's storage not its base's."""
    entered = getattr(view._storage.value, "entered", None)
    return entered and entered[0]


def _derive_again(view: Tensor, base: Tensor) -> None:
    """Other threads may do this too, or write meanwhile. The first to finish gives the node."""
    seen, age = view._seen, age_of(view)
    if seen == age:
        return
    former, node = view._node, _derived(view, base)
    if view._seen != seen:
        return
    view._seen = age  # No call comes between the test and the node, so no other thread can.
    if node is not view._node:
        view._node, view._output = node, 0
        _move_retained(view, former)


def _derived(view: Tensor, base: Tensor) -> Node | None:
    """Return the node that a view should have now."""
    own: Node | None = view._node
    source = base._node
    if view._bar == MADE_WITHOUT_GRAD or not has_same_numbers(view._spec, base._spec):
        return own
    if view._bar:
        if own is None or type(own) is Refusal:
            return own
        reason = (
            f"{_HOW_MADE[view._bar]}, and its base or another view of its base has been modified "
            "inplace. That would bypass the function's backward, so let it return a clone()."
        )
        return Refusal(own, view._output, view._spec, reason)
    if source is None:
        return None
    if base._storage is view._storage:
        shift, signs = _shift(base, view), signs_between(base, view)
        return view_node(
            "as_strided", source, base._output, base._spec, view._spec, shift, signs, True
        )
    level = _entered_by(view)
    return own if level is None else level.derived(view, base) or own


def view_node(
    name: str,
    source: Node,
    output: int,
    base: Spec,
    view: Spec,
    shift: int,
    signs: int,
    is_recorded: bool,
) -> ViewNode:
    context, node = state.current(), ViewNode.__new__(ViewNode)
    node.name, node.base, node.shift, node.signs = name, base, shift, signs
    node.specs, node.devices = (view,), (None,)
    node.link([source], [output], source.batches)
    if context.levels or not source.requires_grad:
        finish(context, node, is_recorded)
    return node


def finish(context: Any, node: Node, is_recorded: bool) -> None:
    """Work out a new node's tangents, and leave it nothing else unless it is to give gradients."""
    is_needed = any([edge is not None and edge.requires_grad for edge in node.edges])
    node.requires_grad = is_needed and is_recorded
    for level in context.levels:
        level.push(node)
    if not node.requires_grad:
        node.release()
        node.edges = []


def set_node(tensor: Tensor, node: Node | None, output: int) -> None:
    """Give a tensor another node. If it retains its gradient, it goes on doing so."""
    former = tensor._node
    tensor._node, tensor._output = node, output
    _move_retained(tensor, former)


def _move_retained(tensor: Tensor, former: Node | None) -> None:
    leaf, node = tensor._leaf, tensor._node
    if leaf is not None and former is not None and former.hooks is not None and node is not None:
        former.hooks.move_retained(leaf, node, tensor._output)


def mark_view(view: Tensor, source: Tensor) -> None:
    """Note that a new tensor views another."""
    view._counter, view._seen = source._counter, age_of(source)
    if source._base is None:
        view._base, view._bar = source, 0
    else:
        view._base, view._bar = source._base, source._bar
    if view._node is None and requires_grad(source):
        view._bar = MADE_WITHOUT_GRAD


def mark_views(result: Any, sources: list[Any], is_followed: bool) -> None:
    """Note which of an op's results view these tensors, and whether gradients may follow that."""
    for each in result if isinstance(result, (tuple, list)) else (result,):
        if not isinstance(each, TensorBase):
            continue
        tensor: Any = each
        source = _viewed_by(tensor, sources)
        if source is None:
            continue
        if is_followed and has_same_numbers(tensor._spec, source._spec):
            mark_view(tensor, source)
        else:
            tensor._counter = source._counter


def _viewed_by(tensor: Tensor, sources: list[Any]) -> Tensor | None:
    """Of sources that share its storage, prefer one that has a history if the view would too."""
    found = None
    for source in sources:
        if source is tensor:
            return None
        if source._storage is not tensor._storage:
            continue
        if found is None or (found._node is None) == (
            tensor._node is not None or not state.current().is_grad_enabled
        ):
            found = source
    return found


def check_target(context: Any, target: Tensor) -> None:
    """Raise if a public op may not write to a tensor, and make its history ready for the write."""
    if context.is_inference:
        return
    if target._counter is INFERENCE:
        raise RuntimeError(
            "Inplace update to inference tensor outside InferenceMode is not allowed; clone() it "
            "first"
        )
    if context.is_grad_enabled and (target._node is not None or target._base is not None):
        check_writable(target)
        if target._base is not None and _has_outgrown_a_view(target):
            target._seen = -1  # So its node is derived again, straight from its base's.


def _has_outgrown_a_view(view: Tensor) -> bool:
    """Say whether `as_strided` took it beyond a view on the way from its base.

    A write would send the gradient of the old elements that way, and lose it for those outside.
    """
    node: Any = node_of(view)
    root = view._base._node
    while type(node) is ViewNode and node is not root and node.edges and node.edges[0] is not root:
        if node.name.startswith("as_strided"):
            window = window_of(node.base, node.specs[0], node.shift)
            if window is not None and window.base is not None:
                return True
        node = node.edges[0]
    return False


def check_writable(target: Tensor) -> None:
    """Raise if a write that needs a history cannot be given one."""
    root = target if target._base is None else target._base
    is_needed = root._node is not None and root._node.requires_grad
    if root is not target and target._bar and (is_needed or requires_grad(target)):
        raise RuntimeError(
            f"{_HOW_MADE[target._bar]}, and is being modified inplace with grad mode enabled, "
            "which would give a wrong gradient; clone() it first"
        )
    if is_needed:
        root._node.check_writable(root._output, root is not target)


def note_new_layout(target: Tensor, node: Node) -> None:
    """Give a tensor that has become another view of its elements, as by `t_`, its new history."""
    set_node(target, node, 0)
    _count_history(target)
    target._seen = age_of(target)


def note_write(target: Tensor, node: Node, output: int) -> None:
    """Give a tensor that has been overwritten its new history, and its base too."""
    _set_written(target, node, output)
    base = target._base
    if base is None:
        _count_history(target)
        return
    if base._storage is not target._storage:
        if (level := _entered_by(target)) is not None:
            level.note_write(target)
        return
    context, whole = state.current(), WriteNode.__new__(WriteNode)
    whole.name, whole.view = "copy_slices", target._spec
    whole.shift, whole.signs = _shift(base, target), signs_between(base, target)
    whole.specs, whole.devices = (base._spec,), (base._storage.value.device,)
    old = base._node
    whole.link([old, node], [0 if old is None else base._output, output], node.batches)
    finish(context, whole, context.is_grad_enabled)
    _set_written(base, whole, 0)
    target._bar = 0
    _count_history(target)
    _derive_again(target, base)


def _set_written(tensor: Tensor, node: Node, output: int) -> None:
    """Under `no_grad`, a write changes a tensor's tangents and leaves the rest of its history."""
    former = tensor._node
    for transform in state.current().transforms:
        transform.written.append(weakref.ref(tensor))
    if node.requires_grad or former is None or not former.requires_grad:
        set_node(tensor, node, output)
        return
    if type(former) is not Leaf:
        spec = tensor._spec
        set_node(tensor, view_node("alias", former, tensor._output, spec, spec, 0, 0, True), 0)
    copy_tangents(node, output, tensor._node)


def copy_tangents(source: Node, output: int, node: Node) -> None:
    """Give a node with one output just the tangents that an output of another has."""
    tangents, node.tangents = source.tangents or {}, None
    for (level, own), tangent in tangents.items():
        if own == output:
            level.give(node, 0, tangent)


def counter_of(tensor: Tensor) -> Storage:
    """Return what counts the writes to a tensor."""
    return tensor._storage if tensor._counter is None else tensor._counter


def count_write(tensor: Tensor) -> None:
    counter = counter_of(tensor)
    counter.version += 1


def _count_history(tensor: Tensor) -> None:
    counter = counter_of(tensor)
    counter.histories += 1


def age_of(tensor: Tensor) -> int:
    """Return a number that grows with each write, and again once the write has its history.

    So a view that a hook or another thread looked at in between is derived again.
    """
    counter = counter_of(tensor)
    return counter.version + counter.histories


def share_node(copy: Tensor, original: Tensor) -> Tensor:
    """Let a copy, perhaps of another type or on another device, stand for a tensor in an op."""
    node = node_of(original)
    if node is not None and copy is not original:
        copy._node, copy._output = node, original._output
    return copy


def stand_for(view: Tensor, original: Tensor) -> Tensor:
    """Do `share_node` for a view that may be written to. `take_over` must follow the op."""
    share_node(view, original)
    view._counter, view._base = original._counter, original._base
    if view._base is not None:
        view._seen, view._bar = original._seen, original._bar
    return view


def take_over(original: Tensor, view: Tensor, former: Node | None) -> None:
    """Give a tensor its stand-in's node, unless it is a view that no longer has `former`.

    Then another thread has derived one for it, and may have built on that.
    """
    own = original._node
    if view._base is not None and own is not former:
        return
    original._node, original._output = view._node, view._output
    if view._base is None:
        _count_history(original)
    else:
        original._seen, original._bar = view._seen, view._bar
    _move_retained(original, own)


def viewed_as(tensor: Tensor, kind: type[TensorBase]) -> Any:
    """Return a view of a whole tensor, with its history, as an instance of another class."""
    view, node, context = alias(tensor, kind), node_of(tensor), state.current()
    if node is not None and (context.is_grad_enabled or (context.levels and node.tangents)):
        spec = tensor._spec
        view._node = view_node(
            "alias", node, tensor._output, spec, spec, 0, 0, context.is_grad_enabled
        )
        view._output = 0
    mark_view(view, tensor)
    return view


def leaf_of(tensor: Tensor) -> Leaf:
    if tensor._leaf is None:
        tensor._leaf = Leaf(tensor)
    return tensor._leaf  # type: ignore[no-any-return]


def set_requires_grad(tensor: Tensor, is_required: bool) -> None:
    node = node_of(tensor)
    if node is not None and node.requires_grad and node is not tensor._leaf:
        if not is_required:
            raise RuntimeError(
                "you can only change requires_grad flags of leaf variables; use detach() for a "
                "tensor that needs no gradient"
            )
    elif not is_required:
        if node is not None and node is tensor._leaf:
            spec = tensor._spec
            kept = view_node("alias", node, 0, spec, spec, 0, 0, False) if node.tangents else None
            tensor._node = kept if kept is not None and kept.tangents else None
    elif not (tensor._spec.dtype.is_floating_point or tensor._spec.dtype.is_complex):
        raise RuntimeError(
            "only Tensors of floating point and complex dtype can require gradients, but this has "
            f"{tensor._spec.dtype}"
        )
    elif tensor._counter is INFERENCE and not state.current().is_inference:
        raise RuntimeError(
            "Setting requires_grad=True on inference tensor outside InferenceMode is not allowed; "
            "clone() it first"
        )
    else:
        leaf = leaf_of(tensor)
        if node is not None:
            copy_tangents(node, tensor._output, leaf)
        tensor._node, tensor._output, tensor._base = leaf, 0, None

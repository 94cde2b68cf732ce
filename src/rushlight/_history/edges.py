"""A tensor's place in the graph, and how views and writes keep that up to date.

A view names the tensor at the root of its views as its `_base`. A write through a view gives that
base a new node. Its other views notice when they are next used, and derive theirs from it.
"""

from __future__ import annotations

from typing import Any

from .._core.spec import Spec
from .._lazy import state
from .._lazy.base import Storage, Tensor, TensorBase
from .._prims.memory import alias
from .nodes import Leaf, Node, ViewNode, WriteNode

# The counter of every tensor that is made in inference mode.
INFERENCE = Storage.__new__(Storage)
INFERENCE.version = 0


def node_of(tensor: Tensor) -> Node | None:
    base = tensor._base
    if base is not None and base._node is not tensor._seen:
        _derive_again(tensor, base)
    return tensor._node


def requires_grad(tensor: Tensor) -> bool:
    node = node_of(tensor)
    return node is not None and node.requires_grad


def _shift(base: Tensor, view: Tensor) -> int:
    return view._offset * view._spec.itemsize - base._offset * base._spec.itemsize


def _signs(base: Tensor, view: Tensor) -> int:
    return base._signs ^ view._signs if base._spec.dtype is view._spec.dtype else 0


def has_same_numbers(view: Spec, base: Spec) -> bool:
    """Say no if a view takes the bits for another type, other than complex numbers' parts."""
    return view.dtype is base.dtype or view.dtype.to_real() is base.dtype.to_real()


def _derive_again(view: Tensor, base: Tensor) -> None:
    view._seen = source = base._node
    if (
        source is not None
        and base._storage is view._storage
        and has_same_numbers(view._spec, base._spec)
    ):
        shift, signs = _shift(base, view), _signs(base, view)
        node = view_node(
            "as_strided", source, base._output, base._spec, view._spec, shift, signs, True
        )
        set_node(view, node, 0)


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
    node.link([source], [output], context.batches)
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
    leaf, former = tensor._leaf, tensor._node
    if leaf is not None and former is not None and former.hooks is not None and node is not None:
        former.hooks.move_retained(leaf, node, output)
    tensor._node, tensor._output = node, output


def mark_view(view: Tensor, source: Tensor) -> None:
    """Note that a new tensor views another."""
    view._counter = source._counter
    base = source if source._base is None else source._base
    if view._node is not None or node_of(source) is None:  # Or it was made under `no_grad`.
        view._base, view._seen = base, base._node


def mark_views(result: Any, source: Tensor, is_followed: bool) -> None:
    """Note which of an op's results view its first tensor, and whether gradients may follow that."""
    for each in result if isinstance(result, (tuple, list)) else (result,):
        if not isinstance(each, TensorBase):
            continue
        tensor: Any = each
        if tensor._storage is source._storage and tensor is not source:
            if is_followed and has_same_numbers(tensor._spec, source._spec):
                mark_view(tensor, source)
            else:
                tensor._counter = source._counter


def check_writable(target: Tensor) -> None:
    """Raise if a write that needs a history cannot be given one."""
    root = target if target._base is None else target._base
    if root._node is not None and root._node.requires_grad:
        root._node.check_writable(root._output, root is not target)


def note_write(target: Tensor, node: Node, output: int) -> None:
    """Give a tensor that has been overwritten its new history, and its base too."""
    set_node(target, node, output)
    base = target._base
    if base is None or base._storage is not target._storage:
        return
    context, whole = state.current(), WriteNode.__new__(WriteNode)
    whole.name, whole.view = "copy_slices", target._spec
    whole.shift, whole.signs = _shift(base, target), _signs(base, target)
    whole.specs, whole.devices = (base._spec,), (base._storage.value.device,)
    old = base._node
    whole.link([old, node], [0 if old is None else base._output, output], context.batches)
    finish(context, whole, context.is_grad_enabled)
    set_node(base, whole, 0)
    target._seen = whole


def counter_of(tensor: Tensor) -> Storage:
    """Return what counts the writes to a tensor."""
    return tensor._storage if tensor._counter is None else tensor._counter


def count_write(tensor: Tensor) -> None:
    counter = counter_of(tensor)
    counter.version += 1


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
    view._seen = None if view._base is None else original._seen
    return view


def take_over(original: Tensor, view: Tensor) -> None:
    if view._node is not original._node:
        set_node(original, view._node, view._output)
        original._seen = view._seen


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
        tensor._node = None if node is tensor._leaf else node
    elif not (tensor._spec.dtype.is_floating_point or tensor._spec.dtype.is_complex):
        raise RuntimeError(
            "only Tensors of floating point and complex dtype can require gradients, but this has "
            f"{tensor._spec.dtype}"
        )
    else:
        leaf = leaf_of(tensor)
        leaf.tangents = node.tangents if node is not None and not tensor._output else None
        tensor._node, tensor._output, tensor._base = leaf, 0, None

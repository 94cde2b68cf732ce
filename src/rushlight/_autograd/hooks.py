"""What users attach to a node: hooks on it and on its outputs, and the gradients to retain."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._history.nodes import Leaf, Node
from .._prims import Tensor

Table = dict[int, Callable[..., Any]]


class Hooks:
    def __init__(self) -> None:
        self.on_outputs: dict[int, Table] = {}
        self.retained: dict[Leaf, int] = {}  # Where to keep each of these outputs' gradients.
        self.before: Table = {}
        self.after: Table = {}
        self.accumulated: Table = {}  # For a leaf, once its `grad` has changed.
        self.metadata: dict[Any, Any] = {}
        self.face: Any = None  # A weak reference to its `grad_fn`, which may come and go.
        self.attributes: dict[str, Any] = {}  # That one's.

    def move_retained(self, leaf: Leaf, node: Node, output: int) -> None:
        if self.retained.pop(leaf, None) is not None:
            hooks_of(node).retained[leaf] = output


def hooks_of(node: Node) -> Hooks:
    if node.hooks is None:
        node.hooks = Hooks()
    return node.hooks  # type: ignore[no-any-return]


def through_tensor_hooks(table: Table, grad: Tensor | None) -> Tensor | None:
    for hook in list(table.values()):
        if (changed := hook(grad)) is not None:
            grad = _checked(hook, changed, grad)
    return grad


def through_node_hooks(table: Table, grads: list[Any], *others: tuple[Any, ...]) -> list[Any]:
    """Call hooks that take a tuple of gradients, and perhaps another, and may replace the first."""
    for hook in list(table.values()):
        if (changed := hook(tuple(grads), *others)) is None:
            continue
        if len(changed) != len(grads):
            raise RuntimeError(
                f"hook '{_name(hook)}' has returned an incorrect number of values (got "
                f"{len(changed)}, but expected {len(grads)})"
            )
        pairs = zip(changed, grads, strict=True)
        grads = [None if new is None else _checked(hook, new, old) for new, old in pairs]
    return grads


def _name(hook: Any) -> str:
    return getattr(hook, "__name__", "<unknown>")


def _checked(hook: Any, new: Any, old: Tensor | None) -> Tensor:
    if old is None:
        raise RuntimeError(f"hook '{_name(hook)}' can't replace a None gradient with a value")
    if not isinstance(new, Tensor):
        raise TypeError(f"hook '{_name(hook)}' must return a tensor, not {type(new).__name__}")
    for what, before, after in [
        ("type", old.dtype, new.dtype),
        ("type", old.device, new.device),
        ("size", old.shape, new.shape),
    ]:
        if before != after:
            raise RuntimeError(
                f"hook '{_name(hook)}' has changed the {what} of value from {before} to {after}"
            )
    return new

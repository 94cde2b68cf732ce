"""Tensors that share another's elements, but not all of its history."""

from __future__ import annotations

from typing import Any

from .._batching.unwrapping import levels_of
from .._history import edges
from .._history.nodes import Node
from .._lazy.base import over
from .._prims import Tensor


class Alias(Node):
    """It has the tangents that its tensor had, and hands gradients on to that if it `is_linked`."""

    def __init__(self, tensor: Tensor, is_linked: bool) -> None:
        self.name = "alias"
        self.specs, self.devices = (tensor._spec,), (tensor._storage.value.device,)
        source = edges.node_of(tensor)
        is_linked = is_linked and source is not None and source.requires_grad
        self.link([source] * is_linked, [tensor._output] if is_linked else [], levels_of(tensor))
        self.requires_grad = is_linked
        if source is not None:
            edges.copy_tangents(source, tensor._output, self)

    def pull(self, grads: list[Any], needs: tuple[bool, ...]) -> list[Any]:
        return grads[:]

    def check_writable(self, output: int, is_through_view: bool) -> None:
        for edge, own in zip(self.edges, self.outputs, strict=True):
            edge.check_writable(own, is_through_view)


def with_node(tensor: Tensor, node: Node | None, output: int = 0) -> Tensor:
    """Return the same elements, as the root of their own views."""
    twin = over(tensor._storage, tensor._spec, tensor._offset)
    twin._signs, twin._counter = tensor._signs, tensor._counter
    twin._node, twin._output = node, output
    return twin


def tangents_only(tensor: Tensor) -> Node | None:
    """Return a node for a tensor that is to keep its tangents, and need no gradient."""
    node = edges.node_of(tensor)
    return Alias(tensor, False) if node is not None and node.tangents else None

"""The graph that gradients flow back through. A tensor names a node, and one of its outputs."""

from __future__ import annotations

import weakref
from typing import Any

from .._core import native
from .._core.spec import Spec
from .._lazy.base import Tensor
from .programs import Program

_serial = 0


class Node:
    """One op's place in the graph. It has an edge for each of the op's tensors.

    The edge is None, or a node, and `outputs` then says which of its outputs. A node is always
    newer than those that it has edges to. The engine has its own way with the classes in this file,
    and asks any other to `pull`, or in forward mode to `push`.
    """

    name: str
    serial: int
    edges: list[Any]
    outputs: list[int]
    specs: tuple[Spec, ...]  # Of its own outputs.
    devices: tuple[Any, ...]
    requires_grad: bool  # If not, it only carries tangents.
    batches: tuple[Any, ...]  # The levels of `vmap` that its outputs have, and perhaps others.
    tangents: dict[tuple[Any, int], Tensor] | None  # By level of forward mode, and output.
    hooks: Any  # All that users have attached to it, once they have.
    origin: str | None  # The line that made it, if it may have kernels to explain.
    stack: Any  # All the calls that led to it, if anomalies were being detected.

    def link(self, edges: list[Any], outputs: list[int], batches: tuple[Any, ...]) -> None:
        global _serial
        _serial += 1
        self.serial, self.edges, self.outputs, self.batches = _serial, edges, outputs, batches
        self.requires_grad = True

    def pull(self, grads: list[Any], needs: tuple[bool, ...]) -> list[Any]:
        """Return a gradient or None for each edge, given the same for each output."""
        raise NotImplementedError

    def push(self, tangents: list[Any]) -> list[Any]:
        """Return a tangent or None for each output, given the same for each edge."""
        raise NotImplementedError

    def release(self) -> None:
        """Let go of what it saved."""

    def check_writable(self, output: int, is_through_view: bool) -> None:
        """Raise if a write to this output's tensor could not be given its history."""


class Leaf(Node):
    """Holds a tensor's `grad`. It is the tensor's node too, while that is a leaf that needs one."""

    tensor: weakref.ref[Tensor]
    grad: Tensor | None

    def __init__(self, tensor: Tensor) -> None:
        self.name, self.tensor = "AccumulateGrad", weakref.ref(tensor)
        self.link([], [], getattr(tensor._storage.value, "levels", ()))

    def check_writable(self, output: int, is_through_view: bool) -> None:
        refuse_write_to_leaf(is_through_view)


def refuse_write_to_leaf(is_through_view: bool) -> None:
    raise RuntimeError(
        f"{'a view of ' * is_through_view}a leaf Variable that requires grad is being used in an "
        "in-place operation; do that under no_grad(), or to a clone()"
    )


class OpNode(Node):
    """`saved` has the tensors that its program's rules read, with no history, or what they were
    packed into. Each of `counters` had one of `versions`.
    """

    program: Program
    saved: list[Any] | None
    counters: list[Any]
    versions: list[int]
    unpack: Any
    written_view: weakref.ref[Node] | None  # The new node of a view that it wrote and saved.

    def release(self) -> None:
        if not self.program.has_second_pass:
            self.saved, self.counters = None, []


class ViewNode(Node):
    """Its output is a view `shift` bytes after a tensor of spec `base`, with `signs` changed."""

    base: Spec
    shift: int
    signs: int


class WriteNode(Node):
    """Its output is a tensor after a write through a view. Its edges are those two's."""

    view: Spec
    shift: int
    signs: int


class Refusal(Node):
    """Stands in front of a node whose gradient would be wrong."""

    def __init__(self, source: Node, output: int, spec: Spec, reason: str) -> None:
        self.name, self.specs, self.devices, self._reason = "error", (spec,), (None,), reason
        self.link([source], [output], source.batches)

    def pull(self, grads: list[Any], needs: tuple[bool, ...]) -> list[Any]:
        raise RuntimeError(self._reason)


for _class in (Node, Leaf, OpNode, ViewNode, WriteNode):
    native.start_at_zero(_class)

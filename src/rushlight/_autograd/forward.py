"""Forward mode: as each node is made, its outputs get their tangents from those of its edges."""

from __future__ import annotations

from typing import Any, NamedTuple, Self
from weakref import WeakSet

from .._core.device import CPU
from .._history import edges
from .._history.nodes import Leaf, Node, OpNode, ViewNode, WriteNode
from .._history.recorder import is_inexact
from .._history.windows import window_of
from .._lazy.device import interface_of
from .._lazy.state import Context, current
from .._prims import Tensor
from . import engine
from .aliases import Alias, with_node
from .modes import Mode
from .pulling import change_signs
from .pushing import push_program, push_view, push_write

# The thread's state that tangents are worked out in, since an op may be half way through.
_OUTSIDE_OPS: dict[str, Any] = {
    "is_inside_op": False,
    "interceptor": None,
    "stream": None,
    "autocast": {},
    "modes": [],
    "saved_hooks": None,
}


class DualLevel:
    """One direction that derivatives are taken in. It is open inside a `with` block."""

    def __init__(self) -> None:
        self.batches = current().batches
        self._nodes: WeakSet[Node] = WeakSet()
        self._duals: list[tuple[Tensor, Tensor, Node]] = []  # An original, its dual and its node.

    def __enter__(self) -> Self:
        context = current()
        context.levels = (*context.levels, self)
        return self

    def __exit__(self, *error: object) -> None:
        context = current()
        context.levels = context.levels[:-1]
        for node in self._nodes:
            tangents = node.tangents or {}
            node.tangents = {key: each for key, each in tangents.items() if key[0] is not self}
        for original, dual, node in self._duals:
            if dual._node is not node:  # It was written to, and so the original was.
                edges.note_write(original, dual._node, dual._output)
        self._duals = []

    def give(self, node: Node, output: int, tangent: Tensor) -> None:
        if node.tangents is None:
            node.tangents = {}
        node.tangents[self, output] = tangent
        self._nodes.add(node)

    def tangent_of(self, tensor: Tensor) -> Tensor | None:
        node = edges.node_of(tensor)
        return node.tangents.get((self, tensor._output)) if node and node.tangents else None

    def dual(self, tensor: Tensor, tangent: Tensor) -> Tensor:
        if not (is_inexact(tensor._spec.dtype) and is_inexact(tangent._spec.dtype)):
            raise ValueError(
                "Expected primal and tangent to be floating point or complex, but got "
                f"{tensor._spec.dtype} and {tangent._spec.dtype}"
            )
        if tangent._spec.shape != tensor._spec.shape:
            raise RuntimeError(
                "Trying to set a forward gradient that has a different size than that of the "
                f"original Tensor: {list(tangent._spec.shape)} and {list(tensor._spec.shape)}"
            )
        if self.tangent_of(tensor) is not None or self.tangent_of(tangent) is not None:
            raise RuntimeError("the tensor or its tangent already has a tangent at this level")
        dual = with_node(tensor, node := Alias(tensor, current().is_grad_enabled))
        self.give(node, 0, tangent.to(tensor.device, tensor._spec.dtype))
        if tensor._node is not None and type(tensor._node) is not Leaf:
            self._duals.append((tensor, dual, node))
        return dual

    def primal(self, tensor: Tensor) -> Tensor:
        node = Alias(tensor, current().is_grad_enabled)
        (node.tangents or {}).pop((self, 0), None)
        return with_node(tensor, node if node.requires_grad or node.tangents else None)

    def push(self, node: Node) -> None:
        """Give a new node its tangents. Only levels outside this one differentiate that work."""
        tangents = [
            edge.tangents.get((self, output)) if edge is not None and edge.tangents else None
            for edge, output in zip(node.edges, node.outputs, strict=True)
        ]
        if all(each is None for each in tangents):
            return
        context = current()
        levels, device = context.levels, context.device
        outer = [getattr(context, name) for name in _OUTSIDE_OPS]
        try:
            _restore(context, _OUTSIDE_OPS.values())
            context.levels, context.device = levels[: levels.index(self)], interface_of(CPU)
            found = _pushed(node, tangents, node.requires_grad or self is not levels[-1])
        finally:
            _restore(context, outer)
            context.levels, context.device = levels, device
        for output, tangent in enumerate(found):
            if tangent is not None:
                self.give(node, output, tangent)


def _restore(context: Context, values: Any) -> None:
    for name, value in zip(_OUTSIDE_OPS, values, strict=True):
        setattr(context, name, value)


def _pushed(node: Node, tangents: list[Any], has_all: bool) -> list[Any]:
    """If it `has_all`, what the node saved gets tangents too, for a derivative that is to come."""
    if type(node) is OpNode:
        first = next(each for each in tangents if each is not None)
        return push_program(first, node.program, has_all, _saved_by(node), tangents)
    if type(node) is ViewNode:
        window = window_of(node.base, node.specs[0], node.shift)
        if window is not None:
            return [push_view(tangents[0], window, node.signs)]
        return [change_signs(tangents[0], node.signs) if node.signs else tangents[0]]
    if type(node) is WriteNode:
        old, new = tangents
        window = window_of(node.specs[0], node.view, node.shift)
        if window is not None:
            return [push_write(old, new, window, node.signs)]
        return [change_signs(new, node.signs) if node.signs and new is not None else new]
    return node.push(tangents)


def _saved_by(node: OpNode) -> list[Any]:
    saved, program, context = node.saved or [], node.program, current()
    if not (saved and (node.requires_grad or context.levels)):
        return saved
    source = node
    if node.requires_grad:  # It will hold its tangents, so their histories must not hold it.
        source = OpNode.__new__(OpNode)
        for name in ("name", "program", "saved", "counters", "versions", "specs", "devices"):
            setattr(source, name, getattr(node, name))
        source.link(node.edges, node.outputs, node.batches)
        for (level, output), tangent in (node.tangents or {}).items():
            level.give(source, output, tangent)
    return [engine.with_history(source, each, program.saved[n]) for n, each in enumerate(saved)]


def _level(level: int | None) -> DualLevel | None:
    levels, number = current().levels, -1 if level is None else level
    return levels[number] if -len(levels) <= number < len(levels) else None


def enter_dual_level() -> int:
    """Open a level of forward mode, and return its number. `dual_level` is the safer way.

    >>> forward_ad = rushlight.autograd.forward_ad
    >>> forward_ad.exit_dual_level(level=forward_ad.enter_dual_level())
    """
    DualLevel().__enter__()
    return len(current().levels) - 1


def exit_dual_level(*, level: int | None = None) -> None:
    """Close the latest level, and drop all its tangents.

    >>> _ = rushlight.autograd.forward_ad.enter_dual_level()
    >>> rushlight.autograd.forward_ad.exit_dual_level()
    """
    if (latest := _level(None)) is None or _level(level) is not latest:
        raise RuntimeError(
            "Trying to exit a forward AD level that was not the last one that was created"
        )
    latest.__exit__()


class dual_level(Mode):
    """A block or a function in which tensors can have tangents.

    >>> forward_ad = rushlight.autograd.forward_ad
    >>> with forward_ad.dual_level():
    ...     x = forward_ad.make_dual(rushlight.tensor(3.0), rushlight.tensor(1.0))
    ...     forward_ad.unpack_dual(x * x).tangent
    tensor(6.)
    """

    def __enter__(self) -> int:  # type: ignore[override]
        return enter_dual_level()

    def __exit__(self, *error: object) -> None:
        exit_dual_level()


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """Return a tensor that shares the elements of another, and has a tangent.

    >>> forward_ad = rushlight.autograd.forward_ad
    >>> with forward_ad.dual_level():
    ...     x = forward_ad.make_dual(rushlight.zeros(2), rushlight.ones(2))
    ...     forward_ad.unpack_dual(x.exp().sum()).tangent
    tensor(2.)
    """
    if (chosen := _level(level)) is None:
        raise RuntimeError(
            "Trying to create a dual Tensor for forward AD but no level exists; open one with "
            "dual_level()"
        )
    for each in (tensor, tangent):
        if not isinstance(each, Tensor):
            raise TypeError(f"make_dual: expected a tensor, but got {type(each).__name__}")
    return chosen.dual(tensor, tangent)


class UnpackedDualTensor(NamedTuple):
    """A tensor without its tangent, and that tangent if it has one.

    >>> rushlight.autograd.forward_ad.unpack_dual(rushlight.ones(2))
    UnpackedDualTensor(primal=tensor([1., 1.]), tangent=None)
    """

    primal: Tensor
    tangent: Tensor | None


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """Return a view of a tensor that has no tangent, and the tangent.

    >>> forward_ad = rushlight.autograd.forward_ad
    >>> with forward_ad.dual_level():
    ...     forward_ad.unpack_dual(forward_ad.make_dual(rushlight.zeros(1), rushlight.ones(1)))
    UnpackedDualTensor(primal=tensor([0.]), tangent=tensor([1.]))
    """
    if (chosen := _level(level)) is None:
        return UnpackedDualTensor(tensor, None)
    return UnpackedDualTensor(chosen.primal(tensor), chosen.tangent_of(tensor))

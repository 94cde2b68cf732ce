"""Nodes as users see them, in `grad_fn`. Each is made when it is first asked for."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import cache
from typing import Any

from .._history import nodes
from .._history.programs import NO_INPUT
from .._prims import Tensor
from . import engine
from .handles import RemovableHandle, add_hook
from .hooks import hooks_of

_SAVED_NAMES = {"_saved_self": 0, "_saved_other": 1, "_saved_mat2": 1, "_saved_result": NO_INPUT}


class Node:
    """One op's place in the graph of gradients.

    >>> x = rushlight.ones(2, requires_grad=True)
    >>> node = (x * 2).sum().grad_fn
    >>> node.name(), node.next_functions[0][0].name()
    ('SumBackward0', 'MulBackward0')
    """

    __slots__ = ("__dict__", "__weakref__", "_node")
    _node: nodes.Node

    def name(self) -> str:
        """Return its class's name.

        >>> rushlight.ones(2, requires_grad=True).exp().grad_fn.name()
        'ExpBackward0'
        """
        return type(self).__name__

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        """For each of the op's tensors, its node if it needs a gradient, and which output it is.

        >>> x = rushlight.ones(2, requires_grad=True)
        >>> x.exp().grad_fn.next_functions[0][0].variable is x
        True
        """
        pairs = zip(self._node.edges, self._node.outputs, strict=False)
        return tuple([(face_of(e), n) if e and e.requires_grad else (None, 0) for e, n in pairs])

    @property
    def metadata(self) -> dict[Any, Any]:
        """A dictionary for your own use.

        >>> rushlight.ones(2, requires_grad=True).exp().grad_fn.metadata
        {}
        """
        return hooks_of(self._node).metadata

    def register_prehook(self, fn: Callable[..., Any]) -> RemovableHandle:
        """Call `fn(grad_outputs)` before the node runs. It may return others in their place.

        >>> y = rushlight.ones((), requires_grad=True) * 2
        >>> handle = y.grad_fn.register_prehook(print)
        >>> y.backward()
        (tensor(1.),)
        """
        return add_hook(hooks_of(self._node).before, fn)

    def register_hook(self, fn: Callable[..., Any]) -> RemovableHandle:
        """Call `fn(grad_inputs, grad_outputs)` after it. It may return other `grad_inputs`.

        >>> y = rushlight.ones((), requires_grad=True) * 2
        >>> handle = y.grad_fn.register_hook(print)
        >>> y.backward()
        (tensor(2.),) (tensor(1.),)
        """
        return add_hook(hooks_of(self._node).after, fn)

    def __call__(self, *grads: Tensor | None) -> Any:
        node = self._node
        needs = tuple([edge is not None for edge in node.edges])
        found = engine.pull(node, [*grads, *[None] * (len(node.specs) - len(grads))], needs)
        return found[0] if len(found) == 1 else tuple(found)

    def __getattr__(self, name: str) -> Any:
        """Offer an op's first two tensors and its result, if saved, under PyTorch's names."""
        if name in _SAVED_NAMES and type(node := self._node) is nodes.OpNode:
            program, wanted = node.program, _SAVED_NAMES[name]
            for number, input in enumerate(program.saved_inputs):
                if input == wanted and (
                    input != NO_INPUT or program.saved[number] in program.results
                ):
                    return engine.saved_by(node)[number]
        raise AttributeError(
            f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self
        )

    def __repr__(self) -> str:
        return f"<{self.name()} object at {id(self):#x}>"


class AccumulateGrad(Node):
    @property
    def variable(self) -> Tensor | None:
        """The leaf whose `grad` it adds to."""
        return self._node.tensor()  # type: ignore[attr-defined,no-any-return]


@cache
def _class_named(name: str) -> type[Node]:
    return (
        AccumulateGrad
        if name == "AccumulateGrad"
        else type(name, (Node,), {"__module__": "rushlight"})
    )


def face_of(node: nodes.Node) -> Any:
    hooks = hooks_of(node)
    face = hooks.face and hooks.face()
    if face is None:
        face = (getattr(node, "face_class", None) or _class_named(engine.shown_name(node)))()
        face.__dict__ = hooks.attributes
        face._node, hooks.face = node, weakref.ref(face)
    return face

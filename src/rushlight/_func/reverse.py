"""`grad` and `vjp`.

They need no levels. Each gives its inputs new nodes and takes gradients at those, and what it
returns keeps its history only if that leads to something else that needs a gradient.
"""

from __future__ import annotations

import functools
from typing import Any

from .._autograd import backward
from .._autograd.aliases import Alias, tangents_only, with_node
from .._autograd.engine import Pass
from .._autograd.function_nodes import FunctionNode
from .._core import trees
from .._history import edges
from .._history.nodes import Leaf, Node, refuse_write_to_leaf
from .._history.recorder import is_inexact
from .._lazy.state import current
from .._ops.creation.fills import zeros_like
from .._prims import Tensor
from .arguments import Argnums, Function, chosen, matching, tensors_of, with_aux


class _Source(Alias):
    """An input's node, which acts as a leaf for as long as the function runs."""

    is_open = True

    def check_writable(self, output: int, is_through_view: bool) -> None:
        if self.is_open:
            refuse_write_to_leaf(is_through_view)
        super().check_writable(output, is_through_view)


class _Outside:
    """Finds which nodes lead to a leaf, or to a node whose serial is below `start`."""

    def __init__(self, start: int) -> None:
        self._start, self._is_linked = start, current().is_grad_enabled
        self._dead_ends: set[Node] = set()
        self.saw_user_code = False  # What that adds to a gradient may have a history of its own.

    def is_reached_by(self, tensor: Tensor) -> bool:
        if not (self._is_linked and edges.requires_grad(tensor)):
            return False
        seen, stack, dead_ends = {tensor._node}, [tensor._node], self._dead_ends
        while stack:
            node = stack.pop()
            kind = type(node)
            if node.serial < self._start or kind is Leaf or (kind is _Source and node.is_open):
                return True
            self.saw_user_code |= kind is FunctionNode or node.hooks is not None
            for edge in node.edges:
                if edge and edge.requires_grad and edge not in seen and edge not in dead_ends:
                    seen.add(edge)
                    stack.append(edge)
        dead_ends |= seen
        return False

    def handed_out(self, thing: Any) -> Any:
        if not isinstance(thing, Tensor) or not edges.requires_grad(thing):
            return thing
        if self.is_reached_by(thing) or (not self._is_linked and thing._node.serial < self._start):
            return thing
        return with_node(thing, tangents_only(thing))


class Reverse:
    """One run of a function of one argument, whose outputs can then be differentiated."""

    def __init__(self, name: str, func: Function, primal: Any, has_aux: bool) -> None:
        context = current()
        self.inputs, self.input_structure = tensors_of(name, "the inputs", primal, ValueError)
        self.batches = context.batches
        self.written: list[Any] = []  # A weak reference to each tensor that is written to.
        given = [_tracked(name, each, context.is_grad_enabled) for each in self.inputs]
        self._sources = [each._node for each in given]
        self.start = self._sources[0].serial  # Any older node is the caller's.
        outer = context.is_grad_enabled, context.is_inference, context.transforms
        try:
            context.is_grad_enabled, context.is_inference = True, False
            context.transforms = (*context.transforms, self)
            result = func(self.input_structure.unflatten(given))
        finally:
            context.is_grad_enabled, context.is_inference, context.transforms = outer
            for source in self._sources:
                source.is_open = False
        output, aux = with_aux(name, result, has_aux)
        self.outputs, self.output_structure = tensors_of(name, "the output", output)
        self._roots = [with_node(x, edges.node_of(x), x.output_nr) for x in self.outputs]
        outside = _Outside(self.start)
        self.outputs = [outside.handed_out(each) for each in self.outputs]
        self.aux = trees.mapped(outside.handed_out, aux) if has_aux else None
        self._is_followed = outside.saw_user_code or any(map(edges.requires_grad, self.outputs))
        self._is_shared = has_aux and any(map(_requires_grad, trees.flatten(self.aux)[0]))
        for tensor in filter(lambda each: each is not None, [each() for each in self.written]):
            if outside.handed_out(tensor) is tensor:
                self._is_shared |= edges.requires_grad(tensor)
            else:
                tensor._node, tensor._output = tangents_only(tensor), 0

    @property
    def output(self) -> Any:
        return self.output_structure.unflatten(self.outputs)

    def pull(self, cotangents: list[Any], retains: bool, creates: bool | None) -> list[Tensor]:
        """Return each input's gradient. A cotangent of None stands for 1."""
        if creates is None:
            creates = current().is_grad_enabled
        creates = creates and (self._is_followed or any(map(_requires_grad, cotangents)))
        for other in current().transforms:
            other.start = min(other.start, self.start)
        used = [n for n, root in enumerate(self._roots) if edges.requires_grad(root)]
        targets: list[Any] = [(source, 0) for source in self._sources]
        run = Pass(targets, False, retains or creates or self._is_shared, creates)
        backward.start(run, [self._roots[n] for n in used], [cotangents[n] for n in used])
        outside, found = _Outside(self.start), map(run.found.get, targets)
        return [
            zeros_like(input) if grad is None else outside.handed_out(grad)
            for input, grad in zip(self.inputs, found, strict=True)
        ]


def _requires_grad(thing: Any) -> bool:
    return isinstance(thing, Tensor) and edges.requires_grad(thing)


def _tracked(name: str, tensor: Tensor, is_linked: bool) -> Tensor:
    if not is_inexact(tensor._spec.dtype):
        raise RuntimeError(
            f"{name}: only Tensors of floating point and complex dtype can require gradients, but "
            f"an input has {tensor._spec.dtype}"
        )
    source = _Source(tensor, is_linked)
    source.requires_grad = True
    return with_node(tensor, source)


def check_outputs(name: str, outputs: list[Tensor]) -> None:
    for each in outputs:
        if not is_inexact(each._spec.dtype):
            raise RuntimeError(
                f"{name}: All outputs of f must be floating-point or complex Tensors, got Tensor "
                f"with dtype {each._spec.dtype}"
            )


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `func(*primals)`, and a function from that one's cotangents to the primals'.

    With `has_aux`, `func` returns a second result that is not differentiated, and that comes third.

    >>> y, pull = rushlight.func.vjp(rushlight.square, rushlight.tensor([1.0, 2.0]))
    >>> pull(rushlight.ones(2))
    (tensor([2., 4.]),)
    """
    run = Reverse("vjp", lambda given: func(*given), primals, has_aux)
    check_outputs("vjp", run.outputs)

    def pull(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        given = matching("vjp", "the cotangents", cotangents, run.output_structure)
        return run.input_structure.unflatten(run.pull(given, retain_graph, create_graph))

    return (run.output, pull, run.aux) if has_aux else (run.output, pull)


def grad_and_value(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Do `grad`, and return the function's own result second.

    >>> rushlight.func.grad_and_value(rushlight.square)(rushlight.tensor(3.0))
    (tensor(6.), tensor(9.))
    """

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        run = Reverse("grad", *chosen(func, argnums, args, kwargs), has_aux)
        value = run.output
        if not isinstance(value, Tensor):
            raise RuntimeError(f"grad: Expected f(*args) to return a Tensor, got {type(value)}")
        if value._spec.shape:
            raise RuntimeError(
                f"grad: Expected f(*args) to return a scalar Tensor, got tensor with {value.ndim} "
                "dims. Maybe you wanted to use vjp or jacrev instead?"
            )
        grads = run.input_structure.unflatten(run.pull([None], False, None))
        return grads, (value, run.aux) if has_aux else value

    return differentiated


def grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Make a function that returns a scalar into one that returns its gradient.

    That is for the argument, or the tuple of them, that `argnums` picks. An argument may nest its
    tensors. With `has_aux`, both functions have a second result, which is passed through.

    >>> second = rushlight.func.grad(rushlight.func.grad(lambda x: x**3))
    >>> second(rushlight.tensor(2.0))
    tensor(12.)
    """
    both = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        grads, value = both(*args, **kwargs)
        return (grads, value[1]) if has_aux else grads

    return differentiated

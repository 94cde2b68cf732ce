"""`backward` and `grad`, which check their arguments and start a pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._batching.levels import Level
from .._dispatch.queries import overridable
from .._history import edges
from .._history.edges import leaf_of
from .._history.nodes import Leaf
from .._lazy.base import public_class
from .._lazy.state import current
from .._prims import Tensor, alias, device_of
from .engine import Edge, Pass
from .faces import Node, face_of
from .hooks import hooks_of
from .pulling import ones_for


class GradientEdge(NamedTuple):
    """One output of a node, which can stand for its tensor in `backward` and `grad`.

    >>> x = rushlight.ones(2, requires_grad=True)
    >>> rushlight.autograd.grad((x * 3).sum(), rushlight.autograd.graph.get_gradient_edge(x))
    (tensor([3., 3.]),)
    """

    node: Node
    output_nr: int
    ownership_token: Any = None


_OUTERMOST = object()  # The key of a note.

Ends = Tensor | GradientEdge | Sequence[Tensor | GradientEdge] | dict[Any, Tensor]
Grads = Tensor | Sequence[Tensor | None] | None


def get_gradient_edge(tensor: Tensor) -> GradientEdge:
    """Return where a tensor's gradient arrives.

    >>> rushlight.autograd.graph.get_gradient_edge(rushlight.ones(2, requires_grad=True)).output_nr
    0
    """
    if not edges.requires_grad(tensor):
        raise RuntimeError("get_gradient_edge: the tensor does not require gradients")
    return GradientEdge(face_of(tensor._node), tensor._output)


def _listed(things: Any) -> list[Any]:
    if isinstance(things, (Tensor, GradientEdge)):
        return [things]
    return list(things.values() if isinstance(things, dict) else things)


def _edge_of(end: Any, number: int, complaint: str) -> Edge:
    if isinstance(end, GradientEdge):
        return end.node._node, end.output_nr
    if not isinstance(end, Tensor):
        raise RuntimeError(f"expected tensors, but element {number} is {type(end).__name__}")
    if not edges.requires_grad(end):
        raise RuntimeError(complaint.format(number))
    return end._node, end._output


def _targets(inputs: list[Any]) -> list[Edge]:
    complaint = "One of the differentiated Tensors does not require grad: the one at index {}"
    return [_edge_of(each, number, complaint) for number, each in enumerate(inputs)]


def _seed(output: Any, edge: Edge, grad: Any, number: int) -> Tensor:
    node, place = edge
    tensor = output if isinstance(output, Tensor) else node.tensor() if type(node) is Leaf else None
    spec = node.specs[place] if tensor is None else tensor._spec
    if grad is None:
        if spec.numel != 1:
            raise RuntimeError("grad can be implicitly created only for scalar outputs")
        if not spec.dtype.is_floating_point:
            raise RuntimeError(
                f"grad can be implicitly created only for real scalar outputs but got {spec.dtype}"
            )
        if tensor is None:
            raise RuntimeError("a GradientEdge that is an output needs a gradient")
        return ones_for(alias(tensor, public_class()))
    if not isinstance(grad, Tensor):
        raise TypeError(f"gradients can be either Tensors or None, but got {type(grad).__name__}")
    if grad._spec.shape != spec.shape:
        raise RuntimeError(
            f"Mismatch in shape: grad_output[{number}] has a shape of {grad._spec.size()} and "
            f"output[{number}] has a shape of {spec.size()}."
        )
    if grad._spec.dtype.is_complex != spec.dtype.is_complex:
        raise RuntimeError(
            "For complex Tensors, both grad_output and output are required to have the same dtype, "
            f"but grad_output[{number}] has {grad._spec.dtype} and output[{number}] {spec.dtype}."
        )
    if tensor is not None and spec.shape and device_of(grad) is not device_of(tensor):
        raise RuntimeError(
            f"invalid gradient at index {number} - expected device {device_of(tensor)} but got "
            f"{device_of(grad)}"
        )
    return grad


def outermost_pass() -> Pass:
    """Return the running pass or, if another started it as a checkpoint does, the first of them."""
    running = current().backward
    return running.notes.get(_OUTERMOST, running)  # type: ignore[no-any-return]


def start(backward: Pass, outputs: Any, grads: Grads) -> None:
    outputs = _listed(outputs)
    given = [None] * len(outputs) if grads is None else _listed(grads)
    if len(given) != len(outputs):
        raise RuntimeError(f"got {len(outputs)} tensors and {len(given)} gradients")
    complaint = "element {} of tensors does not require grad and does not have a grad_fn"
    roots = [_edge_of(each, number, complaint) for number, each in enumerate(outputs)]
    if current().backward is not None:
        backward.notes[_OUTERMOST] = outermost_pass()
    backward.run(roots, [_seed(outputs[n], roots[n], given[n], n) for n in range(len(roots))])


def _for_each_row(backward: Pass, outputs: Any, grads: Grads, targets: list[Edge]) -> list[Any]:
    """Do one pass for all the slices along the gradients' first dimension."""
    given = [] if grads is None else _listed(grads)
    sizes = {each._spec.shape[:1] if isinstance(each, Tensor) else () for each in given}
    if len(sizes) != 1 or () in sizes:
        raise RuntimeError(
            "If `is_grads_batched=True`, each of grad_outputs must be a tensor, and their first "
            "dimensions must have one size"
        )
    with Level(sizes.pop()[0]) as level:
        start(backward, outputs, [level.enter(each) for each in given])
        found = [backward.found.get(edge) for edge in targets]
        return [None if each is None else level.leave(each) for each in found]


@overridable
def backward(
    tensors: Ends,
    grad_tensors: Grads = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    grad_variables: Grads = None,
    inputs: Ends | None = None,
) -> None:
    """Add the gradients of some tensors to the `grad` of the leaves, or of just `inputs`.

    >>> x = rushlight.tensor([1.0, 2.0], requires_grad=True)
    >>> rushlight.autograd.backward([x * x], [rushlight.ones(2)])
    >>> x.grad
    tensor([2., 4.])
    """
    if grad_variables is not None and grad_tensors is not None:
        raise RuntimeError("backward: got both `grad_tensors` and `grad_variables`, its older name")
    if current().batches:
        raise RuntimeError(
            "backward() called inside a functorch transform: a `grad` cannot hold one for each "
            "sample of vmap. Use func.grad or func.vjp"
        )
    targets = None
    if inputs is not None:
        if not (inputs := _listed(inputs)):
            raise RuntimeError("`inputs` argument to `backward()` cannot be empty.")
        targets = _targets(inputs)
        for each in inputs:
            if isinstance(each, Tensor) and each._node is not each._leaf:
                hooks_of(each._node).retained[leaf_of(each)] = each._output
    retains = create_graph if retain_graph is None else retain_graph
    grads = grad_variables if grad_tensors is None else grad_tensors
    start(Pass(targets, True, bool(retains), bool(create_graph)), tensors, grads)


@overridable
def grad(
    outputs: Ends,
    inputs: Ends,
    grad_outputs: Grads = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> Any:
    """Return the gradients of `outputs` with respect to `inputs`, and leave each `grad` alone.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> (slope,) = rushlight.autograd.grad(x**3, x, create_graph=True)
    >>> rushlight.autograd.grad(slope, x)
    (tensor(18.),)
    """
    if materialize_grads and allow_unused is False:
        raise ValueError(
            "Expected allow_unused to be True or not passed when materialize_grads=True"
        )
    if not (wanted := _listed(inputs)):
        raise RuntimeError("`inputs` argument to `grad()` cannot be empty.")
    targets = _targets(wanted)
    retains = create_graph if retain_graph is None else retain_graph
    backward = Pass(targets, False, bool(retains), bool(create_graph))
    if is_grads_batched:
        found = _for_each_row(backward, outputs, grad_outputs, targets)
    else:
        start(backward, outputs, grad_outputs)
        found = [backward.found.get(edge) for edge in targets]
    for number, each in enumerate(found):
        if each is None and materialize_grads:
            found[number] = wanted[number].new_zeros(
                wanted[number].shape, requires_grad=create_graph
            )
        elif each is None and not allow_unused:
            raise RuntimeError(
                f"The differentiated Tensor at index {number} appears to not have been used in the "
                "graph. Set allow_unused=True if this is the desired behavior."
            )
    return dict(zip(inputs, found, strict=True)) if isinstance(inputs, dict) else tuple(found)

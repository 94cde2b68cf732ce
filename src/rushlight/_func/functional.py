"""`autograd.functional`: derivatives of a function of tensors, which come back as tuples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._autograd.aliases import tangents_only, with_node
from .._autograd.backward import grad
from .._autograd.modes import enable_grad
from .._ops.creation.fills import zeros_like
from .._ops.shaping import stack
from .._prims import Tensor
from .arguments import Function
from .jacobians import basis, blocks, jacfwd

Tensors = Tensor | tuple[Tensor, ...]


def _as_tuple(things: Any, what: str, name: str) -> tuple[Tensor, ...]:
    found = things if isinstance(things, tuple) else (things,)
    for each in found:
        if not isinstance(each, Tensor):
            raise TypeError(
                f"The {what} given to {name} must be either a Tensor or a tuple of Tensors, but "
                f"has {type(each)}"
            )
    return found


def _shaped_as(model: Any, things: Sequence[Any]) -> Any:
    return tuple(things) if isinstance(model, tuple) else things[0]


def _stand_in(tensor: Tensor, keeps_history: bool) -> Tensor:
    if keeps_history and tensor.requires_grad:
        return tensor.view_as(tensor)
    return with_node(tensor, tangents_only(tensor)).requires_grad_()


class _Call:
    """Runs a function on stand-ins for its inputs, and differentiates what follows from them."""

    def __init__(
        self, name: str, func: Function, inputs: Tensors, creates: bool, is_strict: bool
    ) -> None:
        self.name, self.creates, self.is_strict = name, creates, is_strict
        with enable_grad():
            self.inputs = [_stand_in(x, creates) for x in _as_tuple(inputs, "inputs", name)]
            self.result = func(*self.inputs)
        self.outputs = _as_tuple(self.result, "outputs of the user-provided function", name)

    def _refuse(self, subject: str, absence: str) -> None:
        if self.is_strict:
            raise RuntimeError(
                f"The {subject} of the user-provided function {absence}. This is not allowed in "
                "strict mode."
            )

    def pull(
        self,
        outputs: Sequence[Tensor],
        inputs: Sequence[Tensor],
        cotangents: Sequence[Any],
        subject: str = "output",
        *,
        is_final: bool = True,
        is_batched: bool = False,
    ) -> tuple[Tensor, ...]:
        """Return gradients, with zeros where there are none. `subject` names the outputs."""
        used = [n for n, each in enumerate(outputs) if each.requires_grad]
        if len(used) < len(outputs):
            self._refuse(subject, "does not require gradients, so it is independent of the inputs")
        creates, found = self.creates or not is_final, [None] * len(inputs)
        if used:
            ends, seeds = [outputs[n] for n in used], [cotangents[n] for n in used]
            found = grad(ends, inputs, seeds, True, creates, True, True, is_batched)
        grads = []
        for number, (input, each) in enumerate(zip(inputs, found, strict=True)):
            if each is None:
                self._refuse(subject, f"is independent of input {number}")
            elif self.creates and is_final and not each.requires_grad:
                self._refuse(f"derivative of the {subject}", f"is independent of input {number}")
            rows = cotangents[0].shape[:1] if is_batched else ()
            grads.append(input.new_zeros(rows + input.shape) if each is None else each)
        return tuple(grads)

    def gradient(self) -> tuple[Tensor, ...]:
        _check_scalar(self.result, self.name)
        return self.pull(self.outputs, self.inputs, [None], is_final=False)

    def push(self, outputs: Sequence[Tensor], tangents: Any, subject: str) -> tuple[Tensor, ...]:
        """Do forward mode by two backward passes, so that a `Function` needs no `jvp`."""
        dummies = [zeros_like(x, requires_grad=x.requires_grad) for x in outputs]
        grads = self.pull(outputs, self.inputs, dummies, subject, is_final=False)
        used = [each for each in dummies if each.requires_grad]
        found = iter(self.pull(grads, used, tangents, subject) if used else ())
        return tuple([next(found) if each.requires_grad else each for each in dummies])

    def vector(self, v: Any, like: Any) -> Sequence[Any]:
        """Check the vector to multiply by, which may be left out if it has one element."""
        tensors = like if isinstance(like, tuple) else (like,)
        if v is None:
            if len(tensors) != 1 or tensors[0].numel() != 1:
                raise RuntimeError(
                    f"{self.name}: The vector v can only be None if what it multiplies is a single "
                    "Tensor with a single element."
                )
            return [tensors[0].new_ones(tensors[0].shape)]
        given = _as_tuple(v, "v", self.name)
        if len(given) != len(tensors):
            raise RuntimeError(
                f"v is a tuple of invalid length: should be {len(tensors)} but got {len(given)}."
            )
        for number, (own, other) in enumerate(zip(given, tensors, strict=True)):
            if own.shape != other.shape:
                raise RuntimeError(
                    f"Entry {number} in v has invalid size: should be {other.shape} but got "
                    f"{own.shape}."
                )
        return given

    def handed_out(self, model: Any, tensors: Sequence[Tensor]) -> Any:
        return _shaped_as(model, [each if self.creates else each.detach() for each in tensors])

    def answer(self, model: Any, products: Sequence[Tensor]) -> tuple[Any, Any]:
        return self.handed_out(self.result, self.outputs), self.handed_out(model, products)


def _check_scalar(result: Any, name: str) -> None:
    if not isinstance(result, Tensor):
        raise RuntimeError(f"The function given to {name} should return a single Tensor")
    if result.numel() != 1:
        raise RuntimeError(
            f"The Tensor returned by the function given to {name} should contain a single element"
        )


def vjp(
    func: Function,
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """Return a function's output, and `v` times its Jacobian.

    The results have a history only with `create_graph`. If `strict`, it is an error for the output
    not to depend on an input.

    >>> rushlight.autograd.functional.vjp(rushlight.square, rushlight.ones(2), rushlight.ones(2))
    (tensor([1., 1.]), tensor([2., 2.]))
    """
    call = _Call("vjp", func, inputs, create_graph, strict)
    return call.answer(inputs, call.pull(call.outputs, call.inputs, call.vector(v, call.result)))


def jvp(
    func: Function,
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """Do `vjp` for the Jacobian times `v`.

    >>> rushlight.autograd.functional.jvp(rushlight.sum, rushlight.ones(2), rushlight.ones(2))
    (tensor(2.), tensor(2.))
    """
    call = _Call("jvp", func, inputs, create_graph, strict)
    return call.answer(call.result, call.push(call.outputs, call.vector(v, inputs), "output"))


def vhp(
    func: Function,
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """Do `vjp` for `v` times the Hessian of a function that returns one number.

    >>> rushlight.autograd.functional.vhp(rushlight.square, rushlight.tensor(3.0))
    (tensor(9.), tensor(2.))
    """
    call = _Call("vhp", func, inputs, create_graph, strict)
    vector = call.vector(v, inputs)
    return call.answer(inputs, call.pull(call.gradient(), call.inputs, vector, "jacobian"))


def hvp(
    func: Function,
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """Do `vhp` for the Hessian times `v`, which is the same for a smooth function, but slower.

    >>> rushlight.autograd.functional.hvp(rushlight.square, rushlight.tensor(3.0))
    (tensor(9.), tensor(2.))
    """
    call = _Call("hvp", func, inputs, create_graph, strict)
    vector = call.vector(v, inputs)
    return call.answer(inputs, call.push(call.gradient(), vector, "jacobian"))


def _check_strategy(strategy: str, vectorize: bool, strict: bool) -> None:
    if strategy not in ("forward-mode", "reverse-mode"):
        raise AssertionError(
            f'Expected strategy to be either "forward-mode" or "reverse-mode", not {strategy!r}'
        )
    if strategy == "forward-mode" and not vectorize:
        raise NotImplementedError("Computing Jacobian using forward-AD needs vectorize=True")
    if vectorize and strict:
        raise RuntimeError("`strict=True` and `vectorize=True` are not supported together")


def _rows_in_turn(call: _Call, output: Tensor, subject: str) -> list[Tensor]:
    if not output.numel():
        return [each.new_zeros(output.shape + each.shape) for each in call.inputs]
    seeds = (basis([output], n, n + 1)[0][0] for n in range(output.numel()))
    rows = zip(*[call.pull([output], call.inputs, [seed], subject) for seed in seeds], strict=True)
    return [stack(each).view(output.shape + each[0].shape) for each in rows]


def _jacobian(call: _Call, inputs: Tensors, vectorize: bool, subject: str) -> Any:
    outputs = list(call.outputs)
    if vectorize:
        rows = call.pull(outputs, call.inputs, basis(outputs), is_batched=True)
        by_output: Any = zip(*[blocks(each, outputs, 0) for each in rows], strict=True)
    else:
        by_output = [_rows_in_turn(call, output, subject) for output in outputs]
    return _shaped_as(call.result, [call.handed_out(inputs, each) for each in by_output])


def _by_forward_mode(func: Function, inputs: Tensors, name: str) -> Any:
    given = _as_tuple(inputs, "inputs", name)

    def checked(*args: Tensor) -> Any:
        _as_tuple(result := func(*args), "outputs of the user-provided function", name)
        return result

    argnums = tuple(range(len(given))) if isinstance(inputs, tuple) else 0
    return jacfwd(checked, argnums, randomness="same")(*given)


def jacobian(
    func: Function,
    inputs: Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """Return a function's Jacobian: a tensor, or a tuple by output of tuples by input.

    With `vectorize` it takes one batched pass, which may be in "forward-mode". See `vjp` too.

    >>> rushlight.autograd.functional.jacobian(rushlight.square, rushlight.tensor([1.0, 2.0]))
    tensor([[2., 0.],
            [0., 4.]])
    """
    _check_strategy(strategy, vectorize, strict)
    if strategy == "forward-mode":
        return _by_forward_mode(func, inputs, "jacobian")
    with enable_grad():
        call = _Call("jacobian", func, inputs, create_graph, strict)
        return _jacobian(call, inputs, vectorize, "output")


def hessian(
    func: Function,
    inputs: Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """Return the `jacobian` of the gradient of a function that returns one number.

    >>> rushlight.autograd.functional.hessian(rushlight.prod, rushlight.tensor([2.0, 3.0]))
    tensor([[0., 1.],
            [1., 0.]])
    """
    _check_strategy(outer_jacobian_strategy, vectorize, strict)

    def gradient(*args: Tensor) -> Any:
        call = _Call("hessian", func, args, True, strict)
        return _shaped_as(inputs, call.gradient())

    if outer_jacobian_strategy == "forward-mode":
        return _by_forward_mode(gradient, inputs, "hessian")
    with enable_grad():
        call = _Call("hessian", gradient, inputs, create_graph, strict)
        return _jacobian(call, inputs, vectorize, "jacobian")

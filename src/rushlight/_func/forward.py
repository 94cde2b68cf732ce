"""`jvp` and `linearize`."""

from __future__ import annotations

from typing import Any

from .._autograd.forward import DualLevel
from .._lazy.state import current
from .._ops.creation.fills import zeros_like
from .._prims import Tensor
from .arguments import Function, matching, tensors_of, with_aux
from .reverse import vjp


def pushed(
    name: str, func: Function, primal: Any, tangents: list[Tensor], has_aux: bool, strict: bool
) -> tuple[Any, list[Tensor], Any]:
    """Run a function of one argument. Return its output, each leaf's tangent, and its aux."""
    context, (inputs, structure) = current(), tensors_of(name, "the primals", primal)
    was_inference = context.is_inference
    with DualLevel() as level:
        try:
            context.is_inference = False
            duals = [level.dual(*pair) for pair in zip(inputs, tangents, strict=True)]
            output, aux = with_aux(name, func(structure.unflatten(duals)), has_aux)
        finally:
            context.is_inference = was_inference
        outputs = tensors_of(name, "the output", output)[0]
        found = [level.tangent_of(each) for each in outputs]
    if strict and any(each is None for each in found):
        raise RuntimeError(
            f"{name}: The output of f is independent of the inputs. This is not allowed with "
            "strict=True"
        )
    pairs = zip(outputs, found, strict=True)
    return output, [zeros_like(x) if tangent is None else tangent for x, tangent in pairs], aux


def jvp(
    func: Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> tuple[Any, ...]:
    """Return `func(*primals)`, and its derivative in the direction of `tangents`.

    If `strict`, each output must depend on the primals. With `has_aux`, `func` returns a second
    result that is not differentiated, and that comes third.

    >>> rushlight.func.jvp(rushlight.square, (rushlight.tensor(3.0),), (rushlight.tensor(1.0),))
    (tensor(9.), tensor(6.))
    """
    if not isinstance(primals, tuple):
        raise RuntimeError(f"jvp: Expected primals to be a tuple, as in (x,), got {type(primals)}")
    given = matching("jvp", "the tangents", tangents, tensors_of("jvp", "the primals", primals)[1])
    output, found, aux = pushed("jvp", lambda args: func(*args), primals, given, has_aux, strict)
    derivative = tensors_of("jvp", "the output", output)[1].unflatten(found)
    return (output, derivative, aux) if has_aux else (output, derivative)


def linearize(func: Function, *primals: Any) -> tuple[Any, Function]:
    """Return `func(*primals)`, and a function that does `jvp` there without calling `func` again.

    >>> y, push = rushlight.func.linearize(rushlight.square, rushlight.tensor(3.0))
    >>> push(rushlight.tensor(2.0))
    tensor(12.)
    """
    output, pull = vjp(func, *primals)
    inputs, structure = tensors_of("linearize", "the primals", primals)
    outputs, shape = tensors_of("linearize", "the output", output)
    transposed = vjp(pull, shape.unflatten([zeros_like(each) for each in outputs]))[1]

    def push(*tangents: Any) -> Any:
        given = matching("linearize", "the tangents", tangents, structure)
        for number, pair in enumerate(zip(inputs, given, strict=True)):
            for trait in ("shape", "dtype", "device"):
                wanted, got = (getattr(each, trait) for each in pair)
                if wanted != got:
                    raise RuntimeError(
                        f"linearize: tangent {number} has {trait} {got}, but must have {wanted}"
                    )
        return transposed(tangents)[0]

    return output, push

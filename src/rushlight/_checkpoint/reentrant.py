"""The form that records nothing at first, and later starts a backward pass of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from .._autograd.backward import backward
from .._autograd.function import Function
from .._lazy.state import current, warn
from .._prims import Tensor
from .conditions import Conditions


def detach_variable(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return new leaves in place of the tensors, which need gradients if those did.

    >>> rushlight.utils.checkpoint.detach_variable((rushlight.ones(1, requires_grad=True) * 2, 3))
    (tensor([2.], requires_grad=True), 3)
    """
    if not isinstance(inputs, tuple):
        raise RuntimeError(f"detach_variable: expected a tuple, but got {type(inputs).__name__}")
    return tuple(
        each.detach().requires_grad_(each.requires_grad) if isinstance(each, Tensor) else each
        for each in inputs
    )


def check_backward_validity(inputs: Iterable[Any]) -> None:
    """Warn if no tensor needs a gradient, since a reentrant checkpoint's weights then get none.

    >>> rushlight.utils.checkpoint.check_backward_validity([rushlight.ones(1, requires_grad=True)])
    """
    if not any(isinstance(each, Tensor) and each.requires_grad for each in inputs):
        warn("None of the inputs have requires_grad=True. Gradients will be None")


class CheckpointFunction(Function):
    """What `checkpoint` applies with `use_reentrant=True`.

    >>> x = rushlight.zeros((), requires_grad=True)
    >>> rushlight.utils.checkpoint.CheckpointFunction.apply(rushlight.sin, True, x).backward()
    >>> x.grad
    tensor(1.)
    """

    @staticmethod
    def forward(
        ctx: Any, run_function: Callable[..., Any], preserve_rng_state: bool, *args: Any
    ) -> Any:
        """Call the function, and keep only its arguments."""
        check_backward_validity(args)
        ctx.function, ctx.conditions = run_function, Conditions(preserve_rng_state)
        ctx.others = [None if isinstance(each, Tensor) else each for each in args]
        ctx.save_for_backward(*[each if isinstance(each, Tensor) else None for each in args])
        return run_function(*args)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        """Call it again, and add to the `grad` of every leaf that it uses."""
        if current().backward is not None and current().backward.has_targets:
            raise RuntimeError(
                "With use_reentrant=True, checkpoint is incompatible with .grad() or passing an "
                "`inputs` parameter to .backward(); use use_reentrant=False"
            )
        pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
        args = detach_variable(tuple(other if each is None else each for each, other in pairs))
        results = ctx.conditions.call(ctx.function, *args)
        ends = [
            (each, grad)
            for each, grad in zip(
                results if isinstance(results, tuple) else [results], grads, strict=True
            )
            if isinstance(each, Tensor) and each.requires_grad
        ]
        if not ends:
            raise RuntimeError("none of output has requires_grad=True, so no checkpoint is needed")
        backward([each for each, _ in ends], [grad for _, grad in ends])
        return None, None, *[each.grad if isinstance(each, Tensor) else None for each in args]

"""Autograd's classes, as far as a program needs them to compute forwards."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from .._ops.creation.options import refuse_autograd
from .._ops.traits import no_grad
from .._tensor import Tensor

_RERUN_OPTIONS = (
    "context_fn",
    "debug",
    "determinism_check",
    "early_stop",
    "preserve_rng_state",
    "use_reentrant",
)


class FunctionCtx:
    """What `Function.forward` leaves notes in. Nothing reads them.

    >>> rushlight.autograd.function.FunctionCtx().needs_input_grad
    ()
    """

    needs_input_grad: tuple[bool, ...] = ()

    def save_for_backward(self, *tensors: object) -> None:
        """Do nothing, since no backward pass follows.

        >>> rushlight.autograd.function.FunctionCtx().save_for_backward(rushlight.ones(1))
        """

    mark_dirty = mark_non_differentiable = save_for_backward
    save_for_forward = set_materialize_grads = save_for_backward


class Function:
    """An op with its own derivative. `apply` runs its `forward`, and `backward` is never called.

    >>> class Round(rushlight.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         return x.round()
    >>> Round.apply(rushlight.tensor([0.7]))
    tensor([1.])
    """

    forward: Callable[..., Any]

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        """Raise, since there is no autograd."""
        refuse_autograd()

    jvp = vjp = backward

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, which takes a context first unless the class has a `setup_context`."""
        context = FunctionCtx()
        context.needs_input_grad = (False,) * len(args)
        with no_grad():
            if hasattr(cls, "setup_context"):
                return cls.forward(*args, **kwargs)
            return cls.forward(context, *args, **kwargs)


class _AnyTensor(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_AnyTensor):
    """Early Torch's wrapper, which today gives a view of the tensor.

    >>> rushlight.autograd.Variable(rushlight.ones(2))
    tensor([1., 1.])
    """

    def __new__(  # type: ignore[misc]
        cls, data: Tensor, requires_grad: bool = False, volatile: bool = False
    ) -> Tensor:
        return data.detach().requires_grad_(requires_grad)


def grad(outputs: object, inputs: object, *args: object, **kwargs: object) -> NoReturn:
    """Raise, since there is no autograd.

    >>> rushlight.autograd.grad(rushlight.ones(()), rushlight.ones(()))
    Traceback (most recent call last):
    RuntimeError: Rushlight has no autograd, ...
    """
    refuse_autograd()


def checkpoint(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call the function. The options that say how a backward pass would rerun it are dropped.

    >>> rushlight.utils.checkpoint.checkpoint(rushlight.neg, rushlight.ones(2), use_reentrant=False)
    tensor([-1., -1.])
    """
    return function(*args, **{name: kwargs[name] for name in kwargs if name not in _RERUN_OPTIONS})

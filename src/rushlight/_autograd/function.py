"""Ops that users give their own derivatives."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from .._lazy.state import current
from .._prims import Tensor
from . import batched_functions, faces
from .function_nodes import FunctionNode
from .modes import no_grad


class FunctionCtx(faces.Node):
    """What `Function.forward` leaves notes in for `backward`. It takes any attributes.

    >>> class Square(rushlight.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         print(ctx.needs_input_grad)
    ...         return x * x
    >>> y = Square.apply(rushlight.ones(2, requires_grad=True))
    (True,)
    """

    _node: FunctionNode
    needs_input_grad: tuple[bool, ...] = ()

    def __init__(self) -> None:
        """A program may make one to call `forward` itself. Nothing then reads its notes."""
        self._node = SimpleNamespace()  # type: ignore[assignment]

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep some tensors for `saved_tensors`, which checks that they have not been changed.

        >>> class Sine(rushlight.autograd.Function):
        ...     forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x) or x.sin())
        ...     backward = staticmethod(lambda ctx, grad: grad * ctx.saved_tensors[0].cos())
        >>> x = rushlight.zeros((), requires_grad=True)
        >>> rushlight.autograd.grad(Sine.apply(x), x)
        (tensor(1.),)
        """
        for number, each in enumerate(tensors):
            if not isinstance(each, Tensor | None):
                raise TypeError(
                    f"save_for_backward can only save variables, but argument {number} is of type "
                    f"{type(each).__name__}"
                )
        self._node.saved = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep some tensors for `saved_tensors` to give to `jvp`.

        >>> class Sine(rushlight.autograd.Function):
        ...     forward = staticmethod(lambda ctx, x: ctx.save_for_forward(x) or x.sin())
        ...     jvp = staticmethod(lambda ctx, tangent: tangent * ctx.saved_tensors[0].cos())
        >>> rushlight.func.jvp(Sine.apply, (rushlight.zeros(()),), (rushlight.ones(()),))
        (tensor(0.), tensor(1.))
        """
        self._node.saved_for_forward = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """What was given to `save_for_backward`.

        >>> class Sine(rushlight.autograd.Function):
        ...     forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x) or x.sin())
        >>> Sine.apply(rushlight.zeros(1, requires_grad=True)).grad_fn.saved_tensors
        (tensor([0.], requires_grad=True),)
        """
        return self._node.saved_tensors()

    saved_variables = saved_tensors

    def mark_dirty(self, *args: Tensor) -> None:
        """Say which inputs `forward` has changed in place. It must return them.

        >>> class Double(rushlight.autograd.Function):
        ...     forward = staticmethod(lambda ctx, x: ctx.mark_dirty(x) or x.mul_(2))
        >>> x = rushlight.ones(1, requires_grad=True).clone()
        >>> Double.apply(x) is x, x
        (True, tensor([2.], grad_fn=<DoubleBackward>))
        """
        self._node.dirty = args

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Say which outputs have no gradient.

        >>> class Sign(rushlight.autograd.Function):
        ...     @staticmethod
        ...     def forward(ctx, x):
        ...         ctx.mark_non_differentiable(signs := x.sign())
        ...         return signs
        >>> Sign.apply(rushlight.ones(1, requires_grad=True))
        tensor([1.])
        """
        self._node.undifferentiated = args

    def set_materialize_grads(self, value: bool) -> None:
        """Say whether `backward` gets zeros, as it does by default, or None for unused outputs.

        >>> class Pair(rushlight.autograd.Function):
        ...     @staticmethod
        ...     def forward(ctx, x):
        ...         ctx.set_materialize_grads(False)
        ...         return x + 1, x + 2
        ...     backward = staticmethod(lambda ctx, *grads: print(grads))
        >>> Pair.apply(rushlight.ones((), requires_grad=True))[0].backward()
        (tensor(1.), None)
        """
        self._node.materializes = value


def _unwritten(name: str, purpose: str) -> Any:
    def method(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(
            f"You must implement the {name} method for your custom autograd.Function{purpose}."
        )

    method.__name__, method.__doc__ = name, f"A subclass defines this{purpose}."
    return staticmethod(method)


class Function:
    """An op with its own derivative. A subclass defines static methods, and is called by `apply`.

    `forward` takes a context first, unless the class has a `setup_context(ctx, inputs, output)`.
    For `vmap` it needs a `vmap(info, in_dims, *args)`, or else `generate_vmap_rule = True`.

    >>> class Round(rushlight.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         return x.round()
    ...     @staticmethod
    ...     def backward(ctx, grad):
    ...         return grad
    >>> x = rushlight.tensor(0.7, requires_grad=True)
    >>> Round.apply(x).backward()
    >>> x.grad
    tensor(1.)
    """

    forward = _unwritten("forward", "")
    setup_context = _unwritten("setup_context", " to keep `forward` free of a context")
    backward = vjp = _unwritten("backward", " to use it with backward mode AD")
    jvp = _unwritten("jvp", " to use it with forward mode AD")
    generate_vmap_rule = False
    _backward_cls: type[FunctionCtx]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        names = {"__module__": cls.__module__, "_forward_cls": cls}
        cls._backward_cls = type(f"{cls.__name__}Backward", (FunctionCtx,), names)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"call {type(self).__name__}.apply(...), and not an instance")

    @classmethod
    def _backward_or_vjp(cls) -> Callable[..., Any]:
        if cls.backward is not Function.backward and cls.vjp is not Function.vjp:
            raise RuntimeError(f"{cls.__name__} must have only one of `backward` and `vjp`")
        return cls.vjp if cls.backward is Function.backward else cls.backward  # type: ignore[no-any-return]

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and give its results their history."""
        has_setup = cls.setup_context is not Function.setup_context
        context, forward = current(), cls.forward
        if has_setup or kwargs:
            args, kwargs = _bound(forward, has_setup, args, kwargs)
        if context.batches and (level := batched_functions.level_for_rule(cls, args)):
            if not (has_setup and batched_functions.is_differentiated_inside(context, level)):
                return batched_functions.by_rule(context, cls, level, args)
            forward = lambda *args: batched_functions.by_rule(context, cls, level, args)  # noqa: E731
        return FunctionNode(cls, args).run(context, forward, has_setup, args, kwargs)


@functools.lru_cache(maxsize=1 << 8)
def _signature_of(forward: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(forward)


def _bound(
    forward: Callable[..., Any], has_setup: bool, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Give every argument by position if it can be, defaults included."""
    bound = _signature_of(forward).bind(*[None] * (not has_setup), *args, **kwargs)
    bound.apply_defaults()
    return bound.args[not has_setup :], bound.kwargs


class InplaceFunction(Function):
    """An old base for functions that may write to their input. `Function` does as well.

    >>> rushlight.autograd.function.InplaceFunction(inplace=True).inplace
    True
    """

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace


class _Undifferentiable(Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(ctx: Any, count: int, *tensors: Any) -> Any:
        return tensors[:count]

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        raise RuntimeError(
            "trying to differentiate twice a function that was marked with @once_differentiable"
        )


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `backward` that is not made of differentiable ops, so that a second derivative raises.

    >>> rushlight.autograd.function.once_differentiable(lambda ctx, grad: grad * 2)(None, 3)
    6
    """

    @functools.wraps(fn)
    def backward(ctx: Any, *grads: Any) -> Any:
        with no_grad():
            found = fn(ctx, *grads)
        if not current().is_grad_enabled:
            return found
        results = found if isinstance(found, tuple) else (found,)
        needed = [each for each in grads if isinstance(each, Tensor) and each.requires_grad]
        guarded = _Undifferentiable.apply(len(results), *results, *needed)
        return guarded if results is found else guarded[0]

    return backward

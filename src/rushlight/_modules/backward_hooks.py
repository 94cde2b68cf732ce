"""Lets hooks see the gradients that flow out of one call of a module, and into it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._autograd.function import Function
from .._autograd.modes import is_grad_enabled
from .._core.device import Device
from .._core.spec import Spec
from .._ops.creation import zeros
from .._prims import warn
from .._tensor import Tensor
from .global_hooks import Hook

Grads = tuple[Any, ...]


class BackwardHookFunction(Function):
    """Gives views of its tensors, and shows a function all their gradients together."""

    generate_vmap_rule = True

    @staticmethod
    def forward(visit: Callable[[Grads], Grads], *tensors: Tensor) -> tuple[Tensor, ...]:
        return tensors

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.visit = inputs[0]
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Grads:
        return None, *ctx.visit(grads)

    @staticmethod
    def jvp(ctx: Any, visit: None, *tangents: Any) -> Grads:
        return tangents


def _watched(things: tuple[Any, ...], visit: Callable[[Grads], Grads]) -> tuple[Any, ...] | None:
    """Return some things, whose gradients `visit` may replace, or None if none has any."""
    places = [n for n, each in enumerate(things) if isinstance(each, Tensor) and each.requires_grad]
    if not (places and is_grad_enabled()):
        return None
    count = len(things)

    def visit_all(grads: Grads) -> Grads:
        by_place = dict(zip(places, grads, strict=True))
        changed = visit(tuple([by_place.get(place) for place in range(count)]))
        return tuple([changed[place] for place in places])

    views = BackwardHookFunction.apply(visit_all, *[things[place] for place in places])
    by_place = dict(zip(places, views, strict=True))
    return tuple.__new__(type(things), [by_place.get(n, each) for n, each in enumerate(things)])


def _through(hooks: Sequence[Hook], module: object, grads: Grads, *others: Grads) -> Grads:
    for hook in hooks:
        if (changed := hook(module, grads, *others)) is not None:
            changed = (changed,) if isinstance(changed, Tensor) else tuple(changed)
            if len(changed) != len(grads):
                raise RuntimeError(
                    f"a backward hook returned {len(changed)} gradients, but it must return None "
                    f"or {len(grads)}"
                )
            grads = changed
    return grads


def _or_zeros(grad: Tensor | None, like: tuple[Spec, Device] | None) -> Tensor | None:
    if grad is not None or like is None:
        return grad
    return zeros(like[0].shape, dtype=like[0].dtype, device=like[1])


class BackwardWatch:
    """The full backward hooks and pre-hooks of one call."""

    def __init__(self, module: object, pre_hooks: Sequence[Hook], hooks: Sequence[Hook]) -> None:
        self._module, self._pre_hooks, self._hooks = module, pre_hooks, hooks
        self._inputs: list[tuple[Spec, Device] | None] = []
        self._has_input_grads = False
        self._grad_outputs: Grads | None = None

    def inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        watched = _watched(args, self._at_inputs)
        self._inputs = [(a._spec, a.device) if isinstance(a, Tensor) else None for a in args]
        self._has_input_grads = watched is not None
        return args if watched is None else watched

    def outputs(self, result: Any) -> Any:
        if isinstance(result, tuple):
            return _watched(result, self._at_outputs) or result
        if not isinstance(result, Tensor):
            warn("for backward hooks to be called, a module must return a tensor or a tuple")
        return (_watched((result,), self._at_outputs) or (result,))[0]

    def _at_outputs(self, grads: Grads) -> Grads:
        grads = _through(self._pre_hooks, self._module, grads)
        if self._has_input_grads:
            self._grad_outputs = grads
        elif any(g is not None for g in self._hooked((None,) * len(self._inputs), grads)):
            raise RuntimeError("no input needs a gradient, so a backward hook may give it none")
        return grads

    def _at_inputs(self, grads: Grads) -> Grads:
        """A second derivative may come here without passing the outputs."""
        grad_outputs, self._grad_outputs = self._grad_outputs, None
        if grad_outputs is None:
            return grads
        return self._hooked(tuple(map(_or_zeros, grads, self._inputs)), grad_outputs)

    def _hooked(self, grad_inputs: Grads, grad_outputs: Grads) -> Grads:
        return _through(self._hooks, self._module, grad_inputs, grad_outputs)


def watch_last_op(module: object, hooks: Sequence[Hook], result: Any) -> None:
    """Put hooks on the node that made the first tensor in a module's result."""
    while not isinstance(result, Tensor):
        members = result.values() if isinstance(result, Mapping) else result
        result = next(each for each in members if isinstance(each, Tensor | Mapping | tuple | list))
    output = result.output_nr

    def call(hook: Hook, grad_inputs: Grads, grad_outputs: Grads) -> Any:
        return hook(module, grad_inputs, grad_outputs[output : output + 1])

    if (node := result.grad_fn) is not None:
        for hook in hooks:
            node.register_hook(functools.partial(call, hook))

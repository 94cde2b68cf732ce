"""Kernels that give an op its gradients, its rule for `vmap`, or its casts under `autocast`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from .._autograd.function import Function
from .._controls.autocast import autocast
from .._core.dtypes import DType
from .._dispatch.arguments import tensors_in
from .._tensor import Tensor
from .._training.casting import cast_floats
from .operators import Kernel, OpOverload

Counts = list[int | None]  # For each argument, its length if it is a list of tensors.


def _counts(things: Iterable[Any]) -> Counts:
    return [len(x) if isinstance(x, list | tuple) and [*tensors_in(x)] else None for x in things]


def _spread(things: Iterable[Any], counts: Counts) -> list[Any]:
    """Take the tensors out of their lists, which a `Function` does not look into."""
    return [
        each
        for thing, count in zip(things, counts, strict=True)
        for each in ([thing] if count is None else [None] * count if thing is None else thing)
    ]


def _gathered(flat: Sequence[Any], counts: Counts) -> tuple[Any, ...]:
    items = iter(flat)
    return tuple(next(items) if n is None else [next(items) for _ in range(n)] for n in counts)


class _Call:
    """One call of an op with a derivative, and the lists that its tensors came and went in."""

    def __init__(self, op: OpOverload, args: Any, kwargs: Any, rules: Any) -> None:
        self.op, self.kwargs, (self.backward, self.setup_context) = op, kwargs, rules
        self.inputs = _counts(args)
        self.outputs: Counts = []
        self.is_tuple = False

    def results(self, flat: Sequence[Any]) -> Any:
        gathered = _gathered(flat, self.outputs)
        return gathered if self.is_tuple else gathered[0]


class _Differentiated(Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(ctx: Any, call: _Call, *flat: Any) -> Any:
        inputs = _gathered(flat, call.inputs)
        output = call.op._run(*inputs, **call.kwargs)
        ctx._call, call.is_tuple = call, isinstance(output, tuple)
        ctx.needs_input_grad = _gathered(ctx.needs_input_grad[1:], call.inputs)
        if call.setup_context is not None:
            named = {"keyword_only_inputs": call.kwargs} if call.kwargs else {}
            call.setup_context(ctx=ctx, inputs=inputs, output=output, **named)
        outputs = output if call.is_tuple else (output,)
        call.outputs = _counts(outputs)
        return tuple(_spread(outputs, call.outputs))

    @staticmethod
    def backward(ctx: Any, *flat: Any) -> Any:
        call = ctx._call
        grads = call.backward(ctx, *_gathered(flat, call.outputs))
        grads = grads if isinstance(grads, tuple) else (grads,)
        if len(grads) != len(call.inputs):
            raise RuntimeError(
                f"the backward of {call.op.name()} gave {len(grads)} gradients, but must give one "
                f"for each of its {len(call.inputs)} arguments"
            )
        return None, *_spread(grads, call.inputs)


def with_derivative(op: OpOverload, backward: Kernel, setup_context: Kernel | None) -> Kernel:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        call = _Call(op, args, kwargs, (backward, setup_context))
        return call.results(_Differentiated.apply(call, *_spread(args, call.inputs)))

    return kernel


def without_derivative(op: OpOverload) -> Kernel:
    def backward(*grads: Tensor) -> None:
        raise RuntimeError(
            f"Trying to backward through {op} but no autograd formula was registered; give it one "
            "with register_autograd"
        )

    return with_derivative(op, backward, None)


def with_casts(op: OpOverload, device_type: str, dtype: DType) -> Kernel:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        with autocast(device_type, enabled=False):
            return op._run(*cast_floats(args, device_type, dtype), **kwargs)

    return kernel


def with_batches(op: OpOverload, rule: Kernel) -> Kernel:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        class Mapped(Function):
            forward = staticmethod(lambda *args: op._run(*args, **kwargs))
            setup_context = staticmethod(lambda ctx, inputs, output: None)
            vmap = staticmethod(lambda info, dims, *args: rule(info, dims, *args, **kwargs))

        return Mapped.apply(*args)

    return kernel

"""The prims that multiply matrices."""

from __future__ import annotations

from typing import Any

from .._core import layout
from .._core.dtypes import DType, float32
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._kernel.quantized.schemes import Scheme
from .._lazy.base import Tensor
from .batches import aligned
from .elementwise import cast
from .routines import routine

Schemes = tuple[Scheme | None, Scheme | None]


def scheme_of(tensor: Tensor) -> Scheme | None:
    """Return how a tensor's floats are quantized, if they are. It is part of an op's signature."""
    packed = tensor._storage.value.packed
    return None if packed is None or tensor._spec.dtype is not float32 else packed.scheme


@routine("products")
def matmul(a: Spec, b: Spec, *, dtype: DType, schemes: Schemes) -> Spec:
    """Multiply matrices of one type, whose batches broadcast. `schemes` has each one's `scheme_of`.

    `dtype` is their type, or float32 to leave a product of halves unrounded.
    """
    batch = layout.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return spec_of(dtype, (*batch, a.shape[-2], b.shape[-1]))


def _adjoint(matrices: Tensor, grad: Tensor) -> Tensor:
    """A product of halves may have been left in float32."""
    return cast(matrices, grad._spec.dtype).mH


@matmul.derivative("a")
def _of_left(grad: Tensor, b: Tensor) -> Tensor:
    return grad @ _adjoint(b, grad)


@matmul.derivative("b")
def _of_right(grad: Tensor, a: Tensor, b_spec: Spec) -> Tensor:
    if len(b_spec.shape) == 2 and a._spec.shape[:-1] == grad._spec.shape[:-1]:
        a, grad = a.flatten(0, -2), grad.flatten(0, -2)
    if b_spec.strides[-2] == 1:  # Its gradient is best laid out as it is.
        return (grad.mT @ _adjoint(a, grad).mT).mT
    return _adjoint(a, grad) @ grad


@routine("products")
def int8_linear(x: Spec, weights: Spec) -> Spec:
    """Return `x @ weights.T` for quantized weights, rounding `x` as `quantized_linear` says."""
    return spec_of(float32, (*x.shape[:-1], weights.shape[0]))


def as_batches(a: Spec, b: Spec, result: Spec) -> tuple[Spec, Spec]:
    """Return the views of `matmul`'s operands that have its result's batch."""
    batch = result.shape[:-2]
    return a.broadcast_to(batch + a.shape[-2:]), b.broadcast_to(batch + b.shape[-2:])


@matmul.batching
def _multiply_batches(batch: Shape, a: Tensor, b: Tensor, *, dtype: DType, schemes: Schemes) -> Any:
    rank = max(len(a._spec.shape), len(b._spec.shape))
    a, b = aligned(a, batch, rank), aligned(b, batch, rank)
    if a._spec.shape[-1] == 1:  # Each sample's gradient of a weight. Their sum need not store them.
        return cast(a, dtype) * cast(b, dtype)
    return matmul(a, b, dtype=dtype, schemes=(scheme_of(a), scheme_of(b)))


@int8_linear.batching
def _int8_linear_of_batches(batch: Shape, x: Tensor, weights: Tensor) -> Any:
    if weights._spec.shape[: len(batch)] != (1,) * len(batch):
        raise RuntimeError("vmap: quantized weights must be the same for all samples")
    return int8_linear(x, weights[(0,) * len(batch)])

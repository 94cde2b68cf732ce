"""The prims that multiply matrices."""

from __future__ import annotations

from .._core import layout
from .._core.dtypes import DType, float32
from .._core.spec import Spec, spec_of
from .._kernel.quantized.schemes import Scheme
from .._lazy.base import Tensor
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


@routine("products")
def int8_linear(x: Spec, weights: Spec) -> Spec:
    """Return `x @ weights.T` for quantized weights, rounding `x` as `quantized_linear` says."""
    return spec_of(float32, (*x.shape[:-1], weights.shape[0]))


def as_batches(a: Spec, b: Spec, result: Spec) -> tuple[Spec, Spec]:
    """Return the views of `matmul`'s operands that have its result's batch."""
    batch = result.shape[:-2]
    return a.broadcast_to(batch + a.shape[-2:]), b.broadcast_to(batch + b.shape[-2:])

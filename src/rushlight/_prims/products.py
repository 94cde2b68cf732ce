"""The prims that multiply matrices."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from .._core import layout
from .._core.dtypes import FLOAT8, DType, float32, widened
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._kernel.quantized.schemes import Scheme
from .._lazy.base import Tensor
from .._lazy.device import ProductStyle
from .batches import aligned
from .elementwise import cast
from .routines import routine

Schemes = tuple[Scheme | None, Scheme | None]


def scheme_of(tensor: Tensor) -> Scheme | None:
    """Return how a tensor's floats are quantized, if they are. It is part of an op's signature."""
    packed = tensor._storage.value.packed
    return None if packed is None or tensor._spec.dtype is not float32 else packed.scheme


def style_for(tensor: Tensor) -> ProductStyle:
    return tensor._storage.value.device.product_style


def as_factor(tensor: Tensor) -> Tensor:
    """Widen a tensor of a half type, unless its device would rather multiply halves."""
    dtype = tensor._spec.dtype
    is_kept = style_for(tensor).takes_halves and dtype not in FLOAT8
    return tensor if is_kept else cast(tensor, widened(dtype))


@routine("products")
def matmul(a: Spec, b: Spec, *, dtype: DType, schemes: Schemes) -> Spec:
    """Multiply matrices of one type, whose batches broadcast. `schemes` has each one's `scheme_of`.

    `dtype` is their type, or float32 to leave a product of halves unrounded.
    """
    batch = layout.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return spec_of(dtype, (*batch, a.shape[-2], b.shape[-1]))


def _are_one_run(matrices: Tensor, dims: list[int]) -> bool:
    """Say whether a view can take some batch dimensions into the rows."""
    shape, strides = matrices._spec.shape, matrices._spec.strides
    long = [dim for dim in (*dims, -2) if shape[dim] > 1]
    return all(strides[outer] == strides[dim] * shape[dim] for outer, dim in pairwise(long))


def _stacked(matrices: Tensor, dims: list[int]) -> Tensor:
    """Put the matrices along some batch dimensions one above the other."""
    places = tuple(range(-2 - len(dims), -2))
    return matrices.movedim(dims, places).flatten(places[0], -2)


def product_in(dtype: DType, a: Tensor, b: Tensor) -> Tensor:
    """Return `a @ b` for matrices, in their own type or, for halves, perhaps in float32."""
    if dtype is a._spec.dtype:
        return a @ b
    return matmul(a, b, dtype=dtype, schemes=(None, None))  # type: ignore[no-any-return]


def product_like(a: Tensor, b: Tensor, like: Spec) -> Tensor:
    """Return `a @ b` in the order that `like` has, summed over the batch where that broadcasts.

    Its type is that of `like`, or wider.
    """
    *batch, rows, columns = like.shape
    if like.strides[-2] == 1 and min(rows, columns) > 1 and like.strides[-1] != 1:
        flipped: Tensor = product_like(b.mT, a.mT, spec_of(like.dtype, (*batch, columns, rows))).mT
        return flipped
    depth, sizes = a._spec.shape[-1], (1,) * a.ndim + like.shape
    dims = [dim for dim in range(-min(a.ndim, b.ndim), -2) if a.size(dim) != 1 == sizes[dim]]
    if not dims:
        return product_in(like.dtype, a, b)
    are_views = _are_one_run(a.mT, dims) and _are_one_run(b, dims)
    if are_views or rows * columns > depth * (rows + columns):
        result = product_in(like.dtype, _stacked(a.mT, dims).mT, _stacked(b, dims))
    else:  # The products take less room than copies of their factors would.
        wide = widened(a._spec.dtype)
        result = matmul(a, b, dtype=wide, schemes=(scheme_of(a), scheme_of(b))).sum(dims)
    return result.reshape(like.shape)


# A product of halves may have been left in float32.
@matmul.derivative("a")
def _of_left(grad: Tensor, b: Tensor, a_spec: Spec) -> Tensor:
    return product_like(cast(grad, a_spec.dtype), b.mH, a_spec)


@matmul.derivative("b")
def _of_right(grad: Tensor, a: Tensor, b_spec: Spec) -> Tensor:
    return product_like(a.mH, cast(grad, b_spec.dtype), b_spec)


@routine("products")
def int8_linear(x: Spec, weights: Spec) -> Spec:
    """Return `x @ weights.T` for quantized weights, rounding `x` as `quantized_linear` says."""
    return spec_of(float32, (*x.shape[:-1], weights.shape[0]))


# The rounding of `x` is taken to pass gradients straight through.
int8_linear.derivative("x")(lambda grad, weights: grad @ weights)
int8_linear.derivative("weights")(
    lambda grad, x: grad.reshape(-1, grad.size(-1)).mT @ x.reshape(-1, x.size(-1))
)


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

"""What the reductions share: reading `dim`, widening, and rounding once at the end."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..._core.dtypes import DType, bfloat16, float16, float32, float64
from ..._core.layout import Shape, wrap_dim, wrap_dims
from ..._core.spec import spec_of
from ..._graph import Tensor, cast, copy, join_parts, parts, reduce
from ..._kernel.reductions import SUM

Dims = int | Sequence[int] | None

LARGEST = {float16: 65504.0, bfloat16: 3.38e38, float32: 3.4e38, float64: 1.79e308}  # Or nearly.


def reduced_dims(input: Tensor, dim: Dims) -> tuple[int, ...]:
    """Return sorted dimensions, counted from the front. None, or an empty list, means all."""
    rank = len(input._spec.shape)
    if dim is None:
        return tuple(range(rank))
    chosen = (wrap_dim(dim, rank),) if type(dim) is int else tuple(sorted(wrap_dims(dim, rank)))
    return chosen if chosen and rank else tuple(range(rank))


def reduced_count(input: Tensor, dims: tuple[int, ...]) -> int:
    """Return how many elements go into each result."""
    shape = input._spec.shape
    return math.prod([shape[dim] for dim in dims])


def reduced_shape(input: Tensor, dims: tuple[int, ...], keepdim: bool) -> Shape:
    shape = input._spec.shape
    if keepdim:
        return tuple([1 if dim in dims else size for dim, size in enumerate(shape)])
    return tuple([size for dim, size in enumerate(shape) if dim not in dims])


def check_not_empty(input: Tensor, dims: tuple[int, ...]) -> None:
    """Refuse to choose an element along a dimension that has none."""
    for dim in dims:
        if not input._spec.shape[dim]:
            raise IndexError(
                f"dimension {dim} of shape {list(input._spec.shape)} is empty, but it must have "
                "an element to choose"
            )


def check_floating(dtype: DType) -> None:
    if not (dtype.is_floating_point or dtype.is_complex):
        raise RuntimeError(f"the type must be floating point or complex, but it is {dtype}")


def check_real_floating(dtype: DType) -> None:
    if not dtype.is_floating_point:
        raise NotImplementedError(f"the type must be floating point, but it is {dtype}")


def check_ordered(input: Tensor) -> None:
    if input._spec.dtype.is_complex:
        raise NotImplementedError(
            f"{input._spec.dtype} is not supported, since complex numbers have no order"
        )


def widen(input: Tensor, dtype: DType | None = None) -> Tensor:
    """Convert to `dtype`, and then from a half type to float32."""
    if dtype is not None and dtype is not input._spec.dtype:
        input = cast(input, dtype)
    return cast(input, float32) if input._spec.dtype._is_half else input


def finish(result: Tensor, dtype: DType) -> Tensor:
    """Give a new tensor its final type, and contiguous strides."""
    spec = spec_of(dtype, result._spec.shape)
    return result if result._spec is spec else copy(result, spec)


def total(input: Tensor, dims: tuple[int, ...], keepdim: bool) -> Tensor:
    """Sum a real or complex tensor in its own type."""
    dtype = input._spec.dtype
    if not dtype.is_complex:
        return reduce(SUM, input, dims, keepdim)
    real, imaginary = (reduce(SUM, part, dims, keepdim) for part in parts(input))
    return join_parts(real, imaginary, spec_of(dtype, real._spec.shape))


def average(input: Tensor, dims: tuple[int, ...], keepdim: bool) -> Tensor:
    """Take a mean in the tensor's own type. Ops that all use this can share one."""
    dtype = input._spec.dtype
    if not dtype.is_complex:
        return reduce(SUM, input, dims, keepdim) / reduced_count(input, dims)
    real, imaginary = (average(part, dims, keepdim) for part in parts(input))
    return join_parts(real, imaginary, spec_of(dtype, real._spec.shape))


def squared_magnitude(input: Tensor) -> Tensor:
    if not input._spec.dtype.is_complex:
        return input * input
    real, imaginary = parts(input)
    return real * real + imaginary * imaginary

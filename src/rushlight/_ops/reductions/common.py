"""What the reductions share: reading `dim`, the shapes of results, and checks."""

from __future__ import annotations

from collections.abc import Sequence

from ..._core.dtypes import bfloat16, float16, float32, float64
from ..._core.layout import Shape, wrap_dim, wrap_dims
from ..._prims import Tensor, parts

Dims = int | Sequence[int] | None

# Just below the largest values, which leaves room for rounding.
NEARLY_LARGEST = {float16: 65504.0, bfloat16: 3.38e38, float32: 3.4e38, float64: 1.79e308}


def reduced_dims(input: Tensor, dim: Dims) -> tuple[int, ...]:
    """Return sorted dimensions, counted from the front. None, or an empty list, means all."""
    rank = len(input._spec.shape)
    if dim is None:
        return tuple(range(rank))
    chosen = (wrap_dim(dim, rank),) if type(dim) is int else tuple(sorted(wrap_dims(dim, rank)))
    return chosen if chosen and rank else tuple(range(rank))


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


def check_ordered(input: Tensor) -> None:
    if input._spec.dtype.is_complex:
        raise NotImplementedError(
            f"{input._spec.dtype} is not supported, since complex numbers have no order"
        )


def squared_magnitude(input: Tensor) -> Tensor:
    if not input._spec.dtype.is_complex:
        return input * input
    real, imaginary = parts(input)
    return real * real + imaginary * imaginary

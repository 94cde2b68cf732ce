"""Functions at PyTorch's top level that programs call, though its manual says little of them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Unpack

from .._core import layout
from .._core.dtypes import DType, int8, uint8
from .._modules.utilities import weight_norms
from .._ops.creation import empty, empty_strided
from .._ops.creation.options import Options, as_dtype
from .._ops.linalg.norms import matrix_norm
from .._ops.quantized.conversions import quantize_per_tensor
from .._ops.quantized.names import qint8, quint8
from .._ops.storage.storages import UntypedStorage
from .._prims import Tensor


def empty_permuted(
    size: Sequence[int],
    physical_layout: Sequence[int],
    *,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return an uninitialised tensor whose dimensions lie in this order, the outermost first."""
    shape, order = layout.integers(size), layout.integers(physical_layout)
    if sorted(order) != [*range(len(shape))]:
        raise RuntimeError(
            f"empty_permuted: physical_layout is {list(order)}, but it must name each of the "
            f"{len(shape)} dimensions once"
        )
    steps = layout.contiguous_strides(tuple([shape[dim] for dim in order]))
    strides = [steps[order.index(dim)] for dim in range(len(shape))]
    return empty_strided(shape, strides, dtype=dtype, **options)


def from_file(
    filename: str | os.PathLike[str],
    shared: bool | None = None,
    size: int | None = 0,
    *,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return a vector of a file's first `size` elements."""
    dtype = as_dtype(dtype)
    storage = UntypedStorage.from_file(filename, bool(shared), (size or 0) * dtype.itemsize)
    options.setdefault("device", "cpu")
    return empty(0, dtype=dtype, **options).set_(storage)


def norm_except_dim(v: Tensor, pow: int = 2, dim: int = 0) -> Tensor:
    return weight_norms.lengths_of(v, dim, pow)


def _weight_norm(v: Tensor, g: Tensor, dim: int = 0) -> Tensor:
    return v * (g / norm_except_dim(v, 2, dim))


def frobenius_norm(input: Tensor, dim: int | Sequence[int], keepdim: bool = False) -> Tensor:
    return input.norm(2, dim, keepdim)


def nuclear_norm(input: Tensor, dim: Any = (-2, -1), keepdim: bool = False) -> Tensor:
    if isinstance(dim, bool):
        dim, keepdim = (-2, -1), dim
    return matrix_norm(input, "nuc", dim, keepdim)


def _make_per_tensor_quantized_tensor(input: Tensor, scale: float, zero_point: int) -> Tensor:
    """Return the quantized tensor whose `int_repr` is the input."""
    if input.dtype not in (int8, uint8):
        raise RuntimeError(f"the codes must be int8 or uint8, not {input.dtype}")
    dtype = qint8 if input.dtype is int8 else quint8
    return quantize_per_tensor((input.float() - zero_point) * scale, scale, zero_point, dtype)

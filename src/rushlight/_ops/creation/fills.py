"""Factories of tensors that are uninitialised or hold one number."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, Unpack

from ... import _prims
from ..._core import layout, promotion
from ..._core.dtypes import DType, Scalar
from ..._core.spec import Spec, spec_of
from ..._dispatch import op
from ..._prims import Tensor
from ..scalars import as_content, check_fits
from .options import MemoryFormat, Options, as_dtype, check_options, shape_of, spec_in, spec_like

Sizes = int | Sequence[int]


def check_fill(number: Scalar, spec: Spec) -> None:
    """Do `check_fits` for a fill, where PyTorch lets a lone half overflow to infinity."""
    if not (spec.numel == 1 and spec.dtype._is_half and not isinstance(number, complex)):
        check_fits(number, spec.dtype)


def _full(fill_value: Any, spec: Spec) -> Tensor:
    number = as_content(fill_value)
    check_fill(number, spec)
    return _prims.copy(number, spec)


@op
def empty(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    out: Tensor | None = None,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return an uninitialised tensor.

    >>> rushlight.empty(2, 3).shape
    torch.Size([2, 3])
    """
    check_options(options)
    spec = spec_in(as_dtype(dtype), shape_of(sizes, size), memory_format)
    return _prims.empty(spec)


@op
def zeros(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return a tensor of zeros.

    >>> rushlight.zeros(3)
    tensor([0., 0., 0.])
    """
    check_options(options)
    return _prims.copy(0, spec_of(as_dtype(dtype), shape_of(sizes, size)))


@op
def ones(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return a tensor of ones.

    >>> rushlight.ones(1, 2, dtype=rushlight.int32)
    tensor([[1, 1]], dtype=torch.int32)
    """
    check_options(options)
    return _prims.copy(1, spec_of(as_dtype(dtype), shape_of(sizes, size)))


@op
def full(
    size: Sequence[int],
    fill_value: Scalar | Tensor,
    *,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return a tensor that holds one number everywhere. By default the number decides the type.

    >>> rushlight.full((3,), 7)
    tensor([7, 7, 7])
    """
    check_options(options)
    number = as_content(fill_value)
    dtype = as_dtype(dtype, promotion.scalar_dtype(type(number)))
    return _full(number, spec_of(dtype, layout.integers(size)))


@op
def scalar_tensor(
    s: Scalar | Tensor, *, dtype: DType | None = None, **options: Unpack[Options]
) -> Tensor:
    """Return a 0-d tensor, of the default float type unless given another.

    >>> rushlight.scalar_tensor(3)
    tensor(3.)
    """
    check_options(options)
    return _full(s, spec_of(as_dtype(dtype), ()))


def strided_spec(dtype: DType, size: Sequence[int], stride: Sequence[int] | None) -> Spec:
    """Return the spec for a caller's sizes and strides, which are contiguous if there are none."""
    shape = layout.integers(size)
    if stride is None:
        return spec_of(dtype, shape)
    strides = layout.integers(stride)
    if len(strides) != len(shape):
        raise RuntimeError(f"size {list(shape)} and stride {list(strides)} differ in length")
    spec = spec_of(dtype, shape, strides)
    if max([spec.high - spec.low, *map(abs, strides)]) * dtype.itemsize >= 1 << 63:
        raise RuntimeError(f"stride {list(strides)} reaches further than 64 bits can count")
    return spec


@op
def empty_strided(
    size: Sequence[int],
    stride: Sequence[int],
    *,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return an uninitialised tensor with these strides.

    >>> rushlight.empty_strided((2, 3), (1, 2)).stride()
    (1, 2)
    """
    check_options(options)
    spec = strided_spec(as_dtype(dtype), size, stride)
    if spec.low:
        raise RuntimeError(f"stride {list(spec.strides)} must not be negative in a new tensor")
    return _prims.empty(spec)


@op
def empty_pitched(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    alignment: int = 64,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return an uninitialised tensor whose padded rows each start on `alignment` bytes.

    >>> rushlight.empty_pitched(3, 5).stride()
    (16, 1)
    """
    check_options(options)
    packed = spec_of(as_dtype(dtype), shape_of(sizes, size))
    if operator.index(alignment) < 1 or alignment & (alignment - 1):
        raise RuntimeError(f"alignment must be a power of two, not {alignment}")
    step = max(alignment // packed.dtype.itemsize, 1)
    padded = (*packed.shape[:-1], *[-(-row // step) * step for row in packed.shape[-1:]])
    whole = spec_of(packed.dtype, padded)
    return _prims.view(_prims.empty(whole, alignment), packed.shape, whole.strides)


@op(is_differentiable=False)
def empty_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return an uninitialised tensor with another's shape, type and memory order.

    >>> rushlight.empty_like(rushlight.ones(2, 3)).shape
    torch.Size([2, 3])
    """
    check_options(options)
    return _prims.empty(spec_like(input, dtype, memory_format))


@op(is_differentiable=False)
def zeros_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return zeros with a tensor's shape, type and memory order.

    >>> rushlight.zeros_like(rushlight.tensor([4, 5]))
    tensor([0, 0])
    """
    check_options(options)
    return _prims.copy(0, spec_like(input, dtype, memory_format))


@op(is_differentiable=False)
def ones_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return ones with a tensor's shape, type and memory order.

    >>> rushlight.ones_like(rushlight.tensor([4, 5]))
    tensor([1, 1])
    """
    check_options(options)
    return _prims.copy(1, spec_like(input, dtype, memory_format))


@op
def full_like(
    input: Tensor,
    fill_value: Scalar | Tensor,
    *,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return one number, repeated with a tensor's shape, type and memory order.

    >>> rushlight.full_like(rushlight.tensor([4, 5]), 9)
    tensor([9, 9])
    """
    check_options(options)
    return _prims.detached(_full(fill_value, spec_like(input, dtype, memory_format)))


@op(is_differentiable=False)
def new_empty(
    self: Tensor,
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return an uninitialised tensor of this one's type.

    >>> rushlight.tensor([1]).new_empty(2, 3).dtype
    torch.int64
    """
    check_options(options)
    return _prims.empty(spec_of(as_dtype(dtype, self._spec.dtype), shape_of(sizes, size)))


@op(is_differentiable=False)
def new_empty_strided(
    self: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    *,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return an uninitialised tensor of this one's type, with these strides.

    >>> rushlight.tensor([1]).new_empty_strided((2, 3), (1, 2)).stride()
    (1, 2)
    """
    return empty_strided(size, stride, dtype=as_dtype(dtype, self._spec.dtype), **options)


@op(is_differentiable=False)
def new_zeros(
    self: Tensor,
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return zeros of this tensor's type.

    >>> rushlight.tensor([1]).new_zeros(3)
    tensor([0, 0, 0])
    """
    check_options(options)
    return _prims.copy(0, spec_of(as_dtype(dtype, self._spec.dtype), shape_of(sizes, size)))


@op(is_differentiable=False)
def new_ones(
    self: Tensor,
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return ones of this tensor's type.

    >>> rushlight.tensor([1]).new_ones(3)
    tensor([1, 1, 1])
    """
    check_options(options)
    return _prims.copy(1, spec_of(as_dtype(dtype, self._spec.dtype), shape_of(sizes, size)))


@op
def new_full(
    self: Tensor,
    size: Sequence[int],
    fill_value: Scalar | Tensor,
    *,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return one number, repeated in this tensor's type.

    >>> rushlight.tensor([1.0]).new_full((2,), 7)
    tensor([7., 7.])
    """
    check_options(options)
    spec = spec_of(as_dtype(dtype, self._spec.dtype), layout.integers(size))
    return _prims.detached(_full(fill_value, spec))

"""Quantizing and dequantizing."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any, overload

from ..._core.dtypes import Array, float32, float64, int32, int64, uint8
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.quantized.schemes import BLOCK_SCHEMES, CHANNEL_SCHEMES
from ..._prims import Tensor, cast, check_none, clone, copy, is_quantized, view
from ..checks import check_rank
from ..indexing.offsets import padded
from .encoding import ENCODERS, affine_codes
from .names import QuantizedType
from .packed import from_blocks, from_codes, over_codes

__all__ = ["dequantize", "quantize", "quantize_per_channel", "quantize_per_tensor"]


def _floats(input: Tensor) -> Tensor:
    if not input._spec.dtype.is_floating_point:
        raise RuntimeError(f"only floating-point tensors can be quantized, not {input._spec.dtype}")
    return cast(input, float32)


@op(is_differentiable=False)
def quantize(input: Tensor, scheme: str) -> Tensor:
    """Return a contiguous copy that keeps its values in a byte or less each, and acts as float32.

    "int8" has one scale for each row, which is the last dimension. "q8_0" and "q4_0" have one for
    each 32 elements of a row, in ggml's layouts.

    >>> q = rushlight.quantize(rushlight.linspace(-1, 1, 64).view(2, 32), "q8_0")
    >>> q.nbytes, q.sum(1)
    (68, tensor([-16.2510,  16.2510]))
    """
    name, shape = scheme.lower() if isinstance(scheme, str) else scheme, input._spec.shape
    if not isinstance(name, str) or name not in ENCODERS:
        is_known = isinstance(name, str) and name in BLOCK_SCHEMES
        problem = "can only be read from files" if is_known else "is unknown"
        raise ValueError(f"the scheme {scheme!r} {problem}; use one of {', '.join(ENCODERS)}")
    floats = _floats(input)
    if not shape:
        raise ValueError("a 0-d tensor has no rows to quantize")
    size = BLOCK_SCHEMES[name].block if name in BLOCK_SCHEMES else shape[-1]
    if size and shape[-1] % size:
        raise ValueError(
            f"{name} has blocks of {size}, which do not divide the row length {shape[-1]} of shape "
            f"{list(shape)}; reshape the tensor, or use 'int8'"
        )
    if name in BLOCK_SCHEMES:
        nothing = copy(0, spec_of(uint8, (0,)))
        (blocks,) = ENCODERS[name](floats.reshape(-1, size)) if floats.numel() else (nothing,)
        return from_blocks(name, blocks, shape)
    if not floats.numel():
        scales = copy(0, spec_of(float32, (math.prod(shape[:-1]),)))
        return from_codes(name, cast(floats, CHANNEL_SCHEMES[name].codes), scales)
    codes, scales = ENCODERS[name](floats.reshape(-1, size))
    return from_codes(name, codes.reshape(shape), scales)


def _refuse_scale(scales: Array, is_unusable: Array) -> None:
    raise RuntimeError(f"a scale must be positive and finite, not {scales[is_unusable][0]:g}")


def _refuse_point(scheme: str, points: Array) -> None:
    codes = CHANNEL_SCHEMES[scheme].codes
    point = points.min() if points.min() < codes._lowest else points.max()
    raise RuntimeError(
        f"the zero point {point} is outside torch.{scheme}'s range, {codes._lowest} to "
        f"{codes._highest}"
    )


def _affine(input: Tensor, scales: Any, points: Any, axis: int | None, dtype: Any) -> Tensor:
    if not isinstance(dtype, QuantizedType):
        raise NotImplementedError(f"the dtype must be qint8 or quint8, not {dtype!r}")
    parts = _affine_parts(input, scales, points, axis, dtype._name)
    return over_codes(dtype._name, input._spec.shape, parts[:3], parts[3], axis)


@op
def _affine_parts(
    input: Tensor, scales: Any, points: Any, axis: int | None, scheme: str
) -> tuple[Tensor, ...]:
    """Return the flat parts and the float64 scales. With no axis, take numbers for vectors.

    As an op, this is traced, which making the storage cannot be.
    """
    if axis is None:
        scales, points = copy(scales, spec_of(float64, (1,))), copy(points, spec_of(int64, (1,)))
    codes, narrow, wide = CHANNEL_SCHEMES[scheme].codes, clone(scales, float32), cast(points, int64)
    is_unusable = ~((narrow > 0) & narrow.isfinite() & (1 / narrow).isfinite())
    check_none(is_unusable, _refuse_scale, given := clone(scales, float64), is_unusable)
    is_outside = (wide < codes._lowest) | (wide > codes._highest)
    check_none(is_outside, partial(_refuse_point, scheme), wide)
    if axis is None:
        spread = [view(each, (), ()) for each in (narrow, points)]
    else:
        spread = [padded(each, len(input._spec.shape) - axis - 1) for each in (narrow, points)]
    encoded = affine_codes(_floats(input), spread[0], spread[1], codes)
    return encoded.reshape(-1), narrow, clone(points, int32), given


@overload
def quantize_per_tensor(
    input: Tensor, scale: float | Tensor, zero_point: int | Tensor, dtype: QuantizedType
) -> Tensor: ...
@overload
def quantize_per_tensor(
    input: Sequence[Tensor], scale: Tensor, zero_point: Tensor, dtype: QuantizedType
) -> tuple[Tensor, ...]: ...
@op(is_differentiable=False)
def quantize_per_tensor(input: Any, scale: Any, zero_point: Any, dtype: QuantizedType) -> Any:
    """Return a tensor of codes `round(input / scale) + zero_point`, which saturate.

    A list of tensors takes a vector of scales and one of zero points, and gives a tuple.

    >>> q = rushlight.quantize_per_tensor(rushlight.tensor([0.3, 99.0]), 0.25, 0, rushlight.qint8)
    >>> q.int_repr(), q + 1
    (tensor([  1, 127], dtype=torch.int8), tensor([ 1.2500, 32.7500]))
    """
    if isinstance(input, tuple | list):
        check_rank("scale", scale, 1)
        check_rank("zero_point", zero_point, 1)
        if (given := min(len(scale), len(zero_point))) < len(input):
            raise IndexError(
                f"{len(input)} tensors need as many scales and zero points, not {given}"
            )
        triples = zip(input, scale, zero_point, strict=False)
        return tuple([quantize_per_tensor(*triple, dtype) for triple in triples])
    return _affine(input, float(scale), operator.index(zero_point), None, dtype)


@op(is_differentiable=False)
def quantize_per_channel(
    input: Tensor, scales: Tensor, zero_points: Tensor, axis: int, dtype: QuantizedType
) -> Tensor:
    """Quantize with a scale and a zero point for each position along `axis`.

    >>> x, scales = rushlight.ones(2, 2), rushlight.tensor([0.5, 0.1])
    >>> points = rushlight.tensor([0, 100])
    >>> rushlight.quantize_per_channel(x, scales, points, 0, rushlight.quint8).int_repr()
    tensor([[  2,   2],
            [110, 110]], dtype=torch.uint8)
    """
    shape = input._spec.shape
    if not -len(shape) <= axis < len(shape):
        raise RuntimeError(f"axis {axis} is out of range for a {len(shape)}-d tensor")
    if not (scales._spec.dtype.is_floating_point and zero_points._spec.dtype._is_integer):
        raise RuntimeError(
            f"the scales must be floats and the zero points integers, not {scales._spec.dtype} and "
            f"{zero_points._spec.dtype}"
        )
    if not scales._spec.shape == zero_points._spec.shape == (shape[axis],):
        raise RuntimeError(
            f"axis {axis} needs {shape[axis]} scales and zero points, but their shapes are "
            f"{list(scales._spec.shape)} and {list(zero_points._spec.shape)}"
        )
    return _affine(input, scales, zero_points, axis % len(shape), dtype)


@overload
def dequantize(input: Tensor) -> Tensor: ...
@overload
def dequantize(input: Sequence[Tensor]) -> tuple[Tensor, ...]: ...
@op(mixes_devices=True)
def dequantize(input: Any) -> Any:
    """Return a quantized tensor's values as a float32 copy, or a float tensor as it is.

    >>> rushlight.quantize(rushlight.tensor([127.0, 2.2]), "int8").dequantize()
    tensor([127.,   2.])
    """
    if isinstance(input, tuple | list):
        return tuple(map(dequantize, input))
    if is_quantized(input):
        return clone(input)
    dtype = input._spec.dtype
    return input if dtype.is_floating_point or dtype.is_complex else cast(input, float32)

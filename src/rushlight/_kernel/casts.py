"""Conversions between element types, with a defined result for every input."""

from __future__ import annotations

import numpy as np

from .._core.dtypes import (
    FLOAT8,
    Array,
    DType,
    bfloat16,
    float16,
    float32,
    float64,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from . import float8
from .builder import Value, where


def cast(value: Value, dtype: DType) -> Value:
    """Convert as PyTorch does on x86-64. Half types go by way of float32."""
    if value.dtype is dtype:
        return value
    if value.dtype._is_half:
        return cast(_widen_half(value), dtype)
    if dtype._is_half:
        single = cast(value, float32)
        if dtype in FLOAT8:
            return float8.encode(single, dtype).bitcast(dtype)  # type: ignore[no-any-return]
        return _round_to_bfloat16(single) if dtype is bfloat16 else _round_to_float16(single)
    if value.dtype.is_floating_point and dtype._is_integer:
        return _truncate(value, dtype)
    return value.convert(dtype)


def _carrier(source: DType, target: DType) -> DType:
    """Return the signed type that a float is truncated to before it wraps into `target`."""
    is_wide = target.itemsize == 8 or target is uint32 or (target, source) == (uint8, float64)
    return int64 if is_wide else int32


def _truncate(value: Value, dtype: DType) -> Value:
    """Round toward zero. NaN, and whatever the carrier cannot hold, becomes its minimum."""
    carrier = _carrier(value.dtype, dtype)
    limit = -float(carrier._lowest)
    result = where(abs(value) < limit, value, -limit).convert(carrier).convert(dtype)
    if dtype is uint64:
        upper_half = (value >= limit) & (value < 2 * limit)
        return where(upper_half, where(upper_half, value, 0.0).convert(uint64), result)
    return result


def _widen_half(value: Value) -> Value:
    if value.dtype in FLOAT8:
        return float8.decode(value, value.dtype)  # type: ignore[no-any-return]
    if value.dtype is float16 and value.builder.target.has_float16_casts:
        return value.convert(float32)
    bits = value.bitcast(uint16).convert(uint32)
    if value.dtype is bfloat16:
        return (bits << 16).bitcast(float32)
    # Scaling corrects the exponent's bias, and normalises a subnormal.
    magnitude = (bits & 0x7FFF) << 13
    finite = (magnitude.bitcast(float32) * 2.0**112).bitcast(uint32)
    unsigned = where(magnitude >= 0x7C00 << 13, magnitude | 0x7F800000, finite)
    return (unsigned | ((bits & 0x8000) << 16)).bitcast(float32)


def _round_to_bfloat16(value: Value) -> Value:
    bits = value.bitcast(uint32)
    nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return where(value.ne(value), 0x7FC0, nearest_even).convert(uint16).bitcast(bfloat16)


def _round_to_float16(value: Value) -> Value:
    if value.builder.target.has_float16_casts:
        return value.convert(float16)
    size = abs(value)
    bits = size.bitcast(uint32)
    normal = (bits - (112 << 23) + 0xFFF + ((bits >> 13) & 1)) >> 13
    # The last place of 0.5 in float32 is that of a float16 subnormal, so the addition rounds.
    subnormal = (size + 0.5).bitcast(uint32) - 0x3F000000
    finite = where(size < 2.0**-14, subnormal, normal)
    unsigned = where(size.ne(size), 0x7E00, where(size >= 65520.0, 0x7C00, finite))
    return (unsigned | ((value.bitcast(uint32) >> 16) & 0x8000)).convert(uint16).bitcast(float16)


def is_plain_cast(source: DType, target: DType) -> bool:
    """Say whether NumPy's own conversion gives the bits that `cast` gives."""
    has_half = source._is_half or target._is_half
    return not (has_half or (source.is_floating_point and target._is_integer))


def cast_array(array: Array, source: DType, target: DType) -> Array:
    """Return the bits that `cast` gives, using NumPy. The caller silences its warnings."""
    if source is target:
        return array
    if source in FLOAT8:
        return cast_array(float8.decode(array, source), float32, target)
    if source is bfloat16:
        bits = np.asarray(array.astype(np.uint32) << np.uint32(16))
        return cast_array(bits.view(np.float32), float32, target)
    if source is float16:
        return cast_array(array.astype(np.float32), float32, target)
    if target._is_half:
        single = array.astype(np.float32)
        if target in FLOAT8:
            return float8.encode(single, target)  # type: ignore[no-any-return]
        if target is float16:
            return single.astype(np.float16)
        bits = single.view(np.uint32)
        nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
        return np.where(single != single, 0x7FC0, nearest_even).astype(np.uint16)
    if source.is_floating_point and target._is_integer:
        carrier = _carrier(source, target)
        limit = -float(carrier._lowest)
        result = np.where(np.abs(array) < limit, array, -limit).astype(carrier._numpy)
        if target is uint64:
            upper_half = (array >= limit) & (array < 2 * limit)
            return np.where(upper_half, array.astype(np.uint64), result.astype(np.uint64))
        return result.astype(target._numpy, copy=False)
    return array.astype(target._numpy)

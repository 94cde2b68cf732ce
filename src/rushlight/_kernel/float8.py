"""Conversions between float32 and the 8-bit floats, for a kernel's values and for arrays alike."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._core import dtypes
from .._core.dtypes import DType, float32, int32, uint8
from .builder import Value, where

_NAN, _INFINITY, _SIGN = 0x7FC00000, 0x7F800000, -(1 << 31)


class Format(NamedTuple):
    fraction_bits: int
    bias: int
    nan: int  # If this is 0x80, there is no negative zero.
    overflow: int  # The code of what is too large: the largest number, infinity or NaN.


FORMATS = {
    dtypes.float8_e4m3fn: Format(3, 7, nan=0x7F, overflow=0x7E),
    dtypes.float8_e4m3fnuz: Format(3, 8, nan=0x80, overflow=0x80),
    dtypes.float8_e5m2: Format(2, 15, nan=0x7F, overflow=0x7C),
    dtypes.float8_e5m2fnuz: Format(2, 16, nan=0x80, overflow=0x80),
}


def _bitcast(x: Any, dtype: DType) -> Any:
    return x.bitcast(dtype) if isinstance(x, Value) else np.asarray(x).view(dtype._numpy)


def _convert(x: Any, dtype: DType) -> Any:
    return x.convert(dtype) if isinstance(x, Value) else np.asarray(x).astype(dtype._numpy)


def _select(condition: Any, chosen: Any, otherwise: Any) -> Any:
    return (where if isinstance(condition, Value) else np.where)(condition, chosen, otherwise)


def decode(elements: Any, dtype: DType) -> Any:
    """Return the float32 numbers that 8-bit floats stand for."""
    codes = _convert(_bitcast(elements, uint8), int32)
    if dtype is dtypes.float8_e8m0fnu:  # It is float32's exponent alone, and has no zero.
        return _bitcast(
            _select(codes < 1, 1 << 22, _select(codes > 0xFE, _NAN, codes << 23)), float32
        )
    places, bias, nan, overflow = FORMATS[dtype]
    size = codes & 0x7F
    subnormal = _bitcast(_convert(size, float32) * 2.0 ** (1 - bias - places), int32)
    bits = _select(size < 1 << places, subnormal, (size << (23 - places)) + ((127 - bias) << 23))
    if dtype is dtypes.float8_e5m2:
        bits = _select(size >= overflow, _INFINITY, bits)
    is_nan = (codes ^ nan) < 1 if nan == 0x80 else size > overflow
    return _bitcast(_select(is_nan, _NAN, bits) | ((codes << 24) & _SIGN), float32)


def encode(numbers: Any, dtype: DType) -> Any:
    """Round float32 numbers to the nearest codes, as uint8. A tie goes to the even one."""
    bits = _bitcast(numbers, int32)
    size = bits & ~_SIGN
    is_nan = size > _INFINITY
    size = _select(is_nan, _INFINITY, size)
    if dtype is dtypes.float8_e8m0fnu:  # The leading bit is the last one, so a normal tie goes up.
        return _convert((_select(size < 1 << 23, size - 1, size) + (1 << 22)) >> 23, uint8)
    places, bias, nan, overflow = FORMATS[dtype]
    lost = 23 - places
    normal = (size - ((127 - bias) << 23) + ((1 << (lost - 1)) - 1) + ((size >> lost) & 1)) >> lost
    # The last place of this power of two is that of a subnormal, so adding it rounds.
    power = 1 - bias + lost
    subnormal = _bitcast(_bitcast(size, float32) + 2.0**power, int32) - ((127 + power) << 23)
    codes = _select(size < (128 - bias) << 23, subnormal, normal)
    codes = _select(is_nan, nan, _select(codes > overflow, overflow, codes))
    signed = codes | ((bits >> 24) & 0x80)
    return _convert(_select(codes < 1, 0, signed) if nan == 0x80 else signed, uint8)

"""Signed integers that sort as the numbers behind them do. Zeros tie, and NaN is greatest."""

from __future__ import annotations

from functools import cache

from .._core.dtypes import DType, int32, int64
from .builder import Value, where
from .primitives import Primitive


def _ascending(x: Value, key: DType) -> Value:
    if x.dtype.is_floating_point:
        bits = x.bitcast(key)
        magnitude = bits & key._highest
        return where(x.ne(x), key._highest, where(bits < 0, -magnitude, magnitude))
    fits = x.dtype.is_signed or x.dtype.itemsize < key.itemsize
    return x.convert(key) if fits else x.convert(key) ^ key._lowest


@cache
def order_key(dtype: DType, descending: bool) -> Primitive:
    """Return the primitive that gives this type's keys: int32 where that holds them, or int64."""
    key = int64 if dtype.itemsize == 8 else int32
    return Primitive(
        "order_key",
        lambda x: ~_ascending(x, key) if descending else _ascending(x, key),
        cost=4,
        result=key,
    )

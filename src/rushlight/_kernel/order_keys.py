"""Signed integers that sort as the numbers behind them do. Zeros tie, and NaN is greatest."""

from __future__ import annotations

import operator
from functools import cache, partial
from typing import Any

import numpy as np

from .._core.dtypes import Array, DType, int32, int64
from .._core.promotion import Promotion
from .builder import Value, where
from .primitives import INTEGERS, Primitive


def key_type(dtype: DType) -> DType:
    return int64 if dtype.itemsize == 8 else int32


def _fits(dtype: DType) -> bool:
    return dtype.is_signed or dtype.itemsize < key_type(dtype).itemsize


def key_of(x: Value, descending: bool) -> Value:
    key = key_type(x.dtype)
    if x.dtype.is_floating_point:
        bits = x.bitcast(key)
        magnitude = bits & key._highest
        ascending = where(x.ne(x), key._highest, where(bits < 0, -magnitude, magnitude))
    else:
        ascending = x.convert(key) if _fits(x.dtype) else x.convert(key) ^ key._lowest
    return ~ascending if descending else ascending


def _fill_keys(dtype: DType, descending: bool, x: Array, out: Array) -> None:
    key = key_type(dtype)
    if dtype.is_floating_point:
        bits = x.view(out.dtype)
        np.multiply(bits & key._highest, np.sign(bits), out)
        out[x != x] = key._highest
    else:
        out[...] = x if _fits(dtype) else x.view(out.dtype) ^ key._lowest
    if descending:
        np.invert(out, out)


@cache
def order_key(dtype: DType, descending: bool) -> Primitive:
    """Return the primitive that gives the keys of a type, which is not a half type."""
    emit, fill = partial(key_of, descending=descending), partial(_fill_keys, dtype, descending)
    return Primitive("order_key", emit, fill, cost=4, result=key_type(dtype))


def _on_integers(name: str, formula: Any) -> Primitive:
    def fill(*operands: Any) -> None:
        operands[-1][...] = formula(*operands[:-1])

    return Primitive(name, formula, fill, kinds=INTEGERS, cost=2)


# A key with its position in the low bits sorts stably, whatever does the sorting.
COARSENED = _on_integers("coarsened", lambda key, bits, least: (key >> bits) - least)
PACKED = _on_integers("packed", lambda key, bits, position: (key << bits) + position)
MASKED = _on_integers("masked", lambda packed, mask: packed & mask)
SIDE = Primitive(
    "side",
    lambda key, pivot: (key > pivot).convert(int32) - (key < pivot).convert(int32),
    kinds=INTEGERS,
    cost=3,
    result=int32,
)
FALLS = Primitive("falls", operator.gt, np.greater, Promotion.TO_BOOL, INTEGERS)

"""Turns indices into offsets."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.dtypes import Array, DType, bool_, int64
from .._core.promotion import Promotion
from . import arithmetic
from .builder import Builder, Value, where
from .primitives import INTEGERS, Primitive
from .routine import Routine, Work


def _is_outside(index: Any, lowest: Any, size: Any) -> Any:
    return (index < lowest) | (index >= size)


def _offset(index: Value, size: Value, stride: Value) -> Value:
    return where(index < 0, index + size, index) * stride


def _either_is_outside(first: Any, second: Any, lowest: Any, size: Any) -> Any:
    return _is_outside(first, lowest, size) | _is_outside(second, lowest, size)


def _mark_outside(first: Array, second: Array, lowest: int, size: int, out: Array) -> None:
    out[...] = _either_is_outside(first, second, lowest, size)


def _offset_array(index: Array, size: int, stride: int, out: Array) -> None:
    np.multiply(index + (index < 0) * size, stride, out)


IS_OUTSIDE = Primitive("is_outside", _either_is_outside, _mark_outside, Promotion.TO_BOOL, INTEGERS)
OFFSET = Primitive("offset", _offset, _offset_array, kinds=INTEGERS, cost=3)
# For operands known to be positive or zero, so that no divisor needs evaluating and checking.
QUOTIENT = Primitive(
    "quotient", arithmetic.truncated_quotient, np.floor_divide, kinds=INTEGERS, cost=8
)


def plan_offsets(dtype: DType, count: int, lowest: int, size: int, stride: int) -> Routine:
    """Plan for contiguous (indices, offsets), and a bool that says if any index was outside."""
    return Routine(((_check_and_scale, (dtype,)),), (Work(1),), (count, lowest, size, stride))


def _check_and_scale(k: Builder, dtype: DType) -> None:
    length, lowest, size, stride = (k.argument(3 + number) for number in range(4))
    width = k.target.lanes(int64)
    outside = k.variable(k.const(False, bool_, width))
    for position, lanes, count in k.vector_loop(0, length, width):
        index = (k.pointer(0, dtype) + position).load(lanes, count).convert(int64)
        outside.set(outside.get() | _is_outside(index, lowest, size))
        (k.pointer(1, int64) + position).store(_offset(index, size, stride), count)
    k.pointer(2, bool_).store(outside.get().any())

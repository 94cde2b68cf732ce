"""Reads the single value that an op writes to many elements."""

from __future__ import annotations

from typing import Any

from ..._core.dtypes import DType, Scalar, bool_, wrap
from ..._graph import Tensor
from ..elementwise.common import as_number, check_fits


def fill_value(value: Any, dtype: DType) -> Scalar:
    """Return a number or a 0-d tensor as a Python number that `dtype` holds."""
    if isinstance(value, Tensor) and (shape := value._spec.shape):
        raise RuntimeError(f"value must be a number or a 0-d tensor, but has shape {list(shape)}")
    number = as_number("value", value)
    if dtype is bool_:
        return bool(number)
    if dtype.is_complex:
        return complex(number)
    if number.imag:
        raise RuntimeError(f"value {number} cannot be converted to {dtype} without overflow")
    check_fits("value", number.real, dtype)
    if dtype.is_floating_point:
        return float(number.real)
    return wrap(int(number.real), dtype) if number.real < 0 else int(number.real)

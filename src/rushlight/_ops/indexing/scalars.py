"""Reads the single value that an op writes to many elements."""

from __future__ import annotations

from typing import Any

from ..._core.dtypes import DType, Scalar, bool_, wrap
from ..._graph import Tensor
from ..creation.numbers import LARGEST, as_number, check_fits


def fill_value(value: Any, dtype: DType) -> Scalar:
    """Return a number or a 0-d tensor as a Python number that `dtype` holds."""
    if type(value) is float and abs(value) <= LARGEST.get(dtype, -1):
        return value
    if isinstance(value, Tensor) and (shape := value._spec.shape):
        raise RuntimeError(f"value must be a number or a 0-d tensor, but has shape {list(shape)}")
    number = as_number(value)
    check_fits(number, dtype)
    if dtype._is_integer:
        return wrap(int(number.real), dtype)
    if dtype.is_floating_point:
        return float(number.real)
    return bool(number) if dtype is bool_ else complex(number)

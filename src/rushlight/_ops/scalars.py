"""Python numbers on their way into tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core.device import NoDataError
from .._core.dtypes import DType, Scalar, bool_, widened, wrap
from .._prims import Tensor, as_operand, is_followed
from .precision import LARGEST, values_of


def check_constant(tensor: Tensor, name: str = "the argument") -> None:
    """Refuse to let an op take a tensor for a number if its gradient would be lost."""
    if is_followed(tensor):
        raise TypeError(
            f"{name} must be a number, not a tensor that requires grad; detach() it, since it "
            "would get no gradient"
        )


def as_number(argument: Any, name: str = "the argument") -> Scalar:
    """Return a Python number, for one of those, one of NumPy's or a 0-d tensor."""
    operand = as_operand(argument)
    if not isinstance(operand, Tensor):
        return operand
    if shape := operand._spec.shape:
        raise TypeError(f"{name} must be a number or a 0-d tensor, but has shape {list(shape)}")
    check_constant(operand, name)
    number: Scalar = values_of(operand).item()
    return number


def as_content(argument: Any) -> Scalar:
    """Do `as_number` for one that bears on no shape. So for a meta tensor, any number will do."""
    try:
        return as_number(argument)
    except NoDataError:
        return np.ones((), widened(argument._spec.dtype)._numpy).item()  # type: ignore[no-any-return]


def _fits(number: Scalar, dtype: DType) -> bool:
    if isinstance(number, complex):
        fits_imaginary = _fits(number.imag, dtype) if dtype.is_complex else not number.imag
        return fits_imaginary and _fits(number.real, dtype)
    if not dtype._is_integer:
        return not LARGEST[dtype.to_real()] < abs(number) < math.inf
    # A negative integer may stand for its two's complement, as -1 does for a mask of all ones.
    wraps = isinstance(number, int) and not dtype.is_signed
    return (-dtype._highest if wraps else dtype._lowest) <= number <= dtype._highest


def check_fits(number: Scalar, dtype: DType) -> None:
    """Raise if converting a number to a type would lose more than precision."""
    if dtype is not bool_ and not _fits(number, dtype):
        raise RuntimeError(f"the value {number} cannot be converted to {dtype} without overflow")


def fill_value(value: Any, dtype: DType) -> Scalar:
    """Return a number or a 0-d tensor as a Python number that `dtype` holds."""
    if type(value) in (float, int) and abs(value) <= LARGEST.get(dtype, -1):
        return float(value)
    if type(value) is int and dtype._is_integer and dtype._lowest <= value <= dtype._highest:
        return value
    if isinstance(value, Tensor) and (shape := value._spec.shape):
        raise RuntimeError(f"value must be a number or a 0-d tensor, but has shape {list(shape)}")
    number = as_content(value)
    check_fits(number, dtype)
    if dtype._is_integer:
        return wrap(int(number.real), dtype)
    if dtype.is_floating_point:
        return float(number.real)
    return bool(number) if dtype is bool_ else complex(number)

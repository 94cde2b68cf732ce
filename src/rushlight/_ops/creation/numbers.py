"""Python numbers on their way into tensors, and out of them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._core.dtypes import Array, DType, Scalar, bfloat16, float16, float32, float64
from ..._core.settings import settings
from ..._core.spec import Spec
from ..._graph import Tensor, array_of, as_operand, copy, new_array
from ..._kernel.casts import cast_array

LARGEST = {
    float16: float(np.finfo(np.float16).max),
    bfloat16: math.ldexp(2 - 2**-7, 127),
    float32: float(np.finfo(np.float32).max),
    float64: float(np.finfo(np.float64).max),
}


def values_of(tensor: Tensor) -> Array:
    """Return `array_of`, but with numbers in place of bfloat16's bits."""
    array = array_of(tensor)
    return cast_array(array, bfloat16, float32) if tensor._spec.dtype is bfloat16 else array


def as_number(number: Any) -> Scalar:
    """Return a Python number, for one of those, one of NumPy's or a 0-d tensor."""
    operand = as_operand(number)
    if not isinstance(operand, Tensor):
        return operand
    if operand._spec.shape:
        shape = list(operand._spec.shape)
        raise TypeError(f"expected a number or a 0-d tensor, but got a tensor of shape {shape}")
    return values_of(operand).item()  # type: ignore[no-any-return]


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
    if dtype is not dtypes.bool_ and not _fits(number, dtype):
        raise RuntimeError(f"the value {number} cannot be converted to {dtype} without overflow")


def filled(number: Scalar, spec: Spec) -> Tensor:
    """Return a tensor with this dense spec that holds a number that fits, deferred if large."""
    dtype = spec.dtype
    if spec.numel >= settings.small or dtype._is_half:
        return copy(number, spec)
    if dtype._is_integer:
        number = dtypes.wrap(int(number.real), dtype)
    elif dtype.is_floating_point:
        number = float(number.real)
    tensor, array = new_array(spec)
    array.fill(number)
    return tensor


def check_fill(number: Scalar, spec: Spec) -> None:
    """Do `check_fits` for a fill, where PyTorch lets a lone half overflow to infinity."""
    if not (spec.numel == 1 and spec.dtype._is_half and not isinstance(number, complex)):
        check_fits(number, spec.dtype)

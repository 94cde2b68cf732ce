"""How far the float types reach, and the wider type that half types are worked on in."""

from __future__ import annotations

import numpy as np

from .._core import dtypes
from .._core.dtypes import Array, DType, bfloat16, float16, float32, float64
from .._core.quiet import quietly
from .._kernel.casts import cast_array
from .._prims import Tensor, array_of, cast

# The largest finite value of each float type.
LARGEST = {
    dtypes.float8_e4m3fn: 448.0,
    dtypes.float8_e4m3fnuz: 240.0,
    dtypes.float8_e5m2: 57344.0,
    dtypes.float8_e5m2fnuz: 57344.0,
    dtypes.float8_e8m0fnu: 2.0**127,
    float16: 65504.0,
    bfloat16: (2 - 2.0**-7) * 2.0**127,
    float32: (2 - 2.0**-23) * 2.0**127,
    float64: (2 - 2.0**-52) * 2.0**1023,
}
SIGNIFICANT_BITS = {float16: 11, bfloat16: 8, float32: 24, float64: 53}
SIGNIFICANT_BITS |= dict(zip(dtypes.FLOAT8, (4, 4, 3, 3, 1), strict=True))


def rounded(number: float, dtype: DType) -> float:
    """Return the number that a float type holds in place of this one."""
    if dtype is float64:
        return float(number)
    held = quietly(cast_array, np.array([float(number)]), float64, dtype)
    return float(cast_array(held, dtype, float64)[0])


def widen(input: Tensor, dtype: DType | None = None) -> Tensor:
    """Convert to `dtype` if one is given, and then from a half type to float32."""
    if dtype is not None and dtype is not input._spec.dtype:
        input = cast(input, dtype)
    return cast(input, float32) if input._spec.dtype._is_half else input


def values_of(tensor: Tensor) -> Array:
    """Return `array_of`, but with numbers in place of the bits of a type that NumPy lacks."""
    array, dtype = array_of(tensor), tensor._spec.dtype
    return cast_array(array, dtype, float32) if dtype._is_held_as_bits else array

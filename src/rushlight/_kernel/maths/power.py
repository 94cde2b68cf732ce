"""`pow`, as `exp(y * log(x))` with enough extra precision to make the exact cases exact."""

from __future__ import annotations

import math

from ..._core.dtypes import float32, float64
from ..builder import Value, fma, where
from . import coefficients
from .common import (
    clamp,
    copysign,
    exact_product,
    exact_sum,
    exponent_bias,
    nearest_integer,
    polynomial,
    power_of_two,
    rarely,
    rounder,
)
from .exponential import clamp_argument, reduce_in_two, scale
from .logarithm import decompose

_TWO_THIRDS_ERROR = 2.0**-53 / 3  # What the float64 nearest to 2/3 lacks.


def pow(x: Value, y: Value) -> Value:
    positive_power = _pow_single if x.dtype is float32 else _pow_double
    # Any exponent this large overflows or underflows, unless the base is 1.
    result = positive_power(abs(x), clamp(y, -(2.0**70), 2.0**70))
    is_ordinary = (x > 0.0) & (x < math.inf) & y.eq(y)
    return rarely(~is_ordinary, lambda: _special_cases(x, y, result), result)


def _special_cases(x: Value, y: Value, result: Value) -> Value:
    """Apply the rules of C99 to `abs(x) ** y`."""
    is_extreme = x.eq(0.0) | abs(x).eq(math.inf)
    extreme = where(x.eq(0.0) ^ (y > 0.0), result.like(math.inf), 0.0)
    result = where(is_extreme & y.eq(y), extreme, result)
    size = abs(y)
    is_whole = nearest_integer(size).eq(size)
    is_odd = is_whole & nearest_integer(size * 0.5).ne(size * 0.5)
    result = where(is_odd, copysign(result, x), result)
    result = where((x < 0.0) & ~is_extreme & ~is_whole, math.nan, result)
    return where(x.eq(1.0) | y.eq(0.0), 1.0, result)


def _pow_single(x: Value, y: Value) -> Value:
    exponent, r = (part.convert(float64) for part in decompose(x))
    s = r / (r + 2.0)
    logarithm = fma(s, polynomial(s * s, coefficients.POW_LOG2), exponent)
    power = clamp(logarithm * y.convert(float64), -200.0, 200.0)
    offset = rounder(power) + exponent_bias(power)
    shifted = power + offset
    rest = power - (shifted - offset)
    mantissa = fma(polynomial(rest, coefficients.POW_EXP2), rest, 1.0)
    return (mantissa * power_of_two(shifted)).convert(float32)


def _pow_double(x: Value, y: Value) -> Value:
    logarithm, logarithm_low = _log_in_two(x)
    power, power_low = exact_product(logarithm, y)
    # The low part is larger than this only where the high part is clamped.
    power_low = clamp(fma(logarithm_low, y, power_low), -1e-9, 1e-9)
    shifted, estimate, n = reduce_in_two(clamp_argument(power), 2 * exponent_bias(x))
    r, r_low = exact_sum(estimate, fma(n, -coefficients.LOG_2[float64][1], power_low))
    high, low = exact_sum(r.like(1.0), r)
    rest = fma(r * r, polynomial(r, coefficients.EXPM1), fma(r_low, high, low))
    return scale(high + rest, shifted)


def _log_in_two(x: Value) -> tuple[Value, Value]:
    """Return a sum that is `log(x)` to about 64 bits, from the series in `s = r / (2 + r)`."""
    exponent, r = decompose(x)
    divisor, divisor_low = exact_sum(r.like(2.0), r)
    inverse = 1.0 / divisor
    s = r * inverse
    product, product_low = exact_product(s, divisor)
    s_low = fma(-s, divisor_low, (r - product) - product_low) * inverse

    square, square_low = exact_product(s, s)
    cube, cube_low = exact_product(square, s)
    cube_low = fma(square_low, s, cube_low)
    later_terms = fma(square, polynomial(square, coefficients.POW_LOG), _TWO_THIRDS_ERROR)
    factor, factor_low = exact_sum(s.like(2 / 3), later_terms)
    tail, tail_low = exact_product(cube, factor)
    tail_low = fma(cube, factor_low, fma(cube_low, factor, tail_low))
    slope = fma(square, fma(square, 2.0, 2.0), 2.0)  # Of the series, to carry the error in `s`.

    log_2, log_2_low = coefficients.LOG_2[float64]
    head, head_low = exact_sum(exponent * log_2, s + s)
    total, total_low = exact_sum(head, tail)
    low = fma(exponent, log_2_low, fma(s_low, slope, tail_low) + head_low + total_low)
    return exact_sum(total, low)

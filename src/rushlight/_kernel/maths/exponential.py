"""Exponentials, and the functions that are ratios of them.

Each writes `exp(x)` as `2**n * exp(r)`, with a whole `n` and an `r` small enough for a polynomial.
"""

from __future__ import annotations

import math

from ..builder import Value, fma, maximum, where
from . import coefficients
from .common import (
    bits_of,
    by_type,
    clamp,
    copysign,
    exponent_bias,
    fraction_bits,
    odd_series,
    polynomial,
    power_of_two,
    power_series,
    rounder,
)

_LOG2_E = 1 / math.log(2)
# Moving this many powers of two out of `2**n` keeps it normal when the result is subnormal.
_HEADROOM = 64


def _underflow(x: Value) -> float:
    """Return an argument at which the exponential rounds to zero."""
    return by_type(x, -104.0, -746.0)


def clamp_argument(x: Value) -> Value:
    """Limit `x` to where `exp(x)` rounds to zero, and to well past where it overflows."""
    return clamp(x, _underflow(x), by_type(x, 100.0, 720.0))


def reduce_in_two(x: Value, offset: int) -> tuple[Value, Value, Value]:
    """Return `rounder + n + offset`, an exact first estimate of `r`, and `n`."""
    shifted = fma(x, _LOG2_E, rounder(x) + offset)
    n = shifted - (rounder(x) + offset)
    return shifted, fma(n, -coefficients.LOG_2[x.dtype][0], x), n


def _reduce(x: Value, offset: int) -> tuple[Value, Value]:
    """Return `rounder + n + offset`, and `r`."""
    shifted, estimate, n = reduce_in_two(x, offset)
    return shifted, fma(n, -coefficients.LOG_2[x.dtype][1], estimate)


def scale(x: Value, shifted: Value) -> Value:
    """Return `x * 2**n`, given `rounder + n + 2 * bias`.

    Two factors reach overflow and subnormals, which one could not, and only the second rounds.
    """
    bits, places = bits_of(shifted), fraction_bits(x)
    half = (bits >> 1) << places
    return x * half.bitcast(x.dtype) * ((bits << places) - half).bitcast(x.dtype)


def _expm1_reduced(r: Value) -> Value:
    return fma(r * r, polynomial(r, coefficients.EXPM1), r)


def exp(x: Value) -> Value:
    shifted, r = _reduce(clamp_argument(x), 2 * exponent_bias(x))
    return scale(fma(polynomial(r, coefficients.EXP), r, 1.0), shifted)


def exp_nonpositive(x: Value) -> Value:
    """Return the same bits as `exp` in fewer steps, if `x` is at most 0 or is NaN."""
    shifted, r = _reduce(maximum(_underflow(x), x), exponent_bias(x) + _HEADROOM)
    terms = [term * 2.0**-_HEADROOM for term in coefficients.EXP[x.dtype]]
    return fma(power_series(r, terms), r, 2.0**-_HEADROOM) * power_of_two(shifted)


def exp_scaled(x: Value, power: int) -> Value:
    """Return `exp(x) * 2**power`, a little more closely than `exp`, and with no early overflow."""
    shifted, r = _reduce(clamp_argument(x), 2 * exponent_bias(x) + power)
    return scale(_expm1_reduced(r) + 1.0, shifted)


def exp2(x: Value) -> Value:
    bias = exponent_bias(x)
    x = clamp(x, -bias - _HEADROOM, bias + 1)
    shifted = x + (rounder(x) + 2 * bias)
    r = x - (shifted - (rounder(x) + 2 * bias))
    return scale(fma(polynomial(r, coefficients.EXP2), r, 1.0), shifted)


def expm1(x: Value) -> Value:
    # Half the result is computed first, because `2**n` can overflow when the result does not.
    shifted, r = _reduce(clamp(x, -40.0, by_type(x, 89.0, 710.0)), exponent_bias(x) - 1)
    half_power = power_of_two(shifted)
    half = fma(_expm1_reduced(r), half_power, half_power - 0.5)
    return where(abs(x) < 2.0**-60, x, half + half)


def sigmoid(x: Value) -> Value:
    """Return `2**n / (2**n + exp(-r))`, whose numerator is exact."""
    shifted, r = _reduce(clamp(x, _underflow(x), 40.0), exponent_bias(x) + _HEADROOM)
    power = power_of_two(shifted)
    series = coefficients.EXP[x.dtype]
    if not x.builder.target.has_fma:  # The extra roundings leave no room for the shorter series.
        series = (1.0, *coefficients.EXPM1[x.dtype])
    terms = [term * (-1) ** degree * 2.0**_HEADROOM for degree, term in enumerate(series, 1)]
    return power / (power + fma(power_series(r, terms), r, 2.0**_HEADROOM))


def tanh(x: Value) -> Value:
    """Add `r` to `n * log(2) / 2`, whose tanh is `(2**n - 1) / (2**n + 1)`, by the sum formula.

    One rational function of `x` would be as short, but its rounding errors pile up near 1.
    """
    x = clamp(x, -20.0, 20.0)
    offset = rounder(x) + exponent_bias(x)
    shifted = fma(x, 2 * _LOG2_E, offset)
    # One piece of log(2) is enough: the curve flattens faster than the error grows.
    small = odd_series(fma(shifted - offset, -math.log(2) / 2, x), coefficients.TANH)
    power = power_of_two(shifted)
    difference, total = -(1.0 - power), 1.0 + power  # The negation keeps the sign of tanh(-0.0).
    return fma(total, small, difference) / fma(difference, small, total)


def sinh(x: Value) -> Value:
    half = exp_scaled(abs(x), -1)
    return where(abs(x) < 1.0, odd_series(x, coefficients.SINH), copysign(half - 0.25 / half, x))


def cosh(x: Value) -> Value:
    half = exp_scaled(abs(x), -1)
    return half + 0.25 / half

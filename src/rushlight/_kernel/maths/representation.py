"""Functions that work on a float's exponent and mantissa."""

from __future__ import annotations

import math

from ..._core.dtypes import int32
from ..builder import Value, fma, maximum, where
from .common import (
    bits_of,
    by_type,
    clamp,
    copysign,
    exponent_bias,
    fraction_bits,
    rounder,
    sign_bit,
    smallest_normal,
    split,
    sqrt,
)
from .exponential import scale


def _frexp(x: Value) -> tuple[Value, Value]:
    places, bias = fraction_bits(x), exponent_bias(x)
    is_subnormal = abs(x) < smallest_normal(x)
    bits = bits_of(where(is_subnormal, x * 2.0**places, x))
    mantissa = (bits & (sign_bit(x) + (1 << places) - 1)) | ((bias - 1) << places)
    field = (bits >> places).convert(int32) & (2 * bias + 1)
    exponent = field - where(is_subnormal, field.like(bias - 1 + places), bias - 1)
    is_ordinary = x.ne(0.0) & (abs(x) < math.inf)
    return where(is_ordinary, mantissa.bitcast(x.dtype), x), where(is_ordinary, exponent, 0)


def frexp_mantissa(x: Value) -> Value:
    """Return `x` scaled to a size from 1/2 to under 1. Zeros, infinities and NaN are unchanged."""
    return _frexp(x)[0]


def frexp_exponent(x: Value) -> Value:
    """Return the int32 power of two that turns `frexp_mantissa(x)` back into `x`."""
    return _frexp(x)[1]


def ldexp(x: Value, exponent: Value) -> Value:
    """Return `x * 2**exponent` for an int32 exponent, rounded once."""
    mantissa, own = _frexp(x)
    bias = exponent_bias(x)
    total = clamp(own.convert(x.dtype) + exponent.convert(x.dtype), -bias - 64, bias + 2)
    return scale(mantissa, total + (rounder(x) + 2 * bias))


def nextafter(x: Value, toward: Value) -> Value:
    bits = bits_of(x)
    stepped = where((x < toward) ^ (x < 0.0), bits + 1, bits - 1).bitcast(x.dtype)
    smallest = smallest_normal(x) * 2.0 ** -fraction_bits(x)
    moved = where(x.eq(0.0), copysign(smallest, toward), stepped)
    return where((x < toward) | (x > toward), moved, where(x.eq(toward), toward, x + toward))


def hypot(x: Value, y: Value) -> Value:
    larger = maximum(abs(x), abs(y))
    # Scaling by a power of two keeps the squares in range, and changes no digits.
    limit, step = by_type(x, 2.0**50, 2.0**500), by_type(x, 2.0**90, 2.0**600)
    factor = where(larger > limit, 1 / step, where(larger < 1 / limit, larger.like(step), 1.0))
    a, b = larger * factor, where(abs(x) > abs(y), y, x) * factor
    is_infinite = abs(x).eq(math.inf) | abs(y).eq(math.inf)
    return where(is_infinite, math.inf, sqrt(fma(a, a, b * b)) / factor)


def _quotient_bits(x: Value) -> int:
    """Return how many bits a quotient may have for `_remainder` to be exact."""
    return fraction_bits(x) - 1 if x.builder.target.has_fma else fraction_bits(x) // 2 - 2


def _remainder(a: Value, b: Value) -> Value:
    ratio = a / b
    nearest = (ratio + rounder(a)) - rounder(a)
    if a.builder.target.has_fma:
        rest = fma(-nearest, b, a)
    else:
        # Rounding down keeps the products from overflowing.
        quotient = where(nearest > ratio, nearest - 1.0, nearest)
        high, low = split(b)
        rest = a - quotient * high - quotient * low
    return where(rest < 0.0, rest + b, rest)


def fmod(x: Value, y: Value) -> Value:
    """Return the exact remainder, with the sign of `x`."""
    k, divisor, step = x.builder, abs(y), _quotient_bits(x)
    size = abs(x).splat(max(x.lanes, y.lanes))
    rest = k.variable(size)
    with k.when((size / divisor >= 2.0**step).any()):
        # Long division: each pass divides by the divisor times a power of two.
        divisor_mantissa = frexp_mantissa(divisor) * 2.0 ** (2 - step)
        with k.loop(0, 2 * exponent_bias(x) + fraction_bits(x), step - 2):
            current = rest.get()
            is_long = current / divisor >= 2.0**step
            with k.when(is_long.any()):
                leading_bit = current / (2.0 * frexp_mantissa(current))
                shorter = _remainder(current, leading_bit * divisor_mantissa)
                rest.set(where(is_long, shorter, current))
    return where(size < divisor, x, copysign(_remainder(rest.get(), divisor), x))

"""Logarithms, and the inverse hyperbolic functions.

Each writes its argument as `2**e * (1 + r)`, with `1 + r` between the square roots of 1/2 and 2.
"""

from __future__ import annotations

import math

from ..._core.dtypes import float32, int32
from ..builder import Value, fma, minimum, where
from . import coefficients
from .common import bits_of, copysign, fraction_bits, polynomial, smallest_normal, sqrt

# From here on, adding 1 to a number changes nothing.
_HUGE = 2.0**60


def decompose_normal(x: Value) -> tuple[Value, Value]:
    """Do `decompose` for a positive normal number."""
    places = fraction_bits(x)
    root_half = 0x3F3504F3 if x.dtype is float32 else 0x3FE6A09E667F3BCD
    distance = bits_of(x) - root_half
    r = ((distance & ((1 << places) - 1)) + root_half).bitcast(x.dtype) - 1.0
    if x.dtype is float32:
        return (distance.bitcast(int32) >> places).convert(float32), r
    # AVX2 cannot shift or convert signed 64-bit integers, so the field is placed in a float.
    shifted = (distance >> places) ^ (0x4330000000000000 + 2048)
    return shifted.bitcast(x.dtype) - (2.0**52 + 2048), r


def decompose(x: Value) -> tuple[Value, Value]:
    """Return `e` and `r`. Where the logarithm is not finite, `e` is that logarithm."""
    k, places = x.builder, fraction_bits(x)
    exponent, r = map(k.variable, decompose_normal(x))
    # One unsigned comparison finds negative numbers, zeros, subnormals, infinity and NaN.
    normal_span = (0xFE if x.dtype is float32 else 0x7FE) << places
    with k.when((bits_of(x) - (1 << places) >= normal_span).any()):
        is_tiny = x < smallest_normal(x)
        scaled_exponent, scaled_r = decompose_normal(where(is_tiny, x * 2.0**places, x))
        finite = where(is_tiny, scaled_exponent - places, scaled_exponent)
        outside = where(x.eq(0.0), x.like(-math.inf), math.nan)
        exponent.set(where(x > 0.0, where(x < math.inf, finite, x), outside))
        r.set(scaled_r)
    return exponent.get(), r.get()


def log1p_reduced(r: Value) -> Value:
    """Sum the series in `s = r / (2 + r)`, with `2 s` as `r - s r` so that it starts exactly."""
    s = r / (r + 2.0)
    square = s * s
    return fma(s, fma(square, polynomial(square, coefficients.LOG), -r), r)


def log(x: Value) -> Value:
    exponent, r = decompose(x)
    return fma(exponent, math.log(2), log1p_reduced(r))


def log2(x: Value) -> Value:
    exponent, r = decompose(x)
    return fma(log1p_reduced(r), 1 / math.log(2), exponent)


def log10(x: Value) -> Value:
    exponent, r = decompose(x)
    high, low = coefficients.LOG10_2[x.dtype]
    return fma(exponent, high, fma(log1p_reduced(r), math.log10(math.e), exponent * low))


def log1p(x: Value) -> Value:
    total = x + 1.0
    exponent, r = decompose(total)
    # This restores what the sum lost. It is NaN if the result is infinite; `minimum` drops that.
    correction = minimum((x - (total - 1.0)) / total, 1.0)
    return copysign(fma(exponent, math.log(2), log1p_reduced(r) + correction), x)


def _log1p_or_log_of_double(excess: Value, size: Value) -> Value:
    """Return `log1p(excess)`, or its limit `log(2 * size)` before `excess` can overflow."""
    is_huge = size > _HUGE
    return log1p(where(is_huge, size, excess)) + where(is_huge, size.like(math.log(2)), 0.0)


def asinh(x: Value) -> Value:
    size = abs(x)
    excess = size + x * x / (1.0 + sqrt(fma(x, x, 1.0)))
    return copysign(_log1p_or_log_of_double(excess, size), x)


def acosh(x: Value) -> Value:
    above = x - 1.0
    excess = above + sqrt(fma(above, above, above + above))
    return where(x < 1.0, math.nan, _log1p_or_log_of_double(excess, x))


def atanh(x: Value) -> Value:
    size = abs(x)
    return copysign(0.5 * log1p((size + size) / (1.0 - size)), x)

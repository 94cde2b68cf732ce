"""The error, gamma and Bessel functions."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..._core.dtypes import float32, float64
from ..builder import Value, fma, minimum, where
from . import coefficients, special_coefficients
from .common import (
    by_type,
    clamp,
    copysign,
    exact_product,
    nearest_integer,
    odd_series,
    polynomial,
    power_series,
    rarely,
    sqrt,
)
from .exponential import exp_nonpositive, exp_scaled
from .logarithm import log, log1p
from .trigonometric import sin_pi

# The gamma functions and i0 use their asymptotic forms from here on.
_ASYMPTOTIC = 8


def erf(x: Value) -> Value:
    if x.dtype is float32:
        # Unlike a rational function, this form damps rounding errors near 1, and never passes 1.
        stretched = odd_series(clamp(x, -4.0, 4.0), coefficients.ERF)
        return stretched / sqrt(fma(stretched, stretched, math.pi / 4))
    near_zero = fma(x, polynomial(x * x, coefficients.ERF_NEAR_ZERO), x)
    size = minimum(6.0, abs(x))
    tail = exp_nonpositive(-(size * size)) * polynomial(size - 2.0, coefficients.ERF_TAIL)
    return where(size < 1.0, near_zero, copysign(1.0 - tail, x))


def _scaled_erfc(size: Value) -> Value:
    """Return `erfc(size) * exp(size**2)`, from 0 to 28."""
    mapped = fma(size, 2.0 / (size + 3.0), -1.0)  # (size - 3) / (size + 3), rounded less near -1.
    return polynomial(mapped, coefficients.ERFC) / fma(size, 2.0, 1.0)


def _times_bell(factor: Value, size: Value, scale: float) -> Value:
    """Return `factor * exp(scale * size**2)`, where the scale is a power of two of either sign."""
    square, square_low = exact_product(size * scale, size)
    return fma(factor, square_low, factor) * exp_scaled(square, 0)


def erfc(x: Value) -> Value:
    size = minimum(by_type(x, 10.5, 28.0), abs(x))
    tail = _times_bell(_scaled_erfc(size), size, -1.0)
    return where(size < 2.0**-60, 1.0, where(x < 0.0, 2.0 - tail, tail))


def _positive_erfcx(size: Value) -> Value:
    def far() -> Value:
        terms = [math.prod(range(1, 2 * n, 2)) * (-0.5) ** n / math.sqrt(math.pi) for n in range(8)]
        return power_series(1.0 / (size * size), terms) / size

    return rarely(size > 28.0, far, where(size < 2.0**-60, 1.0, _scaled_erfc(size)))


def erfcx(x: Value) -> Value:
    tail = _positive_erfcx(abs(x))
    return rarely(x < 0.0, lambda: _times_bell(x.like(2.0), minimum(28.0, -x), 1.0) - tail, tail)


def log_ndtr(x: Value) -> Value:
    scaled = _positive_erfcx(abs(x) * math.sqrt(0.5)) * 0.5
    tail = _times_bell(scaled, minimum(40.0, abs(x)), -0.5)
    return where(x < 0.0, fma(x * -0.5, x, log(scaled)), log1p(-tail))


def _erfinv_ratio(w: Value) -> Value:
    """Return `erfinv(x) / x`, given `w = -log(1 - x**2)`, up to 36."""

    def tail() -> Value:
        root = sqrt(w)
        ratio = root * polynomial(1.0 / root - 0.3125, coefficients.ERFINV_TAIL)
        return where(w < math.inf, ratio, w)

    return rarely(w > 5.0, tail, polynomial(w - 2.5, coefficients.ERFINV))


def erfinv(x: Value) -> Value:
    rest = fma(-x, x, 1.0) if x.builder.target.has_fma else (1.0 - x) * (1.0 + x)
    return x * _erfinv_ratio(-log(rest))


def ndtri(p: Value) -> Value:
    x, w = fma(p, 2.0, -1.0), -log(p * 4.0 * (1.0 - p))

    def far() -> Value:
        return copysign(sqrt(w) * polynomial(log(w) - 5.0, special_coefficients.ERFINV_FAR), x)

    return rarely((w > 32.0) & (w < math.inf), far, x * _erfinv_ratio(w)) * math.sqrt(2)


def _step_down(
    x: Value, initial: float, fold: Callable[[Value, Value], Value]
) -> tuple[Value, Value]:
    """Subtract 1 until `x` is at most 3, and fold each new value into a total. Return both."""
    k = x.builder
    position, total = k.variable(x), k.variable(x.like(initial))
    with k.loop(3, _ASYMPTOTIC):
        is_above, lower = position.get() > 3.0, position.get() - 1.0
        total.set(where(is_above, fold(total.get(), lower), total.get()))
        position.set(where(is_above, lower, position.get()))
    return position.get(), total.get()


def lgamma(x: Value) -> Value:
    """Work in float64, because the terms cancel near the zeros on the negative axis."""
    if x.dtype is float32:
        return lgamma(x.convert(float64)).convert(float32)
    size = abs(x)
    is_small, is_large = size < 1.0, size >= _ASYMPTOTIC
    reduced, product = _step_down(size, 1.0, lambda total, factor: total * factor)
    logarithm = log(where(is_small | is_large, size, product))
    # Below 1, lgamma(x) is lgamma(x + 1) - log(x).
    from_one = where(is_small, size, reduced - 1.0)
    from_two = from_one - 1.0
    near = from_one * from_two * polynomial(from_two, coefficients.LGAMMA)
    near += where(is_small, -logarithm, logarithm)
    inverse = 1.0 / size
    series = polynomial(inverse * inverse, coefficients.LGAMMA_TAIL)
    far = fma(size - 0.5, logarithm - 1.0, fma(series, inverse, (math.log(2 * math.pi) - 1) / 2))
    result = where(is_large, far, near)

    def reflected() -> Value:
        is_pole = nearest_integer(size).eq(size)
        return where(is_pole, math.inf, -log(abs(sin_pi(size)) * size / math.pi) - result)

    return rarely(x < -(2.0**-60), reflected, result)


def digamma(x: Value) -> Value:
    """Work in float64, for the same reason as `lgamma`."""
    if x.dtype is float32:
        return digamma(x.convert(float64)).convert(float32)
    is_negative = x < -(2.0**-60)
    positive = where(is_negative, 1.0 - x, x)
    reduced, total = _step_down(positive, 0.0, lambda total, term: total + 1.0 / term)
    inverse = 1.0 / positive
    # Below 1, digamma(x) is digamma(x + 1) - 1 / x.
    is_small = positive < 1.0
    reduced = where(is_small, positive + 1.0, reduced)
    root, root_low = coefficients.DIGAMMA_ROOT[float64]
    slope = polynomial(reduced - 2.0, coefficients.DIGAMMA) / reduced
    near = fma(reduced - root - root_low, slope, where(is_small, -inverse, total))
    series = polynomial(inverse * inverse, coefficients.DIGAMMA_TAIL)
    far = fma(-inverse, fma(series, inverse, 0.5), log(positive))
    result = where(positive >= _ASYMPTOTIC, far, near)

    def reflected() -> Value:
        fraction = -x - nearest_integer(-x)
        sine = odd_series(fraction * math.pi, coefficients.SIN)
        cosine = odd_series((0.5 - abs(fraction)) * math.pi, coefficients.SIN)
        return where(fraction.eq(0.0), math.nan, fma(cosine / sine, math.pi, result))

    return rarely(is_negative, reflected, result)


def i0(x: Value) -> Value:
    size = abs(x)

    def far() -> Value:
        # The exponential alone overflows before the result does.
        factor = polynomial(1.0 / size, coefficients.I0_TAIL) * 256.0 / sqrt(size)
        return exp_scaled(size, -8) * factor

    return rarely(size > _ASYMPTOTIC, far, fma(x * x, polynomial(x * x, coefficients.I0), 1.0))


def i0e(x: Value) -> Value:
    size = abs(x)
    near = fma(x * x, polynomial(x * x, coefficients.I0), 1.0) * exp_nonpositive(-size)
    return where(
        size > _ASYMPTOTIC, polynomial(1.0 / size, coefficients.I0_TAIL) / sqrt(size), near
    )

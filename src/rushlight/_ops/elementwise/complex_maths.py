"""Functions of complex numbers, built on a kernel's real and imaginary values.

Branch cuts follow C99, so the sign of a zero part chooses the side.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..._core.dtypes import float64
from ..._kernel import arithmetic, maths
from ..._kernel.builder import Value, fma, where
from ..._kernel.maths import common
from ..._kernel.maths.common import by_type, copysign
from .common import select


class Pair(NamedTuple):
    real: Value
    imag: Value


def choose(condition: Any, chosen: Pair, otherwise: Pair) -> Pair:
    return Pair(*(select(condition, a, b) for a, b in zip(chosen, otherwise, strict=True)))


# Down to `one`, the formulas also run on NumPy's arrays.


def add(z: Pair, w: Pair) -> Pair:
    return Pair(z.real + w.real, z.imag + w.imag)


def subtract(z: Pair, w: Pair) -> Pair:
    return Pair(z.real - w.real, z.imag - w.imag)


def multiply(z: Pair, w: Pair) -> Pair:
    return Pair(z.real * w.real - z.imag * w.imag, z.real * w.imag + z.imag * w.real)


def divide(z: Pair, w: Pair) -> Pair:
    """Use Smith's method, which never squares the divisor."""
    (a, b), (c, d) = z, w
    is_wide = abs(c) >= abs(d)
    major, minor = select(is_wide, c, d), select(is_wide, d, c)
    ratio = minor / major
    scale = 1.0 / (major + minor * ratio)
    x, y = choose(is_wide, Pair(a + b * ratio, b - a * ratio), Pair(a * ratio + b, b * ratio - a))
    is_zero = is_wide & (abs(c) <= 0.0)
    return choose(is_zero, Pair(a * math.inf, b * math.inf), Pair(x * scale, y * scale))


def interpolate(start: Pair, end: Pair, weight: Pair) -> Pair:
    is_near_start = weight.real * weight.real + weight.imag * weight.imag < 0.25
    factor = Pair(select(is_near_start, weight.real, weight.real - 1.0), weight.imag)
    return add(choose(is_near_start, start, end), multiply(factor, subtract(end, start)))


def one(z: Pair) -> Pair:
    return Pair(z.real.like(1.0), z.real.like(0.0))


def reciprocal(z: Pair) -> Pair:
    return divide(one(z), z)


def _scaled(z: Pair, factor: Value | float) -> Pair:
    return Pair(z.real * factor, z.imag * factor)


def _swapped(z: Pair) -> Pair:
    """Reflect in the diagonal, which turns an odd circular function into its hyperbolic twin."""
    return Pair(z.imag, z.real)


def _is_zero(z: Pair) -> Value:
    return z.real.eq(0.0) & z.imag.eq(0.0)


def _is_infinite(x: Value) -> Value:
    return abs(x).eq(math.inf)


def _larger_size(z: Pair) -> Value:
    """Return the size of the larger part. An infinite part outweighs NaN."""
    larger = arithmetic.maximum(abs(z.real), abs(z.imag))
    return where(_is_infinite(z.real) | _is_infinite(z.imag), math.inf, larger)


def _times(a: Value, b: Value) -> Value:
    """Multiply, where an exact zero outweighs an infinity or NaN."""
    return where(a.eq(0.0) | b.eq(0.0), copysign(0.0, a) * copysign(1.0, b), a * b)


def sign(z: Pair) -> Pair:
    size = maths.hypot(*z)
    return Pair(*(where(size.eq(0.0), 0.0, part / size) for part in z))


def sqrt(z: Pair) -> Pair:
    x, y = z
    larger, limit = _larger_size(z), by_type(x, 2.0**100, 2.0**1000)
    # Scaling by a square keeps the sum below in range, and its digits intact.
    root = where(larger > limit, 0.5, where(larger < 1 / limit, larger.like(2.0**30), 1.0))
    a, b = _scaled(z, root * root)
    major = common.sqrt((abs(a) + maths.hypot(a, b)) * 0.5) / root
    major = where(_is_infinite(y), math.inf, major)
    minor = where(_is_infinite(y), math.inf, where(_is_zero(z), 0.0, abs(y) / (2.0 * major)))
    return Pair(where(x < 0.0, minor, major), copysign(where(x < 0.0, major, minor), y))


def _log_of_size(z: Pair) -> Value:
    x, y = abs(z.real), abs(z.imag)
    larger, smaller = _larger_size(z), where(x > y, y, x)
    ratio = where(larger.eq(0.0) | _is_infinite(larger), 0.0, smaller / larger)
    is_near_one = (larger > 0.5) & (larger < 1.5)
    square, error = common.exact_product(smaller, smaller)
    excess = where(is_near_one, fma(larger - 1.0, larger + 1.0, square) + error, ratio * ratio)
    return where(is_near_one, 0.0, maths.log(larger)) + 0.5 * maths.log1p(excess)


def log(z: Pair) -> Pair:
    return Pair(_log_of_size(z), maths.atan2(z.imag, z.real))


def log2(z: Pair) -> Pair:
    return _scaled(log(z), 1 / math.log(2))


def log10(z: Pair) -> Pair:
    return _scaled(log(z), 1 / math.log(10))


def log1p(z: Pair) -> Pair:
    x, y = z
    size, angle = log(Pair(x + 1.0, y))
    return Pair(where(_larger_size(z) < 0.5, 0.5 * maths.log1p(x * (x + 2.0) + y * y), size), angle)


def _halved_if_large(x: Value) -> tuple[Value, Value]:
    """Halve an exponent whose power could overflow before a small sine has scaled it down."""
    is_large = abs(x) > by_type(x, 80.0, 700.0)
    return where(is_large, x * 0.5, x), is_large


def exp(z: Pair) -> Pair:
    x, y = z
    exponent, is_large = _halved_if_large(x)
    size = maths.exp(exponent)
    again = where(is_large, size, 1.0)
    real, imag = size * maths.cos(y) * again, where(y.eq(0.0), y, size * maths.sin(y) * again)
    has_no_angle = _is_infinite(x) & ~(abs(y) < math.inf)
    return choose(has_no_angle, Pair(size, size * 0.0), Pair(real, imag))


def exp2(z: Pair) -> Pair:
    return exp(_scaled(z, math.log(2)))


def expm1(z: Pair) -> Pair:
    x, y = z
    real, imag = exp(z)
    half_sine = maths.sin(y * 0.5)
    near_zero = maths.expm1(x) * maths.cos(y) - 2.0 * half_sine * half_sine
    return Pair(where(abs(x) < 1.0, near_zero, real - 1.0), imag)


def sigmoid(z: Pair) -> Pair:
    # The power that does not overflow is exp(-z) on the right and exp(z) on the left.
    is_left = z.real < 0.0
    small = exp(_scaled(z, where(is_left, 1.0, z.real.like(-1.0))))
    return divide(choose(is_left, small, one(z)), Pair(small.real + 1.0, small.imag))


def power(z: Pair, w: Pair) -> Pair:
    """Work in float64, because the exponent magnifies the logarithm's error."""
    base, exponent = (Pair(*(part.convert(float64) for part in each)) for each in (z, w))
    result = Pair(*(part.convert(z.real.dtype) for part in exp(multiply(exponent, log(base)))))
    return choose(_is_zero(w), one(z), result)


def logaddexp(z: Pair, w: Pair) -> Pair:
    is_first = z.real >= w.real
    larger, smaller = choose(is_first, z, w), choose(is_first, w, z)
    result = add(larger, log1p(exp(subtract(smaller, larger))))
    angle = maths.atan2(
        maths.sin(z.imag) + maths.sin(w.imag), maths.cos(z.imag) + maths.cos(w.imag)
    )
    is_tied_at_infinity = _is_infinite(z.real) & z.real.eq(w.real)
    return choose(is_tied_at_infinity, Pair(z.real, where(z.real > 0.0, angle, z.imag)), result)


def _hyperbolic(z: Pair, *, is_sine: bool) -> Pair:
    x, y = z
    exponent, is_large = _halved_if_large(x)
    odd, even = maths.sinh(exponent), maths.cosh(exponent)
    again = where(is_large, 2.0 * even, 1.0)
    first, second = (odd, even) if is_sine else (even, odd)
    real = _times(_times(first, maths.cos(y)), again)
    has_no_angle = _is_infinite(x) & ~(abs(y) < math.inf)
    return Pair(where(has_no_angle, math.inf, real), _times(_times(second, maths.sin(y)), again))


def sinh(z: Pair) -> Pair:
    return _hyperbolic(z, is_sine=True)


def cosh(z: Pair) -> Pair:
    return _hyperbolic(z, is_sine=False)


def tanh(z: Pair) -> Pair:
    """Use Kahan's formula, in which nothing cancels."""
    x, y = z
    tangent, odd = maths.tan(y), maths.sinh(x)
    secant_squared = 1.0 + tangent * tangent
    divisor = 1.0 + secant_squared * odd * odd
    real = secant_squared * common.sqrt(1.0 + odd * odd) * odd / divisor
    near = Pair(where(x.eq(0.0), x, real), where(y.eq(0.0), y, tangent / divisor))
    decay = where(_is_infinite(x), 0.0, 4.0 * tangent / secant_squared * maths.exp(-2.0 * abs(x)))
    is_saturated = (abs(x) > by_type(x, 10.0, 20.0)) & decay.eq(decay)
    return choose(is_saturated, Pair(copysign(1.0, x), decay), near)


def sin(z: Pair) -> Pair:
    return _swapped(sinh(_swapped(z)))


def cos(z: Pair) -> Pair:
    return cosh(Pair(-z.imag, z.real))


def tan(z: Pair) -> Pair:
    return _swapped(tanh(_swapped(z)))


def sinc(z: Pair) -> Pair:
    angle = _scaled(z, math.pi)
    return choose(_is_zero(z), one(z), divide(sin(angle), angle))


def _is_huge(z: Pair) -> Value:
    """Say whether 1 is negligible beside the square."""
    return _larger_size(z) > by_type(z.real, 2.0**13, 2.0**28)


def _arcsine_parts(z: Pair) -> tuple[Pair, Pair, Value]:
    """Return the roots of `1 - z` and `1 + z`, which Kahan's formulas use, and `asin(z).imag`."""
    x, y = z
    below, above = sqrt(Pair(1.0 - x, -y)), sqrt(Pair(1.0 + x, y))
    near = maths.asinh(below.real * above.imag - below.imag * above.real)
    return below, above, copysign(where(_is_huge(z), _log_of_size(z) + math.log(2), near), y)


def asin(z: Pair) -> Pair:
    below, above, height = _arcsine_parts(z)
    run = where(_is_huge(z), abs(z.imag), below.real * above.real - below.imag * above.imag)
    return Pair(where(z.real.eq(0.0), z.real, maths.atan2(z.real, run)), height)


def acos(z: Pair) -> Pair:
    below, above, height = _arcsine_parts(z)
    is_huge = _is_huge(z)
    angle = maths.atan2(where(is_huge, abs(z.imag), below.real), where(is_huge, z.real, above.real))
    angle = where(is_huge, angle, 2.0 * angle)
    return Pair(where(z.real.eq(0.0), math.pi / 2, angle), -height)


def asinh(z: Pair) -> Pair:
    return _swapped(asin(_swapped(z)))


def acosh(z: Pair) -> Pair:
    angle, height = acos(z)
    return Pair(abs(height), copysign(angle, z.imag))


def atanh(z: Pair) -> Pair:
    x, y = abs(z.real), z.imag
    is_huge, gap, size = _is_huge(z), 1.0 - x, maths.hypot(*z)
    near = 0.25 * maths.log1p(4.0 * x / (gap * gap + y * y))
    # Beside the pole, the square of the distance to it underflows.
    is_beside_pole = x.eq(1.0) & (abs(y) < 2.0**-30)
    near = where(is_beside_pole, 0.5 * (math.log(2) - maths.log(abs(y))), near)
    real = where(_is_infinite(size) | x.eq(0.0), 0.0, where(is_huge, x / size / size, near))
    angle = 0.5 * maths.atan2(2.0 * y, gap * (1.0 + x) - y * y)
    far = copysign(math.pi / 2, y) - where(_is_infinite(size), 0.0, y / size / size)
    return Pair(copysign(real, z.real), where(is_huge & y.eq(y), far, angle))


def atan(z: Pair) -> Pair:
    return _swapped(atanh(_swapped(z)))

"""The families of functions that the derivatives of `digamma` and `i0` lead to."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import cache

from ..._core.dtypes import float32, float64
from ..builder import Value, apply, fma, where
from .common import in_float64, power_series, rarely, sqrt
from .exponential import exp_nonpositive, exp_scaled
from .power import pow

_MOST_UNROLLED = 12  # Orders of `polygamma`.


@cache
def _bernoulli(n: int) -> Fraction:
    earlier = sum([math.comb(n + 1, k) * _bernoulli(k) for k in range(n)], Fraction())
    return -earlier / (n + 1) if n else Fraction(1)


def _power(x: Value, exponent: int) -> Value:
    return x if exponent == 1 else x * _power(x, exponent - 1)


def _zeta(power: int, x: Value) -> Value:
    """Add `(x + k) ** -power` over whole `k` from 0: some in turn, the rest by Euler-Maclaurin."""
    steps, count = (4 + power, 4) if x.dtype is float32 else (8 + power, 9)
    terms = [
        float(_bernoulli(k) * math.comb(power + k - 2, k - 1) / k)
        for k in range(2, 2 * count + 1, 2)
    ]
    inverse = 1.0 / (x + steps)
    tail = fma(fma(power_series(inverse * inverse, terms), inverse, 0.5), inverse, 1 / (power - 1))
    total = tail * _power(inverse, power - 1)
    for step in reversed(range(steps)):
        total += _power(1.0 / (x + step), power)
    return total


def _positive_zeta(s: Value, q: Value) -> Value:
    """Do `_zeta` for a power that is known only when the kernel runs."""
    k, steps = s.builder, 10
    end = q + steps
    series = s.like(0.0)
    for n in range(20, 0, -2):
        growth = (s + (n - 1)) / end * ((s + n) / end)
        series = fma(series, growth, float(_bernoulli(n) / math.factorial(n)))
    last = pow(end, 1.0 - s)
    tail = last * (1.0 / (s - 1.0) + fma(series, s / end, 0.5) / end)
    total = k.variable(where(last.eq(0.0), last, tail))
    with k.loop(1, steps + 1) as step:
        total.set(total.get() + pow(q + (steps - step).convert(float64), -s))
    return total.get()


def _any_zeta(s: Value, q: Value) -> Value:
    is_negative, floor = q < 0.0, apply("floor", q)
    total = _positive_zeta(s, where(is_negative, 1.0 - q, q))

    def reflected() -> Value:
        sign = pow(s.like(-1.0), s)  # NaN, unless the power is whole.
        return fma(_positive_zeta(s, floor + 1.0 - q) - total, sign, _positive_zeta(s, q - floor))

    is_pole = s.eq(1.0) | ((q <= 0.0) & floor.eq(q))
    return where(s < 1.0, math.nan, where(is_pole, math.inf, rarely(is_negative, reflected, total)))


def zeta(s: Value, q: Value) -> Value:
    """Return Hurwitz's zeta function."""
    return in_float64(_any_zeta, s, q)


def polygamma(order: int, x: Value) -> Value:
    """Return the derivative of `digamma` of an order from 1."""
    power, sign, is_negative = order + 1, (-1.0) ** (order + 1), x < 0.0
    if order > _MOST_UNROLLED:
        factor = sign * (math.factorial(order) if order <= 170 else math.inf)
        return in_float64(lambda wide: _any_zeta(wide.like(power), wide) * factor, x)
    total = _zeta(power, where(is_negative, 1.0 - x, x))

    def reflected() -> Value:
        """Sum over all the integers, and take away those below 0."""
        ahead, behind = x - apply("floor", x), apply("floor", x) + 1.0 - x
        return fma(_zeta(power, behind) - total, sign, _zeta(power, ahead))

    return rarely(is_negative, reflected, total) * (sign * math.factorial(order))


def bessel_i(order: int, x: Value, *, is_scaled: bool = False) -> Value:
    """Return the modified Bessel function of the first kind, of a small order from 1.

    If it is scaled, it is multiplied by `exp(-abs(x))`.
    """
    size, (limit, count) = abs(x), (12.0, 20) if x.dtype is float32 else (24.0, 40)
    # In units of the limit, no term underflows.
    terms = [
        (limit / 2) ** (2 * k) / 2**order / (math.factorial(k) * math.factorial(k + order))
        for k in range(count)
    ]
    near = power_series(x * x / limit**2, terms) * _power(x, order)

    def far() -> Value:
        terms = [256 / math.sqrt(math.tau)]  # The exponential alone overflows before the result.
        for k in range(1, count // 2):
            terms.append(terms[-1] * ((2 * k - 1) ** 2 - 4 * order**2) / (8 * k))
        growth = 2.0**-8 if is_scaled else exp_scaled(size, -8)
        result = (power_series(1.0 / size, terms) / sqrt(size)) * growth
        return where(x < 0.0, -result, result) if order % 2 else result

    return rarely(size > limit, far, near * exp_nonpositive(-size) if is_scaled else near)

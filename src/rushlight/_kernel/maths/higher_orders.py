"""The families of functions that the derivatives of `digamma` and `i0` lead to."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import cache

from ..._core.dtypes import float32
from ..builder import Value, apply, fma, where
from .common import power_series, rarely, sqrt
from .exponential import exp_scaled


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


def polygamma(order: int, x: Value) -> Value:
    """Return the derivative of `digamma` of an order from 1."""
    power, sign, is_negative = order + 1, (-1.0) ** (order + 1), x < 0.0
    total = _zeta(power, where(is_negative, 1.0 - x, x))

    def reflected() -> Value:
        """Sum over all the integers, and take away those below 0."""
        ahead, behind = x - apply("floor", x), apply("floor", x) + 1.0 - x
        return fma(_zeta(power, behind) - total, sign, _zeta(power, ahead))

    return rarely(is_negative, reflected, total) * (sign * math.factorial(order))


def bessel_i(order: int, x: Value) -> Value:
    """Return the modified Bessel function of the first kind, of a small order from 1."""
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
        result = exp_scaled(size, -8) * (power_series(1.0 / size, terms) / sqrt(size))
        return where(x < 0.0, -result, result) if order % 2 else result

    return rarely(size > limit, far, near)

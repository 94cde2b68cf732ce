"""The regularised incomplete gamma functions, P(a, x) and Q(a, x) = 1 - P(a, x).

Each region has a method that gives the smaller of the two, in a fixed number of steps.
"""

from __future__ import annotations

import math
from functools import partial

from ..._core.dtypes import float64
from ..builder import Value, fma, where
from . import coefficients, special_coefficients
from .common import copysign, in_float64, polynomial, power_series, rarely, sqrt
from .exponential import exp, expm1
from .logarithm import log
from .special import erfcx, lgamma

_LARGE = 16.0  # From this `a` on, Stirling's and Temme's expansions have converged.


def _excess(a: Value, x: Value) -> Value:
    """Return `m - log(1 + m)` for `m = x / a - 1`, whose terms cancel near 0."""
    m = (x - a) / a
    s = m / (m + 2.0)
    series = power_series(s * s, [2 / n for n in range(3, 39, 2)])
    return where(abs(s) < 1 / 3, s * (m - s * s * series), m - log(x / a))


def _density(a: Value, x: Value, excess: Value) -> Value:
    """Return `x**a * exp(-x) / gamma(a + 1)`."""
    stirling = polynomial(1.0 / (a * a), coefficients.LGAMMA_TAIL) / a
    is_large = a >= _LARGE
    exponent = where(is_large, -a * excess - stirling, a * log(x) - x - lgamma(a + 1.0))
    return exp(exponent) / where(is_large, sqrt(a) * math.sqrt(math.tau), 1.0)


def _lower_series(a: Value, x: Value, steps: int) -> Value:
    """Return `1 + x / (a + 1) * (1 + x / (a + 2) * ...)`, as one fraction that is kept in range."""
    k, unit = a.builder, 1.0 / (a + steps / 2)
    above, below = k.variable(a.like(1.0)), k.variable(a.like(1.0))
    with k.loop(0, steps) as step:
        divisor = below.get() * ((a + (steps - step).convert(float64)) * unit)
        above.set(fma(x * unit, above.get(), divisor))
        below.set(divisor)
    return above.get() / below.get()


def _upper_fraction(a: Value, x: Value, steps: int) -> Value:
    """Return Legendre's `1 / (x + 1 - a - 1 (1 - a) / (x + 3 - a - ...))`, in the same way."""
    k, unit = a.builder, 1.0 / (x + steps)
    above, below = k.variable(a.like(0.0)), k.variable(a.like(1.0))
    with k.loop(0, steps) as step:
        n, scaled = (steps - step).convert(float64), below.get() * unit
        below.set(scaled * (x - a + (2.0 * n - 1.0)) - (n - a) * unit * n * above.get())
        above.set(scaled)
    return above.get() / below.get()


def _upper_near_zero(a: Value, x: Value) -> Value:
    """Return Q for `a` below 1 and `x` below 2, where P may be too near 1 to give it."""
    exponent = a * (log(x) - (a - 1.0) * polynomial(a - 1.0, coefficients.LGAMMA))
    total = a.like(0.0)
    for n in range(23, 0, -1):
        total = (total + (1 / math.factorial(n)) / (a + n)) * -x
    return -expm1(exponent) - exp(exponent) * a * total


def _uniform(a: Value, x: Value, excess: Value) -> Value:
    """Return the smaller of P and Q by Temme's expansion, for a large `a` and an `x` near it."""
    t, series = copysign(sqrt(excess + excess), x - a), special_coefficients.TEMME[float64]
    total = latest = earlier = a.like(0.0)
    for n in reversed(range(len(series) - 1)):
        latest, earlier = fma(earlier, (1.0 / a) * (n + 2), series[n + 1]), latest
        total = fma(total, t, latest)
    correction = total / ((1.0 + earlier / a) * sqrt(a) * math.sqrt(math.tau))
    normal = erfcx(sqrt(a * excess)) * 0.5
    return exp(-a * excess) * where(x < a, normal - correction, normal + correction)


def _either(wants_upper: bool, steps: int, a: Value, x: Value) -> Value:
    excess = _excess(a, x)
    density, is_uniform = _density(a, x, excess), (a >= _LARGE) & (excess <= 0.5)
    is_upper = where(is_uniform, x >= a, (x > a + 1.0) & (x >= 2.0))
    part = rarely(is_uniform, lambda: _uniform(a, x, excess), a.like(0.0))
    part = rarely(~is_uniform & ~is_upper, lambda: density * _lower_series(a, x, steps), part)
    part = rarely(~is_uniform & is_upper, lambda: density * a * _upper_fraction(a, x, steps), part)
    result = where(is_upper ^ wants_upper, 1.0 - part, part)
    if wants_upper:
        result = rarely((a < 1.0) & (x < 2.0), lambda: _upper_near_zero(a, x), result)
    is_none, is_all = x.eq(0.0) | a.eq(math.inf), a.eq(0.0) | (x / a).eq(math.inf) & (x > 1e3)
    result = where(is_none, float(wants_upper), where(is_all, float(not wants_upper), result))
    is_both = a.eq(x) & (is_none | is_all)
    return where((a >= 0.0) & (x >= 0.0) & ~is_both, result, math.nan)


def igamma(a: Value, x: Value) -> Value:
    return in_float64(partial(_either, False, 52 if a.dtype is float64 else 30), a, x)


def igammac(a: Value, x: Value) -> Value:
    return in_float64(partial(_either, True, 52 if a.dtype is float64 else 30), a, x)

"""How gamma and beta quantiles move with a parameter, while their probabilities stay fixed.

That is minus the derivative of the distribution function over the density. Each function is the
density times a continued fraction, which is differentiated as it is evaluated, in float64.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..._core.dtypes import float64
from ..builder import Value, minimum, where
from .common import by_type
from .logarithm import log
from .special import digamma

# From here on, the first term of the expansion in the parameter's inverse is off by under 1e-6.
_HUGE = 1e6
# The fractions take about the cube root of the smaller parameter in steps.
_MOST_STEPS, _STEPS_PER_CHECK = 1024, 32

# A numerator and a denominator, each followed by its derivative.
Term = tuple[Value, Value, Value, Value]


def _fraction(
    first: Value,
    first_slope: Value,
    terms: Callable[[Value], Sequence[Term]],
    is_wanted: Value,
    tolerance: float,
) -> tuple[Value, Value]:
    """Return `first + a1 / (b1 + a2 / (b2 + ...))` and the derivative of its logarithm.

    Lentz's method keeps the ratios of successive numerators, and of successive denominators.
    """
    k, zero = first.builder, first.like(0.0)
    value, slope = k.variable(first), k.variable(first_slope / first)
    inverses = k.variable(1.0 / first), k.variable(zero)
    slopes = k.variable(first_slope / first), k.variable(zero)
    is_pending = k.variable(is_wanted)
    with (
        k.loop(1, _MOST_STEPS, _STEPS_PER_CHECK) as start,
        k.when(is_pending.get().any()),
        k.loop(start, start + _STEPS_PER_CHECK) as step,
        k.when(is_pending.get().any()),
    ):
        change = zero
        for a, a_slope, b, b_slope in terms(step.convert(float64)):
            ratios = [b + a * inverse.get() for inverse in inverses]
            for ratio, inverse, own in zip(ratios, inverses, slopes, strict=True):
                rise = b_slope + (a_slope - a * own.get()) * inverse.get()
                inverse.set(1.0 / ratio)
                own.set(rise * inverse.get())
            factor, shift = ratios[0] * inverses[1].get(), slopes[0].get() - slopes[1].get()
            value.set(where(is_pending.get(), value.get() * factor, value.get()))
            slope.set(where(is_pending.get(), slope.get() + shift, slope.get()))
            change += abs(factor - 1.0) + abs(shift)
        is_pending.set(is_pending.get() & (change > tolerance))
    return value.get(), slope.get()


def _in_the_limit(ratio: Value) -> Value:
    """Return a gamma quantile's slope for a huge shape, given the quantile over the mean."""
    return where(ratio.eq(1.0), 1.0, ratio * log(ratio) / (ratio - 1.0))


def _widened(*values: Value) -> list[Value]:
    lanes = max(value.lanes for value in values)
    return [value.splat(lanes).convert(float64) for value in values]


def gamma_slope(shape: Value, sample: Value) -> Value:
    """Return the derivative of a gamma sample with respect to its shape."""
    a, x = _widened(shape, sample)
    is_low, zero, one = x < a + 0.9, a.like(0.0), a.like(1.0)

    def terms(step: Value) -> list[Term]:
        """Take Legendre's fraction for the upper tail, and the beta's limit for the lower."""
        even = step * 2.0
        p, q, r = (1.0 / (a + (even - back)) for back in (2.0, 1.0, 0.0))
        rising = a + (step - 1.0)
        down, up = -rising * x * p * q, step * x * q * r
        lower = (down, down * ((step - 1.0) * p / rising - q)), (up, -up * (q + r))
        upper = [(n * (a - n), n, x + n * 2.0 + 1.0 - a) for n in (even - 1.0, even)]
        return [
            (where(is_low, t, u), where(is_low, dt, du), where(is_low, 1.0, b), falling)
            for (t, dt), (u, du, b) in zip(lower, upper, strict=True)
        ]

    falling = where(is_low, zero, -one)
    first, tolerance = where(is_low, 1.0, x + 1.0 - a), by_type(sample, 1e-8, 1e-13)
    value, slope = _fraction(first, falling, terms, a < _HUGE, tolerance)
    score = log(x) - digamma(where(is_low, a + 1.0, a)) - slope
    result = where(
        a >= _HUGE, _in_the_limit(x / a) + 1 / 6 / a, where(is_low, -x / a, x) * score / value
    )
    return where(x.eq(0.0), 0.0, result).convert(sample.dtype)


def dirichlet_slope(sample: Value, own: Value, total: Value) -> Value:
    """Return the derivative of a beta sample with respect to its first parameter, over `1 - x`."""
    x, a, both = _widened(sample, own, total)
    b, zero, one = both - a, a.like(0.0), a.like(1.0)
    # Past the mean, the fraction of the other tail converges faster. It has the parameters swapped.
    is_low = x * (both + 2.0) < a + 1.0
    y, near, far = where(is_low, x, 1.0 - x), where(is_low, a, b), where(is_low, b, a)

    def terms(step: Value) -> list[Term]:
        even = step * 2.0
        p, q, r = (1.0 / (near + (even - back)) for back in (2.0, 1.0, 0.0))
        rising, last = near + (step - 1.0), both + (step - 1.0)
        down, up = -rising * last * y * p * q, step * (far - step) * y * q * r
        down_slope = down * (1.0 / last + where(is_low, (step - 1.0) * p / rising - q, 0.0))
        up_slope = where(is_low, -up * (q + r), step * y * q * r)
        return [(down, down_slope, one, zero), (up, up_slope, one, zero)]

    is_huge = minimum(a, b) >= _HUGE
    value, slope = _fraction(one, zero, terms, ~is_huge, by_type(sample, 1e-10, 1e-14))
    score = log(x) - digamma(where(is_low, a + 1.0, a)) + digamma(both) - slope
    result = where(is_low, -x, x) / near * score / value
    result = where(is_huge, _in_the_limit(x * both / a) / both, result)
    return where(x.eq(0.0) | (b <= 0.0), 0.0, result).convert(sample.dtype)

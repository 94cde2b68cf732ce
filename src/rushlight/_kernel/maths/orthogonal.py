"""The classical orthogonal polynomials, in float64. Each lane has its own degree.

A degree is truncated, and a negative one gives 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from ..._core.dtypes import float64, int64
from ..builder import Value, apply, fma, maximum, where
from .common import in_float64
from .representation import frexp_exponent

_HIGHEST_DEGREE = 2.0**24  # A recurrence takes a step for each, so higher ones give NaN.

# From x, n, and the polynomials of degrees n and n - 1, these give that of degree n + 1.
RECURRENCES: dict[str, Callable[[Value, Value, Value, Value], Value]] = {
    "hermite_h": lambda x, n, last, before: (x * last - n * before) * 2.0,
    "hermite_he": lambda x, n, last, before: x * last - n * before,
    "laguerre_l": lambda x, n, last, before: ((n + n + 1.0 - x) * last - n * before) / (n + 1.0),
    "legendre_p": lambda x, n, last, before: ((n + n + 1.0) * x * last - n * before) / (n + 1.0),
}
# Each kind of Chebyshev polynomial is T(n) plus U(n - 1) times this function of x.
_KINDS: dict[str, Callable[[Value], Value]] = {
    "u": lambda x: x,
    "v": lambda x: x - 1.0,
    "w": lambda x: x + 1.0,
}


def _most(counts: Value) -> Value:
    while counts.lanes > 1:
        half = counts.lanes // 2
        counts = maximum(counts.shuffle(range(half)), counts.shuffle(range(half, 2 * half)))
    return counts.convert(int64)


def _whole(degree: Value) -> tuple[Value, Value]:
    """Return the degree to compute, and whether it is one that has a polynomial."""
    is_valid = (degree > -1.0) & (degree < 2.0**63)
    return where(is_valid, apply("trunc", degree), 0.0), is_valid


def _recur(family: str, x: Value, degree: Value) -> Value:
    k, (degree, is_valid) = x.builder, _whole(degree)
    last, before = k.variable(x.like(1.0)), k.variable(x.like(0.0))
    is_too_high = degree > _HIGHEST_DEGREE
    with k.loop(0, _most(where(is_too_high, 0.0, degree))) as step:
        n, current = step.convert(float64), last.get()
        last.set(where(n < degree, RECURRENCES[family](x, n, current, before.get()), current))
        before.set(current)
    return where(is_valid, where(is_too_high, math.nan, last.get()), 0.0)


def _chebyshev(kind: str, is_shifted: bool, x: Value, degree: Value) -> Value:
    """Raise `x + r` to the degree by squaring, with `r * r = x * x - 1`. That is `T + U * r`."""
    k, (degree, is_valid) = x.builder, _whole(degree)
    x = fma(x, 2.0, -1.0) if is_shifted else x
    square = (x - 1.0) * (x + 1.0)
    variables = [k.variable(each) for each in (x.like(1.0), x.like(0.0), x, x.like(1.0), degree)]
    with k.loop(0, _most(frexp_exponent(degree))):
        t, u, base_t, base_u, left = (each.get() for each in variables)
        half = apply("trunc", left * 0.5)
        is_odd, is_first = (half + half).ne(left), t.eq(1.0) & u.eq(0.0)
        updates = (
            where(is_odd, where(is_first, base_t, fma(t, base_t, u * base_u * square)), t),
            where(is_odd, where(is_first, base_u, fma(t, base_u, u * base_t)), u),
            fma(base_t, base_t, base_u * base_u * square),
            base_t * base_u * 2.0,
            half,
        )
        for variable, update in zip(variables, updates, strict=True):
            variable.set(update)
    t, u = variables[0].get(), variables[1].get()
    result = t if kind == "t" else where(degree.eq(0.0), t, fma(_KINDS[kind](x), u, t))
    return where(is_valid, result, 0.0)


def orthogonal_polynomial(family: str, x: Value, degree: Value) -> Value:
    return in_float64(partial(_recur, family), x, degree)


def chebyshev(kind: str, is_shifted: bool, x: Value, degree: Value) -> Value:
    return in_float64(partial(_chebyshev, kind, is_shifted), x, degree)

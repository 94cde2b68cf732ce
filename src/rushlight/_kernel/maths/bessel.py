"""Bessel functions of orders 0 and 1, and the Airy function, which is one of order 1/3.

They work in float64. Near the zeros of those that oscillate, errors are small in absolute terms.
"""

from __future__ import annotations

import math
from functools import partial

from ..builder import Value, fma, where
from . import special_coefficients as tables
from .common import Table, in_float64, polynomial, rarely, sqrt
from .exponential import exp
from .higher_orders import bessel_i
from .logarithm import log
from .special import i0
from .trigonometric import cos, sin

_OSCILLATING = 6.0  # Hankel's form holds from here on.
_HANKEL = (tables.HANKEL_P_0, tables.HANKEL_Q_0), (tables.HANKEL_P_1, tables.HANKEL_Q_1)


def _wave(x: Value, amplitudes: tuple[Table, Table], quarters: int) -> Value:
    """Return `(P cos(t) - Q sin(t)) * sqrt(2 / pi)`, for `t = x - pi / 4 - quarters * pi / 2`."""
    inverse = 1.0 / x
    p, q = (polynomial(inverse * inverse, table) for table in amplitudes)
    cosine, sine = cos(x) + sin(x), sin(x) - cos(x)
    for _ in range(quarters):
        cosine, sine = sine, -cosine
    return (p * cosine - q * inverse * sine) * (1 / math.sqrt(math.pi))


def _near_j(order: int, x: Value) -> Value:
    series = polynomial(fma(x, x, -18.0), (tables.J0, tables.J1)[order])
    return x * series if order else fma(x * x, series, 1.0)


def _j(order: int, x: Value) -> Value:
    def far() -> Value:
        result = _wave(abs(x), _HANKEL[order], order) / sqrt(abs(x))
        return where(x < 0.0, -result, result) if order else result

    return rarely(abs(x) > _OSCILLATING, far, _near_j(order, x))


def _y(order: int, x: Value) -> Value:
    series = polynomial(fma(x, x, -18.0), (tables.Y0, tables.Y1)[order])
    singular = log(x) * _near_j(order, x) * (2 / math.pi)
    near = fma(x, series, singular) - (2 / math.pi) / x if order else series + singular
    near = where(x.eq(0.0), -math.inf, near)
    return rarely(x > _OSCILLATING, lambda: _wave(x, _HANKEL[order], order + 1) / sqrt(x), near)


def _decay(x: Value, table: Table) -> Value:
    """Return `K(x) * exp(x) * sqrt(x)`, from 1 on."""
    return polynomial(1.0 / (x + 2.0) - 0.15625, table)


def _k(order: int, is_scaled: bool, x: Value) -> Value:
    def near() -> Value:
        if order:
            result = fma(x, polynomial(x * x, tables.K1), log(x) * bessel_i(1, x)) + 1.0 / x
        else:
            result = polynomial(x * x, tables.K0) - log(x) * i0(x)
        return where(x.eq(0.0), math.inf, result * exp(x) if is_scaled else result)

    far = _decay(x, (tables.K_TAIL_0, tables.K_TAIL_1)[order]) / sqrt(x)
    return rarely(x < 1.0, near, far if is_scaled else far * exp(-x))


def _airy(x: Value) -> Value:
    root = sqrt(abs(x))
    phase, divisor = abs(x) * root / 1.5, sqrt(root)

    def falling() -> Value:
        scaled = _decay(phase, tables.K_TAIL_THIRD) / (divisor * (math.pi * math.sqrt(2)))
        return scaled * exp(-phase)

    def oscillating() -> Value:
        return _wave(phase, (tables.HANKEL_P_THIRD, tables.HANKEL_Q_THIRD), 0) / (
            divisor * math.sqrt(2)
        )

    near = where(x < -1.5, polynomial(x + 3.0, tables.AIRY_BELOW), polynomial(x, tables.AIRY))
    return rarely(x < -4.5, oscillating, rarely(x > 1.5, falling, near))


def bessel_j(order: int, x: Value) -> Value:
    return in_float64(partial(_j, order), x)


def bessel_y(order: int, x: Value) -> Value:
    return in_float64(partial(_y, order), x)


def bessel_k(order: int, x: Value, *, is_scaled: bool = False) -> Value:
    """Return the modified Bessel function of the second kind, times `exp(x)` if it is scaled."""
    return in_float64(partial(_k, order, is_scaled), x)


def airy_ai(x: Value) -> Value:
    return in_float64(_airy, x)


def spherical_bessel_j0(x: Value) -> Value:
    return where(x.eq(0.0), 1.0, where(abs(x).eq(math.inf), 0.0, sin(x) / x))

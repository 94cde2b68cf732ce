"""The circular functions and their inverses."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..._core.dtypes import float32, float64
from ..builder import Value, fma, maximum, minimum, where
from . import coefficients
from .common import (
    bits_of,
    by_type,
    clamp,
    copysign,
    has_sign,
    nearest_integer,
    odd_series,
    rounder,
    split,
    sqrt,
)

_DIGIT_BITS = 24  # A digit of 1 / pi times half a float64 is exact, with two bits to spare.


def _nearest_multiple(turns: Value, factor: float, phase: float) -> tuple[Value, Value]:
    """Round `turns * factor + phase` to `n`. Return `rounder + n`, and `n - phase`."""
    if not phase:
        shifted = fma(turns, factor, rounder(turns))
        return shifted, shifted - rounder(turns)
    shifted = fma(turns, factor, phase) + rounder(turns)
    return shifted, shifted - rounder(turns) - phase


def _parity(shifted: Value) -> Value:
    """Return the lowest bit of `rounder + n`, in the place of the sign."""
    return bits_of(shifted) << (shifted.dtype._bits - 1)


def _reduce(x: Value, period: float, phase: float = 0.0) -> tuple[Value, Value]:
    """Write `x` as `(n - phase) * period * pi + r`. Return the least `r`, and the parity of `n`."""
    k = x.builder
    shifted, multiple = _nearest_multiple(x, 1 / (period * math.pi), phase)
    pieces: Sequence[float]
    if k.target.has_fma:
        r, pieces, limit = x, coefficients.PI[x.dtype], by_type(x, 2.0**17, 2.0**40)
    else:
        r, multiple = x.convert(float64), multiple.convert(float64)
        pieces, limit = coefficients.PI_SHORT[float64], by_type(x, 2.0**16, 2.0**20)
        pieces = pieces[:3] if x.dtype is float32 else pieces
    for piece in pieces:
        r = fma(multiple, -piece * period, r)
    remainder, parity = k.variable(r.convert(x.dtype)), k.variable(_parity(shifted))
    is_huge = abs(x) > limit
    with k.when(is_huge.any()):
        huge_remainder, huge_shifted = _reduce_huge(x, period, phase)
        huge_parity = _parity(huge_shifted) >> (64 - x.dtype._bits)
        remainder.set(where(is_huge, huge_remainder.convert(x.dtype), remainder.get()))
        parity.set(where(is_huge, huge_parity.convert(parity.dtype), parity.get()))
    return remainder.get(), parity.get()


def _inverse_pi_digit(index: Value, digits: int) -> Value:
    word = index.like(0)
    for position, bits in enumerate(coefficients.INVERSE_PI[: digits // 2]):
        word = where((index >> 1).eq(position), bits, word)
    digit = (word >> ((~index & 1) * _DIGIT_BITS)) & ((1 << _DIGIT_BITS) - 1)
    return digit.convert(float64)


def _reduce_huge(x: Value, period: float, phase: float) -> tuple[Value, Value]:
    """Reduce a float of any size in float64, by long multiplication with the digits of 1 / pi.

    Every partial product is exact. Its multiples of 2 are dropped, and the rest is shared among
    sums of fixed precision, so nothing is lost however much they cancel.
    """
    k, is_single, x = x.builder, x.dtype is float32, x.convert(float64)
    digits, grids = (8, [2.0**-40]) if is_single else (48, [2.0**-40, 2.0**-80])
    sums = [k.variable(x.like(0.0)) for _ in range(len(grids) + 1)]
    scaled = k.variable(x * (2.0**-_DIGIT_BITS / period))

    def accumulate(product: Value) -> None:
        even = (product + 2 * rounder(x)) - 2 * rounder(x)
        rest = product - where(abs(product) < 2.0**52, even, product)
        for total, grid in zip(sums, grids, strict=False):
            share = (rest + grid * rounder(x)) - grid * rounder(x)
            total.set(total.get() + share)
            rest -= share
        sums[-1].set(sums[-1].get() + rest)

    with k.loop(0, digits) as index:
        digit, factor = _inverse_pi_digit(index, digits), scaled.get()
        for part in (factor,) if is_single else split(factor):
            accumulate(part * digit)
        scaled.set(factor * 2.0**-_DIGIT_BITS)
    shifted, multiple = _nearest_multiple(sums[0].get(), 1.0, phase)
    fraction = sums[0].get() - multiple
    for total in sums[1:]:
        fraction += total.get()
    return fraction * (period * math.pi), shifted


def _signed_sine(r: Value, parity: Value) -> Value:
    sine = odd_series((bits_of(r) ^ parity).bitcast(r.dtype), coefficients.SIN)
    # Rounding can carry a peak past 1. The tests try every float32 near one, and none does.
    return sine if r.dtype is float32 else clamp(sine, -1.0, 1.0)


def sin(x: Value) -> Value:
    return _signed_sine(*_reduce(x, 1.0))


def cos(x: Value) -> Value:
    return _signed_sine(*_reduce(abs(x), 1.0, phase=0.5))


def tan(x: Value) -> Value:
    r, parity = _reduce(x, 0.5)
    tangent = odd_series(r, coefficients.TAN)
    return where(parity.eq(0), tangent, -1.0 / tangent)


def sin_pi(size: Value) -> Value:
    """Return `sin(pi * size)` for a value that is not negative. It is zero at whole numbers."""
    n = nearest_integer(size)
    sine = odd_series((size - n) * math.pi, coefficients.SIN)
    return where(nearest_integer(n * 0.5).eq(n * 0.5), sine, 0.0 - sine)


def sinc(x: Value) -> Value:
    size = abs(x)
    return where(size < 2.0**-30, 1.0, sin_pi(size) / (size * math.pi))


def _from_pi(multiple: float, angle: Value) -> Value:
    """Return `multiple * pi - angle`."""
    rounding_error = by_type(angle, -8.742278e-08, 1.2246467991473532e-16)  # Of pi, in each type.
    return multiple * math.pi - (angle - multiple * rounding_error)


def _arcsine_parts(x: Value) -> tuple[Value, Value]:
    """Return whether `abs(x)` is over 1/2, and then `acos(abs(x))`, or else `asin(x)`."""
    is_steep = abs(x) > 0.5
    angle = odd_series(where(is_steep, sqrt(fma(abs(x), -0.5, 0.5)), x), coefficients.ASIN)
    return is_steep, where(is_steep, angle + angle, angle)


def asin(x: Value) -> Value:
    is_steep, angle = _arcsine_parts(x)
    return where(is_steep, copysign(_from_pi(0.5, angle), x), angle)


def acos(x: Value) -> Value:
    is_steep, angle = _arcsine_parts(x)
    return where(is_steep, where(x < 0.0, _from_pi(1.0, angle), angle), _from_pi(0.5, angle))


def atan(x: Value) -> Value:
    size = abs(x)
    angle = odd_series(minimum(1.0 / size, size), coefficients.ATAN)
    return copysign(where(size > 1.0, _from_pi(0.5, angle), angle), x)


def atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    # A NaN in either operand reaches the ratio. Two zeros count as level, two infinities as 1.
    ratio = minimum(run, rise) / maximum(rise, run)
    ratio = where(rise.eq(run), where(rise.eq(0.0), rise, 1.0), ratio)
    angle = odd_series(ratio, coefficients.ATAN)
    shallow = where(has_sign(x), _from_pi(1.0, angle), angle)
    return copysign(where(rise > run, _from_pi(0.5, copysign(angle, x)), shallow), y)

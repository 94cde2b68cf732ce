"""A Fourier transform along one dimension, for work that is shorter than calling a library.

It is Stockham's algorithm in float64, with a pass for each prime factor of the length, and takes
any sizes. A complex number is a vector of two lanes. An inverse is the conjugate of the transform
of the conjugate.
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from .._core import native
from .._core.dtypes import Array, DType, float64, int64
from .._core.spec import Spec
from .builder import Builder, Pointer, Value, apply, where
from .routine import Routine, Work

_INTEGERS, _TABLE = 2, 9  # Places among the arguments.


def prime_factors(number: int) -> list[int]:
    factors, prime = [], 2
    while prime * prime <= number:
        if number % prime:
            prime += 1
        else:
            factors.append(prime)
            number //= prime
    return factors + [number] * (number > 1)


def circle(length: int) -> tuple[Array, Array]:
    """Return the cosine and the sine of each of so many steps round the circle."""
    steps = np.arange(length)
    folded = np.minimum(steps, length - steps)  # So the symmetries and the zeros are exact.
    cosines = np.sin(np.pi / 2 * ((length - 4 * folded) / length))
    sines = np.sin(np.pi * (np.minimum(2 * folded, length - 2 * folded) / length))
    return cosines, sines * np.sign(length - 2 * steps)


@cache  # Kernels hold its address.
def _table(length: int) -> Array:
    """Return `(cos, cos, sin, -sin)` of each step round the circle, and then the factors."""
    cosines, sines = circle(length)
    return np.append(np.stack([cosines, cosines, sines, -sines], 1), prime_factors(length))


def plan_fourier(
    input: Spec, result: Spec, dim: int, length: int, is_inverse: bool, divisor_squared: int
) -> Routine:
    """Plan for contiguous tensors. If only the input is complex, it is half of a spectrum."""
    form = input.dtype, result.dtype
    sizes = math.prod(input.shape[:dim]), math.prod(input.shape[dim + 1 :])
    integers = *sizes, input.shape[dim], result.shape[dim], length, is_inverse, divisor_squared
    table = native.address_of(_table(length)), len(prime_factors(length))
    work = Work(1, 4 * length * float64.itemsize)
    return Routine(((_transform, form),), (work,), (*integers, *table))


def _pair(real: Value, imaginary: Value | float) -> Value:
    return real.splat(2).shuffle((0, 2), real.builder.value(imaginary, float64).splat(2))


def _transform(k: Builder, given: DType, made: DType) -> None:
    outer, inner, reads, writes, length, is_inverse, squared = (
        k.argument(_INTEGERS + n) for n in range(7)
    )
    one, scratch = k.const(1, float64), k.scratch(float64)
    signs, conjugating = _pair(one, where(is_inverse.ne(0), -one, one)), _pair(one, -1.0)
    divisor = apply("sqrt", squared.convert(float64))

    def element(word: int, dtype: DType, number: Value) -> Pointer:
        return k.pointer(word, dtype.to_real()) + number * (1 + dtype.is_complex)

    with k.tasks(), k.loop(0, outer) as before, k.loop(0, inner) as after:
        with k.loop(0, reads) as point:
            source = element(0, given, (before * reads + point) * inner + after)
            value = source.load(1 + given.is_complex).convert(float64)
            value = value * signs if given.is_complex else _pair(value, 0.0)
            if not made.is_complex:
                mirror = where(point.eq(0), point, length - point)
                value = where(mirror.eq(point), _pair(value.shuffle([0]), 0.0), value)
                (scratch + mirror * 2).store(value * conjugating)
            (scratch + point * 2).store(value)
        spectrum = scratch + _passes(k, scratch, length)
        with k.loop(0, writes) as point:
            # As in PyTorch, only the inverse of a real input has -0, which decides `angle`.
            value = (spectrum + point * 2).load(2) / divisor
            value = value * signs + 0.0 if given.is_complex else (value + 0.0) * signs
            value = value if made.is_complex else value.shuffle([0])
            target = element(1, made, (before * writes + point) * inner + after)
            target.store(value.convert(made.to_real()))


def _passes(k: Builder, scratch: Pointer, length: Value) -> Value:
    """Transform the first half of the scratch memory. Return where the result starts.

    After a pass, the half that it wrote has `known` frequencies of each of `apart` subsequences.
    """
    table, zero = k.pointer(_TABLE, float64), k.const(0)
    start, frequencies, subsequences = k.variable(zero), k.variable(zero + 1), k.variable(length)
    with k.loop(0, k.argument(_TABLE + 1)) as number:
        radix, known = (table + length * 4 + number).load().convert(int64), frequencies.get()
        apart, first = subsequences.get() // radix, start.get()
        source, target = scratch + first, scratch + (length * 2 - first)
        with k.loop(0, radix) as turn, k.loop(0, known) as frequency:
            step = (turn * known + frequency) * apart
            # These roots add up to zero, so differences will do, and a constant cancels exactly.
            cancels = frequency.eq(0) & (turn > 0) & (radix > 2)
            with k.loop(0, apart) as subsequence:
                terms = source + (frequency * radix * apart + subsequence) * 2
                leading = terms.load(2)
                total, angle = k.variable(where(cancels, 0.0, leading)), k.variable(step)
                base = where(cancels, leading, 0.0)
                with k.loop(1, radix) as term:
                    value = (terms + term * apart * 2).load(2) - base
                    total.set(total.get() + _turned(value, table + angle.get() * 4))
                    following = angle.get() + step
                    angle.set(where(following < length, following, following - length))
                (target + (step + subsequence) * 2).store(total.get())
        start.set(length * 2 - first)
        frequencies.set(known * radix)
        subsequences.set(apart)
    return start.get()


def _turned(value: Value, root: Pointer) -> Value:
    """Multiply by a root. A part of it that is zero makes no NaN of an infinity."""
    cosine, sine = root.load(2), (root + 2).load(2)
    crossed = where(sine.eq(0.0), 0.0, value.shuffle((1, 0)) * sine)
    return where(cosine.eq(0.0), 0.0, value * cosine) + crossed

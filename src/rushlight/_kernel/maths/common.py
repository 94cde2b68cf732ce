"""What the maths functions are made from: bit fields, rounding, polynomials, exact sums."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ..._core.dtypes import DType, float32, float64, uint32, uint64
from ..builder import Operand, Value, apply, fma, maximum, minimum, where

Table = Mapping[DType, Sequence[float]]


def by_type(x: Value, single: float, double: float) -> float:
    return single if x.dtype is float32 else double


def fraction_bits(x: Value) -> int:
    return 23 if x.dtype is float32 else 52


def exponent_bias(x: Value) -> int:
    return 127 if x.dtype is float32 else 1023


def smallest_normal(x: Value) -> float:
    return 2.0 ** (1 - exponent_bias(x))


def bits_of(x: Value) -> Value:
    return x.bitcast(uint32 if x.dtype is float32 else uint64)


def sign_bit(x: Value) -> int:
    return 1 << (x.dtype._bits - 1)


def has_sign(x: Value) -> Value:
    """Return whether the sign bit is set, as it is in -0.0."""
    return copysign(1.0, x) < 0.0


def copysign(size: Operand, sign: Value) -> Value:
    return apply("copysign", size, sign)


def sqrt(x: Value) -> Value:
    return apply("sqrt", x)


def clamp(x: Value, low: float, high: float) -> Value:
    """Limit a value to a range. NaN stays NaN."""
    return minimum(high, maximum(low, x))


def rounder(x: Value) -> float:
    """Return a number whose last place is 1, so that adding it to a small float rounds that.

    The sum's low bits then hold the integer. Unlike `rint` and a conversion, this is fast on every
    processor, and defined for every input.
    """
    return 1.5 * 2.0 ** fraction_bits(x)


def nearest_integer(size: Value) -> Value:
    """Round a value of any size that is not negative."""
    whole = 2.0 ** fraction_bits(size)
    return where(size < whole, (size + whole) - whole, size)


def power_of_two(shifted: Value) -> Value:
    """Return the float whose exponent field is the integer in `rounder + integer`."""
    return (bits_of(shifted) << fraction_bits(shifted)).bitcast(shifted.dtype)


def _horner(x: Value, terms: Sequence[Operand]) -> Value:
    result = x.builder.value(terms[-1], x.dtype)
    for term in reversed(terms[:-1]):
        result = fma(result, x, term)
    return result


def power_series(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluate a polynomial, given from the lowest power up.

    In a long one, each step would wait for the last, so the higher terms are taken in independent
    pairs. The lowest terms decide the rounding error, and keep Horner's order.
    """
    if len(coefficients) < 8:
        return _horner(x, coefficients)
    lowest = len(coefficients) // 8
    pairs = [_horner(x, coefficients[n : n + 2]) for n in range(lowest, len(coefficients), 2)]
    return _horner(x, [*coefficients[:lowest], _horner(x * x, pairs)])


def polynomial(x: Value, table: Table) -> Value:
    return power_series(x, table[x.dtype])


def odd_series(x: Value, table: Table) -> Value:
    """Return `x + x**3 * P(x**2)`."""
    square = x * x
    # Adding zero turns a product of -0.0 into 0.0, without which x = -0.0 would lose its sign.
    return fma(x, fma(square, polynomial(square, table), 0.0), x)


def exact_sum(larger: Value, smaller: Value) -> tuple[Value, Value]:
    """Return a rounded sum and its error. `larger` may also be zero."""
    total = larger + smaller
    return total, smaller - (total - larger)


def split(x: Value) -> tuple[Value, Value]:
    """Return the upper half of the significant bits, and the rest."""
    high = (bits_of(x) & (-1 << (fraction_bits(x) // 2 + 1))).bitcast(x.dtype)
    return high, x - high


def exact_product(a: Value, b: Value) -> tuple[Value, Value]:
    """Return a rounded product and its error, which together have about twice the precision."""
    product = a * b
    if a.builder.target.has_fma:
        return product, fma(a, b, -product)
    (a_high, a_low), (b_high, b_low) = split(a), split(b)
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def rarely(condition: Value, compute: Callable[[], Value], otherwise: Value) -> Value:
    """Return `where(condition, compute(), otherwise)`, but compute only if some lane needs it."""
    k = otherwise.builder
    result = k.variable(otherwise)
    with k.when(condition.any()):
        result.set(where(condition, compute(), otherwise))
    return result.get()


def in_float64(function: Callable[..., Value], *operands: Value) -> Value:
    """Apply a function to wider operands, all with the same lanes, and round its result once."""
    lanes = max([each.lanes for each in operands])
    result = function(*[each.convert(float64).splat(lanes) for each in operands])
    return result.convert(operands[0].dtype)

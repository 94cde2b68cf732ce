"""Quotients, remainders and common divisors."""

from __future__ import annotations

import operator
from typing import Any, Literal, NoReturn

import numpy as np

from ..._core import dtypes
from ..._core.dtypes import Array
from ..._core.promotion import Promotion
from ..._dispatch import op
from ..._kernel import builder, maths, reductions
from ..._kernel.arithmetic import truncated_quotient
from ..._kernel.builder import Value, where
from ..._kernel.primitives import INTEGERS, NUMBERS, Primitive, same
from ..._prims import (
    Operand,
    Tensor,
    apply,
    as_operand,
    cast,
    is_followed,
    reduce,
    result_type,
)
from ..._prims.derivatives import zero
from ..precision import rounded, widen
from ..._prims.host import guard
from .common import (
    check_either_is_tensor,
    dtype_of,
    from_formula,
    on_tensors,
    select,
    spread,
    with_arrays,
)

__all__ = [
    "div",
    "divide",
    "floor_divide",
    "fmod",
    "gcd",
    "lcm",
    "reciprocal",
    "remainder",
    "true_divide",
]


def _truncated_remainder(a: Value, b: Value) -> Value:
    return maths.fmod(a, b) if a.dtype.is_floating_point else a - truncated_quotient(a, b) * b


def _has_other_sign(rest: Any, divisor: Any) -> Any:
    return ((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0))


def _toward_divisor(rest: Any, divisor: Any) -> Any:
    return select(_has_other_sign(rest, divisor), rest + divisor, rest)


def _divide_toward_zero(a: Value, b: Value) -> Value:
    return builder.apply("trunc", a / b) if a.dtype.is_floating_point else truncated_quotient(a, b)


def _divide_arrays_toward_zero(a: Array, b: Array) -> Any:
    return np.trunc(a / b) if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _divide_down(a: Value, b: Value) -> Value:
    """Divide as Python's `//` does: by way of the exact remainder, so `1 // 0.1` is 9."""
    if not a.dtype.is_floating_point:
        quotient = truncated_quotient(a, b)
        return where(_has_other_sign(a - quotient * b, b), quotient - 1, quotient)
    rest = maths.fmod(a, b)
    quotient = (a - rest) / b
    quotient = where(_has_other_sign(rest, b), quotient - 1.0, quotient)
    whole = builder.apply("floor", quotient)
    whole = where(quotient - whole > 0.5, whole + 1.0, whole)
    whole = where(quotient.eq(0.0), builder.apply("copysign", 0.0, a / b), whole)
    return where(b.eq(0.0), a / b, whole)


def _magnitude(x: Value) -> Value:
    return abs(x).convert(dtypes.integer(x.dtype._bits, signed=False))


def _euclid(a: Value, b: Value) -> Value:
    """Return the greatest common divisor of unsigned integers."""
    k = a.builder
    kept, rest = map(k.variable, spread(a, b))
    # Consecutive Fibonacci numbers take the most steps: 1.44 for each bit.
    with k.loop(0, 3 * a.dtype._bits // 2 + 2), k.when(rest.get().ne(0).any()):
        dividend, divisor = kept.get(), rest.get()
        kept.set(where(divisor.eq(0), dividend, divisor))
        rest.set(where(divisor.eq(0), 0, _truncated_remainder(dividend, divisor)))
    return kept.get()


def _least_common_multiple(a: Value, b: Value) -> Value:
    x, y = _magnitude(a), _magnitude(b)
    multiple = (truncated_quotient(x, _euclid(x, y)) * y).convert(a.dtype)
    # PyTorch takes the absolute value in a C int, so only wider types have wrapped by then.
    return abs(multiple) if a.dtype.itemsize >= 4 else multiple


DIV = Primitive(
    "div",
    operator.truediv,
    np.true_divide,
    Promotion.INT_TO_FLOAT,
    cost=4,
    derivatives=(lambda grad, y: grad / y, lambda grad, x, y: -grad * (apply(DIV, x, y) / y)),
)
RECIPROCAL = Primitive(
    "reciprocal",
    lambda x: 1.0 / x,
    np.reciprocal,
    Promotion.INT_TO_FLOAT,
    cost=4,
    derivatives=(lambda grad, result: -grad * (result * result),),
)
SCALED_RECIPROCAL = from_formula(
    "scaled_reciprocal", lambda x, scale: 1.0 / x * scale, promotion=Promotion.INT_TO_FLOAT, cost=5
)
DIV_TRUNC = Primitive(
    "div_trunc",
    _divide_toward_zero,
    with_arrays(_divide_arrays_toward_zero),
    kinds=NUMBERS,
    cost=10,
    derivatives=(zero, zero),
)
DIV_FLOOR = Primitive(
    "div_floor", _divide_down, np.floor_divide, kinds=NUMBERS, cost=25, derivatives=(zero, zero)
)
FMOD = Primitive(
    "fmod",
    _truncated_remainder,
    np.fmod,
    kinds=NUMBERS,
    cost=15,
    derivatives=(same, lambda grad, x, y: -grad * apply(DIV_TRUNC, x, y)),
)
REMAINDER = Primitive(
    "remainder",
    lambda a, b: _toward_divisor(_truncated_remainder(a, b), b),
    with_arrays(lambda a, b: _toward_divisor(np.fmod(a, b), b)),
    kinds=NUMBERS,
    cost=20,
    derivatives=(same, lambda grad, x, y: -grad * apply(DIV_FLOOR, x, y)),
)
GCD = Primitive(
    "gcd",
    lambda a, b: _euclid(_magnitude(a), _magnitude(b)).convert(a.dtype),
    np.gcd,
    kinds=INTEGERS,
    cost=150,
)
LCM = Primitive(
    "lcm",
    _least_common_multiple,
    with_arrays(lambda a, b: abs(np.lcm(a, b)) if a.itemsize >= 4 else np.lcm(a, b)),
    kinds=INTEGERS,
    cost=160,
)
_ROUNDINGS = {"trunc": DIV_TRUNC, "floor": DIV_FLOOR}


def _in_half_type(operand: Operand, dtype: dtypes.DType) -> Operand:
    number: Any = as_operand(operand)
    return cast(number, dtype) if isinstance(number, Tensor) else rounded(number, dtype)


def _divide_checked(primitive: Primitive, input: Operand, other: Operand) -> Tensor:
    """Apply a primitive that jumps at whole quotients, and whose divisor may not be an integer 0.

    A number or a 0-d tensor is rounded to a half type first, or else a remainder might round up to
    its divisor. PyTorch spares only the divisor of a quotient.
    """
    dtype = result_type(input, other)
    if dtype._is_half:
        input = _in_half_type(input, dtype)
        other = _in_half_type(other, dtype) if primitive in (FMOD, REMAINDER) else other
    result = apply(primitive, input, other)
    if dtype._is_integer and result._spec.numel:
        divisor: Any = as_operand(other)
        if not isinstance(divisor, Tensor):
            if not dtypes.wrap(divisor, dtype):
                _refuse_zero(dtype)
        else:
            is_zero = cast(divisor, dtype) == 0
            has_zero = reduce(reductions.MAX, is_zero, tuple(range(divisor.ndim)), False)
            guard(has_zero, lambda _: _refuse_zero(dtype), has_zero)
    return result


def _refuse_zero(dtype: dtypes.DType) -> NoReturn:
    raise RuntimeError(f"ZeroDivisionError: a divisor of type {dtype} must not be zero")


@op
def div(
    input: Operand,
    other: Operand,
    *,
    rounding_mode: Literal["trunc", "floor"] | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return `input / other`: as a float, or rounded toward zero or down.

    >>> rushlight.tensor([7, -7]).div(2)
    tensor([ 3.5000, -3.5000])
    >>> rushlight.tensor([7, -7]).div(2, rounding_mode="trunc")
    tensor([ 3, -3])
    """
    if rounding_mode is None:
        return apply(DIV, input, other)
    if rounding_mode not in _ROUNDINGS:
        raise RuntimeError(f"rounding_mode must be None, 'trunc' or 'floor', not {rounding_mode!r}")
    return _divide_checked(_ROUNDINGS[rounding_mode], input, other)


@op
def rdiv(input: Tensor, other: Operand) -> Tensor:
    """Return `other / input` as PyTorch's operator does: the reciprocal, times `other`."""
    if result_type(input, other) is not dtype_of(input):
        return reciprocal(input) * other
    if is_followed(input, other):  # This saves neither the input nor the result.
        return cast(reciprocal(widen(input)) * other, input._spec.dtype)
    return apply(SCALED_RECIPROCAL, input, other)


@op
def true_divide(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `input / other`, as a float even for integers.

    >>> rushlight.tensor([1, 3]).true_divide(2)
    tensor([0.5000, 1.5000])
    """
    return apply(DIV, input, other)


@op
def floor_divide(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `input // other`, which rounds down.

    >>> rushlight.tensor([7, -7]).floor_divide(2)
    tensor([ 3, -4])
    """
    return _divide_checked(DIV_FLOOR, input, other)


@op
def remainder(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `input % other`, which has the sign of `other`.

    >>> rushlight.tensor([7, -7]).remainder(3)
    tensor([1, 2])
    """
    check_either_is_tensor(input, other)
    return _divide_checked(REMAINDER, input, other)


@op
def fmod(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return the remainder that has the sign of `input`.

    >>> rushlight.tensor([7, -7]).fmod(3)
    tensor([ 1, -1])
    """
    dtype_of(input)
    return _divide_checked(FMOD, input, other)


@op
def reciprocal(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `1 / input`.

    >>> rushlight.tensor([2.0, 4.0]).reciprocal()
    tensor([0.5000, 0.2500])
    """
    return on_tensors(RECIPROCAL, input)


@op
def gcd(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the greatest common divisors.

    >>> rushlight.tensor([12, -5]).gcd(rushlight.tensor([18, 0]))
    tensor([6, 5])
    """
    return on_tensors(GCD, input, other)


@op
def lcm(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the least common multiples.

    >>> rushlight.tensor([4, -5]).lcm(rushlight.tensor([6, 3]))
    tensor([12, 15])
    """
    return on_tensors(LCM, input, other)


divide = div

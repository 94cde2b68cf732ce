"""Powers and roots."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core import dtypes
from ..._core.dtypes import Array, Scalar
from ..._core.promotion import Promotion
from ..._dispatch import op
from ..._kernel import builder, maths
from ..._kernel.builder import Value, where
from ..._kernel.primitives import FLOATS, INTEGERS, NUMBERS, Primitive
from ..._prims import Operand, Tensor, apply, as_operand, cast, composite, contiguous, result_type
from ..._prims.derivatives import zero
from ..precision import widen
from .common import (
    check_operand_fits,
    constant_like,
    dtype_of,
    from_formula,
    on_tensors,
    spread,
    unchanged,
    with_arrays,
)
from .division import RECIPROCAL

__all__ = ["float_power", "pow", "rsqrt", "sqrt", "square"]


def _bit_length(x: Value) -> Value:
    """Return a scalar that is no less than the number of bits in any lane, none negative."""
    while x.lanes > 1:
        half = x.lanes // 2
        x = x.shuffle(range(half)) | x.shuffle(range(half, 2 * half))
    return maths.frexp_exponent(x.convert(dtypes.float32)).convert(dtypes.int64)


def _integer_power(base: Value, exponent: Value) -> Value:
    """Square and multiply. A negative power of anything but 1 and -1 truncates to zero."""
    k, is_negative = base.builder, exponent < 0
    exponent = where(is_negative, exponent & 1, exponent)
    base = spread(base, exponent)[0]
    result, power, bits = k.variable(base.like(1)), k.variable(base), k.variable(exponent)
    with k.loop(0, _bit_length(exponent)):
        so_far, factor, rest = result.get(), power.get(), bits.get()
        result.set(where((rest & 1).eq(1), so_far * factor, so_far))
        power.set(factor * factor)
        bits.set(rest >> 1)
    return where(is_negative & abs(base).ne(1), 0, result.get())


def _integer_power_of_arrays(base: Array, exponent: Array) -> Any:
    is_negative = exponent < 0
    result = np.power(base, np.where(is_negative, exponent & 1, exponent))
    return np.where(is_negative & (abs(base) != 1), 0, result)


def _of_base(grad: Tensor, x: Tensor, y: Any) -> Tensor:
    if not isinstance(y, Tensor):
        return grad * (x.pow(y - 1) * y) if y else zero(grad)
    is_constant = y == 0
    return (grad * (x.pow((y - 1).masked_fill(is_constant, 0)) * y)).masked_fill(is_constant, 0)


def _of_exponent(grad: Tensor, x: Any, y: Tensor, result: Tensor) -> Tensor:
    """The powers of zero do not change, unless they are infinite."""
    base = x if isinstance(x, Tensor) else grad.new_full((), x)
    is_natural = (y.imag == 0) & (y.real >= 0) if y.is_complex() else y >= 0
    return grad * (result * base.masked_fill((base == 0) & is_natural, 1).log())


POW = Primitive("pow", maths.pow, kinds=FLOATS, cost=70, derivatives=(_of_base, _of_exponent))
INTEGER_POW = Primitive(
    "integer_pow", _integer_power, with_arrays(_integer_power_of_arrays), kinds=INTEGERS, cost=30
)
SQUARE = Primitive(
    "square",
    lambda x: x * x,
    np.square,
    kinds=NUMBERS,
    derivatives=(lambda grad, x: grad * (x * 2),),
)
CUBE = from_formula("cube", lambda x: x * x * x, kinds=NUMBERS, cost=2)
INVERSE_SQUARE = from_formula("inverse_square", lambda x: 1.0 / (x * x), kinds=FLOATS, cost=5)
SQRT = Primitive(
    "sqrt",
    lambda x: builder.apply("sqrt", x),
    np.sqrt,
    Promotion.INT_TO_FLOAT,
    cost=4,
    derivatives=(lambda grad, result: grad / (result * 2),),
)
RSQRT = Primitive(
    "rsqrt",
    lambda x: 1.0 / builder.apply("sqrt", x),
    lambda x, out: np.reciprocal(np.sqrt(x, out), out),
    Promotion.INT_TO_FLOAT,
    cost=8,
    derivatives=(lambda grad, result: grad * -0.5 * result.pow(3),),
)
_SHORTCUTS: dict[Scalar, Primitive] = {
    2: SQUARE,
    3: CUBE,
    0.5: SQRT,
    -0.5: RSQRT,
    -1: RECIPROCAL,
    -2: INVERSE_SQUARE,
}


def _power(input: Operand, exponent: Operand) -> Tensor:
    base, exponent = as_operand(input), as_operand(exponent)
    if isinstance(exponent, Tensor):
        primitive = INTEGER_POW if result_type(base, exponent)._is_integer else POW
        powers = apply(primitive, base, exponent)
        return powers if isinstance(base, Tensor) else contiguous(powers)  # As in PyTorch.
    if not isinstance(base, Tensor):
        raise TypeError("the base or the exponent must be a tensor, but both are numbers")
    dtype = base._spec.dtype
    if not dtype.is_floating_point or isinstance(exponent, complex):
        dtype = result_type(base, exponent)
        if dtype._is_integer and exponent.real < 0:
            raise RuntimeError(f"integers have no negative integer powers, but got {exponent}")
        check_operand_fits("the exponent", exponent, dtype)
        base = cast(base, dtype)
    return _to_number(base, exponent)


@composite
def _to_number(base: Tensor, exponent: Scalar) -> Tensor:
    """Unlike the shortcuts' own rules, this one's leaves programs free to change the result."""
    dtype = base._spec.dtype
    if exponent in _SHORTCUTS:
        return apply(_SHORTCUTS[exponent], base)
    if exponent in (0, 1):
        return unchanged(base) if exponent else constant_like(base, 1, dtype)
    return apply(INTEGER_POW if dtype._is_integer else POW, base, exponent)


@_to_number.derivative("base")
def _of_number_power(grad: Tensor, base: Tensor, exponent: Scalar) -> Tensor:
    return _of_base(widen(grad), widen(base).conj_physical(), exponent.conjugate())


@op
def pow(input: Operand, exponent: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `input ** exponent`. Either may be a number.

    >>> rushlight.tensor([2.0, 3.0]).pow(2)
    tensor([4., 9.])
    >>> rushlight.pow(2, rushlight.tensor([3, 10]))
    tensor([   8, 1024])
    """
    return _power(input, exponent)


@op
def float_power(input: Operand, exponent: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `input ** exponent`, in double precision.

    >>> rushlight.tensor([2, 4]).float_power(-1)
    tensor([0.5000, 0.2500], dtype=torch.float64)
    """
    wide = dtypes.complex128 if result_type(input, exponent).is_complex else dtypes.float64
    base, power = (cast(x, wide) if isinstance(x, Tensor) else x for x in (input, exponent))
    return _power(base, power)


@op
def square(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return each element times itself.

    >>> rushlight.tensor([1.5, -2.0]).square()
    tensor([2.2500, 4.0000])
    """
    return apply(SQUARE, cast(input, dtypes.int64) if dtype_of(input) is dtypes.bool_ else input)


@op
def sqrt(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the square roots.

    >>> rushlight.tensor([4.0, 2.0]).sqrt()
    tensor([2.0000, 1.4142])
    """
    return on_tensors(SQRT, input)


@op
def rsqrt(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `1 / sqrt(input)`.

    >>> rushlight.tensor([4.0, 16.0]).rsqrt()
    tensor([0.5000, 0.2500])
    """
    return on_tensors(RSQRT, input)

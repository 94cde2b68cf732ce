"""Negation, absolute values and signs."""

from __future__ import annotations

import builtins
import math
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._core.promotion import Promotion
from ..._dispatch import op
from ..._kernel import builder
from ..._kernel.builder import Value, where
from ..._kernel.maths.common import has_sign
from ..._kernel.primitives import NEG, NUMBERS, Primitive
from ..._prims import Operand, Tensor, apply, contiguous
from ..._prims.derivatives import zero
from ..checks import check_same_dtype
from .common import dtype_of, is_nan, on_tensors, with_arrays

__all__ = [
    "abs",
    "absolute",
    "angle",
    "copysign",
    "heaviside",
    "neg",
    "negative",
    "positive",
    "sgn",
    "sign",
    "signbit",
]


def _sign(x: Value) -> Value:
    return x if x.dtype is dtypes.bool_ else where(x > 0, 1, where(x < 0, x.like(-1), 0))


def _sign_of_array(x: Any) -> Any:
    return (x > 0).astype(np.int8) - (x < 0)


def _over(grad: Tensor, divisor: Tensor) -> Tensor:
    """Divide, but give zero where the divisor is zero."""
    is_zero = divisor == 0
    return grad.masked_fill(is_zero, 0) / divisor.masked_fill(is_zero, 1)


def _of_sgn(grad: Tensor, x: Tensor) -> Tensor:
    """Only a step across a complex number's direction turns it."""
    if not x.is_complex():
        return zero(grad)
    direction = x.sgn()  # It is conjugated, as `x` is.
    return _over((grad * direction).imag, x.abs()) * (direction.conj() * 1j)


def _of_angle(grad: Tensor, x: Tensor) -> Tensor:
    return _over(grad * 1j, x.conj()) if x.is_complex() else zero(grad)


ABS = Primitive(
    "abs", builtins.abs, np.absolute, kinds=NUMBERS, derivatives=(lambda grad, x: grad * x.sgn(),)
)
SIGN = Primitive("sign", _sign, with_arrays(_sign_of_array), cost=3, derivatives=(zero,))
# The same on real numbers, but this one has a rule for complex ones.
SGN = Primitive("sgn", SIGN.emit, SIGN.numpy, cost=3, derivatives=(_of_sgn,))
SIGNBIT = Primitive(
    "signbit",
    lambda x: has_sign(x) if x.dtype.is_floating_point else x < 0,
    np.signbit,
    Promotion.TO_BOOL,
)
COPYSIGN = Primitive(
    "copysign",
    lambda a, b: builder.apply("copysign", a, b),
    np.copysign,
    Promotion.INT_TO_FLOAT,
    derivatives=(lambda grad, x, result: grad * (x.sign() * result.sign()), zero),
)
ANGLE = Primitive(
    "angle",
    lambda x: where(is_nan(x), x, where(x < 0, x.like(math.pi), 0.0)),
    with_arrays(lambda x: np.where(is_nan(x), x, (x < 0) * math.pi)),
    Promotion.INT_TO_FLOAT,
    cost=3,
    derivatives=(_of_angle,),
)
HEAVISIDE = Primitive(
    "heaviside",
    lambda x, at_zero: where(x.eq(0), at_zero, (x > 0).convert(x.dtype)),
    with_arrays(lambda x, at_zero: np.where(x == 0, at_zero, x > 0)),
    cost=3,
)


@op
def neg(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `-input`.

    >>> rushlight.tensor([1, -2]).neg()
    tensor([-1,  2])
    """
    if dtype_of(input) is dtypes.bool_:
        raise RuntimeError("a bool tensor cannot be negated; use `~` to invert a mask")
    return apply(NEG, input)


@op
def positive(input: Tensor) -> Tensor:
    """Return `+input`, which is the tensor itself.

    >>> rushlight.tensor([1, -2]).positive()
    tensor([ 1, -2])
    """
    if dtype_of(input) is dtypes.bool_:
        raise RuntimeError("a bool tensor has no sign; convert it to a number type first")
    return input


@op
def abs(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the absolute values, which are real for complex numbers.

    >>> rushlight.tensor([1, -2]).abs()
    tensor([1, 2])
    """
    return on_tensors(ABS, input)


@op
def sign(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return -1, 0 or 1 for each element. NaN gives 0.

    >>> rushlight.tensor([-3.0, 0.0, 2.0]).sign()
    tensor([-1.,  0.,  1.])
    """
    return on_tensors(SIGN, input)


@op
def sgn(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the signs, where a complex number's is its direction.

    >>> rushlight.tensor([3 + 4j, 0j]).sgn()
    tensor([0.6000+0.8000j, 0.0000+0.0000j])
    """
    return on_tensors(SGN, input)


@op
def signbit(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Say which elements have their sign bit set.

    >>> rushlight.tensor([-1.0, -0.0, 0.0]).signbit()
    tensor([ True,  True, False])
    """
    return on_tensors(SIGNBIT, input)


@op
def copysign(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return the sizes of `input` with the signs of `other`.

    >>> rushlight.tensor([1.0, -2.0]).copysign(-1)
    tensor([-1., -2.])
    """
    dtype_of(input)
    return apply(COPYSIGN, input, other)


@op
def angle(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the angles from the positive real axis, in radians.

    >>> rushlight.tensor([1j, -1]).angle()
    tensor([1.5708, 3.1416])
    """
    angles = on_tensors(ANGLE, input)
    return contiguous(angles) if dtype_of(input).is_complex else angles  # As in PyTorch.


@op
def heaviside(input: Tensor, values: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return 0 where `input` is negative, 1 where it is positive, and `values` where it is zero.

    >>> rushlight.tensor([-2.0, 0.0, 3.0]).heaviside(rushlight.tensor(0.5))
    tensor([0.0000, 0.5000, 1.0000])
    """
    check_same_dtype(dtype_of(input), dtype_of(values))
    return apply(HEAVISIDE, input, values)


negative = neg
absolute = abs

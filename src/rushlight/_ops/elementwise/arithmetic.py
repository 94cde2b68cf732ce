"""Sums, differences and products."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._core.dtypes import DType, Scalar
from ..._dispatch import op
from ..._kernel.primitives import ADD, FLOATS, MUL, NUMBERS, Primitive, same
from ..._prims import Operand, Tensor, apply, result_type
from ..checks import check_same_dtype
from ..scalars import as_number
from .common import check_operand_fits, dtype_of, from_formula, select

__all__ = ["add", "addcdiv", "addcmul", "lerp", "mul", "multiply", "rsub", "sub", "subtract"]


def _interpolate(start: Any, end: Any, weight: Any) -> Any:
    """Step from the nearer end, so that weights of 0 and 1 give the ends exactly."""
    is_near_start = abs(weight) < 0.5
    step = select(is_near_start, weight, weight - 1.0) * (end - start)
    return select(is_near_start, start, end) + step


SUB = Primitive(
    "sub", operator.sub, np.subtract, kinds=NUMBERS, derivatives=(same, lambda grad: -grad)
)
ADD_SCALED = from_formula(
    "add_scaled",
    lambda a, b, alpha: a + alpha * b,
    kinds=NUMBERS,
    cost=2,
    derivatives=(same, lambda grad, z: grad * z),
)
ADDCMUL = from_formula(
    "addcmul",
    lambda x, a, b, value: x + value * a * b,
    kinds=NUMBERS,
    cost=3,
    derivatives=(same, lambda grad, z, w: grad * (z * w), lambda grad, y, w: grad * (y * w)),
)
ADDCDIV = from_formula(
    "addcdiv",
    lambda x, a, b, value: x + value * a / b,
    kinds=FLOATS,
    cost=6,
    derivatives=(
        same,
        lambda grad, z, w: grad * w / z,
        lambda grad, y, z, w: grad * -w * (y / z / z),
    ),
)
LERP = from_formula(
    "lerp",
    _interpolate,
    kinds=FLOATS,
    cost=6,
    derivatives=(
        lambda grad, z: grad * (1 - z),
        lambda grad, z: grad * z,
        lambda grad, x, y: grad * (y - x),
    ),
)

_ONE = 1  # The default `alpha`, which the commonest calls recognise by identity.
_BOOLS = (dtypes.bool_, bool, np.bool_)


def _factor(name: str, argument: Any, dtype: DType) -> Scalar:
    """Return a number that scales a result of this type and leaves its promotion alone."""
    number = as_number(argument, name)
    if isinstance(number, complex) and not dtype.is_complex:
        raise RuntimeError(f"{name} must not be complex for {dtype} operands, but got {number}")
    check_operand_fits(name, number, dtypes.widened(dtype))
    return int(number.real) if dtype._is_integer else number


def _add_scaled(
    input: Operand, other: Any, scaled: Operand | None, alpha: Any, sign: int
) -> Tensor:
    if scaled is not None:
        if alpha is not _ONE:
            raise TypeError("got `alpha` both by position and by keyword")
        alpha, other = other, scaled
    dtype, alpha = result_type(input, other), as_number(alpha, "alpha")
    if isinstance(alpha, bool) and dtype is not dtypes.bool_:
        raise RuntimeError(f"alpha may be {alpha} only for bool operands, but these are {dtype}")
    if isinstance(alpha, float) and not (dtype.is_floating_point or dtype.is_complex):
        raise RuntimeError(f"alpha must be an integer for {dtype} operands, but got {alpha}")
    alpha = _factor("alpha", alpha * sign, dtype)
    if dtype is dtypes.bool_:
        return apply(ADD, input, apply(MUL, other, bool(alpha)))
    return apply(ADD_SCALED, input, other, alpha)


@op
def add(
    input: Operand,
    other: Operand,
    scaled: Operand | None = None,
    *,
    alpha: Operand = _ONE,
    out: Tensor | None = None,
) -> Tensor:
    """Return `input + alpha * other`. The classic `add(input, alpha, scaled)` means the same.

    >>> rushlight.tensor([1, 2]).add(rushlight.tensor([3, 4]), alpha=10)
    tensor([31, 42])
    """
    if scaled is None and alpha is _ONE:
        return apply(ADD, input, other)
    return _add_scaled(input, other, scaled, alpha, 1)


@op
def sub(
    input: Operand,
    other: Operand,
    scaled: Operand | None = None,
    *,
    alpha: Operand = _ONE,
    out: Tensor | None = None,
) -> Tensor:
    """Return `input - alpha * other`. The classic `sub(input, alpha, scaled)` means the same.

    >>> rushlight.tensor([5, 7]).sub(2)
    tensor([3, 5])
    """
    for operand in (input, other if scaled is None else scaled):
        if (operand._spec.dtype if isinstance(operand, Tensor) else type(operand)) in _BOOLS:
            raise RuntimeError("a bool cannot be subtracted; use `^` to compare or `~` to invert")
    if scaled is None and alpha is _ONE:
        return apply(SUB, input, other)
    return _add_scaled(input, other, scaled, alpha, -1)


@op
def rsub(input: Tensor, other: Operand, alpha: Operand = _ONE) -> Tensor:
    """Return `other - alpha * input`.

    >>> rushlight.rsub(rushlight.tensor([1, 2]), 10)
    tensor([9, 8])
    """
    dtype_of(input)
    return sub(other, input, alpha=alpha)


@op(has_second_pass=False)
def mul(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `input * other`.

    >>> rushlight.tensor([1.0, 2.0]).mul(3)
    tensor([3., 6.])
    """
    return apply(MUL, input, other)


def _add_combination(
    primitive: Primitive, input: Tensor, first: Any, second: Any, third: Any, value: Operand
) -> Tensor:
    if third is not None:
        if value is not _ONE:
            raise TypeError("got `value` both by position and by keyword")
        value, first, second = first, second, third
    dtype = result_type(input, first, second)
    kinds = [dtype_of(each)._kind for each in (input, first, second)]
    if primitive is ADDCDIV and not {"float", "complex"} & set(kinds[1:]):
        raise RuntimeError(
            f"dividing {dtype_of(first)} by {dtype_of(second)} is ambiguous; make one a float"
        )
    factor = bool(value) if dtype is dtypes.bool_ else _factor("value", value, dtype)
    return apply(primitive, input, first, second, factor)


@op
def addcmul(
    input: Tensor,
    tensor1: Operand,
    tensor2: Tensor,
    tensor3: Tensor | None = None,
    *,
    value: Operand = _ONE,
    out: Tensor | None = None,
) -> Tensor:
    """Return `input + value * tensor1 * tensor2`. The classic form has `value` second.

    >>> x = rushlight.tensor([1.0, 2.0])
    >>> x.addcmul(x, x, value=10)
    tensor([11., 42.])
    """
    return _add_combination(ADDCMUL, input, tensor1, tensor2, tensor3, value)


@op
def addcdiv(
    input: Tensor,
    tensor1: Operand,
    tensor2: Tensor,
    tensor3: Tensor | None = None,
    *,
    value: Operand = _ONE,
    out: Tensor | None = None,
) -> Tensor:
    """Return `input + value * tensor1 / tensor2`. The classic form has `value` second.

    >>> x = rushlight.tensor([1.0, 2.0])
    >>> x.addcdiv(x, x * 4, value=2)
    tensor([1.5000, 2.5000])
    """
    return _add_combination(ADDCDIV, input, tensor1, tensor2, tensor3, value)


@op
def lerp(input: Tensor, end: Tensor, weight: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return the point that is `weight` of the way from `input` to `end`.

    >>> rushlight.tensor([0.0, 10.0]).lerp(rushlight.tensor([4.0, 20.0]), 0.25)
    tensor([ 1.0000, 12.5000])
    """
    check_same_dtype(dtype_of(input), dtype_of(end))
    dtype = input._spec.dtype
    if isinstance(weight, Tensor) and weight._spec.shape:
        check_same_dtype(dtype_of(input), dtype_of(weight))
    elif not (dtype.is_floating_point or dtype.is_complex):
        raise NotImplementedError(f"{dtype} is not supported; convert to a float type first")
    return apply(LERP, input, end, weight)


subtract = sub
multiply = mul

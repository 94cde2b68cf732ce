"""Ops that choose between their operands."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any, overload

import numpy as np

from ..._core import dtypes
from ..._core.dtypes import Array
from ..._dispatch import op
from ..._kernel import arithmetic, builder
from ..._kernel.builder import Value
from ..._kernel.primitives import FLOATS, MAXIMUM, MINIMUM, NUMBERS, WHERE, Primitive
from ..._prims import Operand, Tensor, apply, as_operand
from ..._prims.derivatives import zero
from ..naming import method_named
from ..precision import LARGEST
from .common import (
    check_operand_fits,
    dtype_of,
    from_formula,
    is_nan,
    on_tensors,
    select,
    unchanged,
)

__all__ = [
    "clamp",
    "clamp_max",
    "clamp_min",
    "clip",
    "fmax",
    "fmin",
    "maximum",
    "minimum",
    "nan_to_num",
    "relu",
    "where",
]

_REAL_NUMBERS = (int, float, np.integer, np.floating)
_larger: Any = MAXIMUM.numpy
_smaller: Any = MINIMUM.numpy


def _clamp(x: Value, low: Value, high: Value) -> Value:
    """A zero that equals a bound keeps its sign, as the second operand does."""
    return arithmetic.minimum(high, arithmetic.maximum(low, x))


def _clamp_array(x: Array, low: Any, high: Any, out: Array) -> None:
    raised = np.empty_like(out)
    _larger(low, x, raised)
    _smaller(high, raised, out)


def _replace_non_finite(x: Any, nan: Any, above: Any, below: Any) -> Any:
    return select(is_nan(x), nan, select(abs(x) < np.inf, x, select(x > 0, above, below)))


def _of_first_if_chosen(beats: Callable[[Any, Any], Any]) -> tuple[Callable[..., Tensor], ...]:
    """Return the rules of a choice that ignores NaN, in which the first operand wins a tie."""
    return (
        lambda grad, x, y: grad.where(beats(x, y) | y.isnan(), 0),
        lambda grad, x, y: grad.masked_fill(beats(x, y) | y.isnan(), 0),
    )


def _bounding(extreme: Primitive, passes: Callable[[Any, Any], Any]) -> tuple[Primitive, Primitive]:
    """Return an extreme for (input, bound) and for (bound, input). The input wins a tie."""
    input_first = (
        lambda grad, x, y: grad.where(passes(x, y), 0),
        lambda grad, x, y: grad.where(passes(y, x) & (x != y), 0),
    )
    bound_first = None, lambda grad, x, y: grad.where(passes(y, x), 0)
    return replace(extreme, derivatives=input_first), replace(extreme, derivatives=bound_first)


CLAMP = Primitive(
    "clamp",
    _clamp,
    _clamp_array,
    kinds=NUMBERS,
    cost=4,
    derivatives=(
        lambda grad, x, y, z: grad.where((x >= y) & (x <= z), 0),
        lambda grad, x, y, z: grad.where((x < y) & (y < z), 0),
        lambda grad, x, y, z: grad.where((x > z) | (z < y), 0),
    ),
)
_AT_LEAST, _AT_MOST = _bounding(MAXIMUM, operator.ge), _bounding(MINIMUM, operator.le)
# Unlike `where`, it gives its test a gradient, so a second derivative is zero rather than missing.
ZERO_UP_TO: Primitive = from_formula(
    "zero_up_to",
    lambda value, x, limit: select(x <= limit, 0.0, value),
    kinds=FLOATS,
    cost=2,
    derivatives=(lambda grad, y, z: apply(ZERO_UP_TO, grad, y, z), zero),
)
RELU = Primitive(
    "relu",
    lambda x: builder.maximum(0, x),
    lambda x, out: _larger(0, x, out),
    kinds=NUMBERS,
    derivatives=(lambda grad, result: apply(ZERO_UP_TO, grad, result, 0),),
)
FMAX = from_formula(
    "fmax",
    lambda a, b: select((b > a) | is_nan(a), b, a),
    cost=3,
    derivatives=_of_first_if_chosen(operator.ge),
)
FMIN = from_formula(
    "fmin",
    lambda a, b: select((b < a) | is_nan(a), b, a),
    cost=3,
    derivatives=_of_first_if_chosen(operator.le),
)
NAN_TO_NUM = from_formula(
    "nan_to_num",
    _replace_non_finite,
    kinds=FLOATS,
    cost=6,
    derivatives=(lambda grad, x: grad * x.isfinite(),),
)


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(
    condition: Tensor, input: Operand, other: Operand, *, out: Tensor | None = None
) -> Tensor: ...
@op
def where(
    condition: Tensor,
    input: Operand | None = None,
    other: Operand | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """Return `input` where the condition holds and `other` elsewhere.

    Given only a condition, return the indices at which it holds, one tensor per dimension.

    >>> x = rushlight.tensor([-1.0, 2.0])
    >>> rushlight.where(x > 0, x, 0)
    tensor([0., 2.])
    """
    dtype = dtype_of(condition)
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    if dtype is not dtypes.bool_ and dtype is not dtypes.uint8:
        raise RuntimeError(f"the condition must be a bool tensor, but it is {dtype}")
    result = apply(WHERE, condition, input, other)
    for choice in (input, other):
        if isinstance(choice, _REAL_NUMBERS):
            check_operand_fits("the number", as_operand(choice), dtypes.widened(result._spec.dtype))
    return result


@method_named("where")
def where_method(input: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """Return this tensor where the condition holds and `other` elsewhere.

    >>> x = rushlight.tensor([-1.0, 2.0])
    >>> x.where(x > 0, 0)
    tensor([0., 2.])
    """
    return where(condition, input, other)


@op
def maximum(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the greater of each pair, or NaN if either is.

    >>> rushlight.tensor([1, 5]).maximum(rushlight.tensor([3, 2]))
    tensor([3, 5])
    """
    return on_tensors(MAXIMUM, input, other)


@op
def minimum(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the lesser of each pair, or NaN if either is.

    >>> rushlight.tensor([1, 5]).minimum(rushlight.tensor([3, 2]))
    tensor([1, 2])
    """
    return on_tensors(MINIMUM, input, other)


@op
def fmax(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the greater of each pair, ignoring NaN.

    >>> rushlight.tensor([1.0, rushlight.nan]).fmax(rushlight.tensor([3.0, 2.0]))
    tensor([3., 2.])
    """
    return on_tensors(FMAX, input, other)


@op
def fmin(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the lesser of each pair, ignoring NaN.

    >>> rushlight.tensor([1.0, rushlight.nan]).fmin(rushlight.tensor([3.0, 2.0]))
    tensor([1., 2.])
    """
    return on_tensors(FMIN, input, other)


def _limit(input: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    dtype_of(input)
    if low is not None and high is not None:
        result = apply(CLAMP, input, low, high)
    elif low is not None or high is not None:
        (by_tensor, by_number), bound = (_AT_MOST, high) if low is None else (_AT_LEAST, low)
        is_tensor = isinstance(bound, Tensor)
        result = apply(by_tensor, input, bound) if is_tensor else apply(by_number, bound, input)
    else:
        raise RuntimeError("at least one of `min` and `max` must not be None")
    for bound in (low, high):
        if isinstance(bound, _REAL_NUMBERS):
            check_operand_fits("the bound", as_operand(bound), result._spec.dtype)
    return result


@op
def clamp(
    input: Tensor,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Limit each element to a range. Where `min` is above `max`, the result is `max`.

    >>> rushlight.tensor([-5, 1, 9]).clamp(0, 4)
    tensor([0, 1, 4])
    """
    return _limit(input, min, max)


@op
def clamp_min(input: Tensor, min: Operand, *, out: Tensor | None = None) -> Tensor:
    """Raise the elements that are below `min` to it.

    >>> rushlight.tensor([-5, 1, 9]).clamp_min(0)
    tensor([0, 1, 9])
    """
    return _limit(input, min, None)


@op
def clamp_max(input: Tensor, max: Operand, *, out: Tensor | None = None) -> Tensor:
    """Lower the elements that are above `max` to it.

    >>> rushlight.tensor([-5, 1, 9]).clamp_max(4)
    tensor([-5,  1,  4])
    """
    return _limit(input, None, max)


@op
def relu(input: Tensor) -> Tensor:
    """Replace the negative elements with zero.

    >>> rushlight.tensor([-1.0, 2.0]).relu()
    tensor([0., 2.])
    """
    return on_tensors(RELU, input)


def _or_else(name: str, number: float | None, default: float) -> float:
    if isinstance(number, complex):
        raise TypeError(f"{name} must be a real number, not {number}")
    return default if number is None else float(number)


@op
def nan_to_num(
    input: Tensor,
    nan: float | None = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Replace NaN and the infinities, by default with 0 and the type's finite extremes.

    >>> rushlight.tensor([rushlight.nan, rushlight.inf, 3.0]).nan_to_num(posinf=9)
    tensor([0., 9., 3.])
    """
    largest = LARGEST.get(dtype_of(input).to_real())
    if largest is None:
        return unchanged(input)
    above, below = _or_else("posinf", posinf, largest), _or_else("neginf", neginf, -largest)
    return apply(NAN_TO_NUM, input, _or_else("nan", nan, 0.0), above, below)


clip = clamp

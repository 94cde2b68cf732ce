"""Comparisons, and tests of what kind of number an element is."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from ..._core import dtypes, promotion
from ..._core.dtypes import DType, bool_
from ..._core.promotion import Promotion
from ..._dispatch import op
from ..._kernel.builder import Value
from ..._kernel.primitives import Primitive
from ..._prims import Operand, Tensor, apply, as_operand, cast, parts
from ..checks import check_same_dtype
from ..precision import LARGEST, rounded
from .common import OVERFLOWING, all_true, constant_like, dtype_of, on_tensors

__all__ = [
    "allclose",
    "eq",
    "equal",
    "ge",
    "greater",
    "greater_equal",
    "gt",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "isreal",
    "le",
    "less",
    "less_equal",
    "lt",
    "ne",
    "not_equal",
]


def _test(name: str, emit: Callable[..., Value], numpy: Callable[..., Any]) -> Primitive:
    return Primitive(name, emit, numpy, Promotion.TO_BOOL)


def _float_test(name: str, emit: Callable[[Value], Value], numpy: Callable[..., Any]) -> Primitive:
    """Define a test that no integer passes."""
    return _test(name, lambda x: emit(x) if x.dtype.is_floating_point else x.ne(x), numpy)


EQ = _test("eq", Value.eq, np.equal)
NE = _test("ne", Value.ne, np.not_equal)
LT = _test("lt", operator.lt, np.less)
LE = _test("le", operator.le, np.less_equal)
GT = _test("gt", operator.gt, np.greater)
GE = _test("ge", operator.ge, np.greater_equal)
ISNAN = _test("isnan", lambda x: x.ne(x), np.isnan)
ISINF = _float_test("isinf", lambda x: abs(x).eq(math.inf), np.isinf)
ISPOSINF = _float_test("isposinf", lambda x: x.eq(math.inf), np.isposinf)
ISNEGINF = _float_test("isneginf", lambda x: x.eq(-math.inf), np.isneginf)
ISFINITE = _test(
    "isfinite", lambda x: abs(x) < math.inf if x.dtype.is_floating_point else x.eq(x), np.isfinite
)


def _open_range(dtype: DType) -> tuple[float, float]:
    limit = OVERFLOWING.get(dtype.to_real())
    return (-limit, limit) if limit else (dtype._lowest - 1, dtype._highest + 1)


_RANGES = {dtype: _open_range(dtype) for dtype in dtypes.BY_NAME.values()}
_rounded = lru_cache(maxsize=256)(rounded)


def _compare(primitive: Primitive, input: Tensor, other: Any) -> Tensor:
    dtype = input._spec.dtype
    if type(other) is not float and type(other) is not int:
        other = other if isinstance(other, Tensor) else as_operand(other)
        if type(other) is not float and type(other) is not int:
            return apply(primitive, input, other)
    low, high = _RANGES[dtype]
    if low < other < high:
        is_rounded = dtype._is_half and (dtype.is_signed or other > 0)
        return apply(primitive, input, _rounded(other, dtype) if is_rounded else other)
    if type(other) is float and not math.isfinite(other):
        return apply(primitive, input, other)
    # The number lies between the type's last finite value and its infinity, if it has one.
    if primitive is EQ or primitive is NE:
        return constant_like(input, primitive is NE, bool_)
    wants_less, largest = primitive in (LT, LE), LARGEST.get(dtype.to_real())
    if other > 0:
        return apply(LE if wants_less else GT, input, largest or dtype._highest)
    return apply(LT if wants_less else GE, input, -largest if largest else dtype._lowest)


@op
def eq(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Say where `input == other`.

    >>> rushlight.tensor([1, 2, 3]).eq(2)
    tensor([False,  True, False])
    """
    return _compare(EQ, input, other)


@op
def ne(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Say where `input != other`.

    >>> rushlight.tensor([1, 2, 3]).ne(2)
    tensor([ True, False,  True])
    """
    return _compare(NE, input, other)


@op
def lt(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Say where `input < other`. A number outside the type's range does not wrap.

    >>> rushlight.tensor([1, 200], dtype=rushlight.uint8).lt(300)
    tensor([True, True])
    """
    return _compare(LT, input, other)


@op
def le(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Say where `input <= other`.

    >>> rushlight.tensor([1, 2, 3]).le(2)
    tensor([ True,  True, False])
    """
    return _compare(LE, input, other)


@op
def gt(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Say where `input > other`.

    >>> rushlight.tensor([1, 2, 3]).gt(2)
    tensor([False, False,  True])
    """
    return _compare(GT, input, other)


@op
def ge(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Say where `input >= other`.

    >>> rushlight.tensor([1, 2, 3]).ge(2)
    tensor([False,  True,  True])
    """
    return _compare(GE, input, other)


@op
def isnan(input: Tensor) -> Tensor:
    """Say which elements are NaN.

    >>> rushlight.tensor([1.0, rushlight.nan]).isnan()
    tensor([False,  True])
    """
    return on_tensors(ISNAN, input)


@op
def isinf(input: Tensor) -> Tensor:
    """Say which elements are infinite.

    >>> rushlight.tensor([1.0, -rushlight.inf]).isinf()
    tensor([False,  True])
    """
    return on_tensors(ISINF, input)


@op
def isfinite(input: Tensor) -> Tensor:
    """Say which elements are neither infinite nor NaN.

    >>> rushlight.tensor([1.0, rushlight.inf, rushlight.nan]).isfinite()
    tensor([ True, False, False])
    """
    return on_tensors(ISFINITE, input)


@op
def isposinf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Say which elements are positive infinity.

    >>> rushlight.tensor([rushlight.inf, -rushlight.inf]).isposinf()
    tensor([ True, False])
    """
    return on_tensors(ISPOSINF, input)


@op
def isneginf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Say which elements are negative infinity.

    >>> rushlight.tensor([rushlight.inf, -rushlight.inf]).isneginf()
    tensor([False,  True])
    """
    return on_tensors(ISNEGINF, input)


@op
def isreal(input: Tensor) -> Tensor:
    """Say which elements have no imaginary part.

    >>> rushlight.tensor([1 + 0j, 1 + 1j]).isreal()
    tensor([ True, False])
    """
    if dtype_of(input).is_complex:
        return apply(EQ, parts(input)[1], 0)
    return constant_like(input, 1, bool_)


@op
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Say where `abs(input - other) <= atol + rtol * abs(other)`, or the two are equal.

    >>> rushlight.tensor([1.0, 2.0]).isclose(rushlight.tensor([1.000001, 2.1]))
    tensor([ True, False])
    """
    check_same_dtype(dtype_of(input), dtype_of(other))
    if not (rtol >= 0 and atol >= 0):
        raise RuntimeError(f"rtol and atol must not be negative, but got {rtol} and {atol}")
    is_same = apply(EQ, input, other)
    if equal_nan:
        is_same = is_same | (isnan(input) & isnan(other))
    if not (rtol or atol):
        return is_same
    dtype = promotion.floating(input._spec.dtype)
    input, other = cast(input, dtype), cast(other, dtype)
    error = abs(input - other)
    return is_same | (isfinite(error) & (error <= abs(other * rtol) + atol))


# These are ops of their own, since one that reads its result cannot be traced.
@op
def _all_close(input: Tensor, other: Tensor, *closeness: Any) -> Tensor:
    return all_true(isclose(input, other, *closeness))


@op
def _all_equal(input: Tensor, other: Tensor) -> Tensor:
    return all_true(apply(EQ, input, other))


@op
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Say whether `isclose` holds everywhere.

    >>> rushlight.tensor([1.0, 2.0]).allclose(rushlight.tensor([1.000001, 2.0]))
    True
    """
    return bool(_all_close(input, other, rtol, atol, equal_nan))


@op
def equal(input: Tensor, other: Tensor) -> bool:
    """Say whether two tensors have the same shape and the same values.

    >>> rushlight.tensor([1, 2]).equal(rushlight.tensor([1, 2]))
    True
    """
    return input._spec.shape == other._spec.shape and bool(_all_equal(input, other))


not_equal = ne
less = lt
less_equal = le
greater = gt
greater_equal = ge

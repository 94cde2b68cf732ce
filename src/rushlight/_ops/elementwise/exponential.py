"""Exponentials and logarithms."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ..._dispatch import op
from ..._kernel import arithmetic, maths
from ..._kernel.builder import Value, where
from ..._kernel.primitives import FLOATS, WHERE, Primitive
from ..._prims import Operand, Tensor, apply
from .common import dtype_of, float_function, on_pair, on_tensors

__all__ = [
    "exp",
    "exp2",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "logit",
    "sigmoid",
    "xlogy",
]


def _logit(x: Value) -> Value:
    return maths.log(x / (1.0 - x))


def _clamped_logit(x: Value, margin: Value) -> Value:
    return _logit(where(x < margin, margin, where(x > 1.0 - margin, 1.0 - margin, x)))


def _xlogy(x: Value, y: Value) -> Value:
    return where(x.eq(0.0) & y.eq(y), 0.0, x * maths.log(y))


def _log_of_sum(power: Callable[[Value], Value], scale: float, a: Value, b: Value) -> Value:
    # Equal infinities have no gap, though their difference is NaN.
    gap = where(a.eq(b), 0.0, -abs(a - b))
    return arithmetic.maximum(a, b) + maths.log1p(power(gap)) * scale


def _of_logit(grad: Tensor, x: Tensor) -> Tensor:
    spread = x * (1 - x) + 0.0  # Adding zero makes a negative zero positive.
    return grad / spread.masked_fill((x < 0) | (x > 1), math.nan)


def _of_clamped_logit(grad: Tensor, x: Tensor, y: float) -> Tensor:
    is_clamped = (x < y) | (x > 1 - y)
    return grad.masked_fill(is_clamped, 0) / (x * (1 - x)).masked_fill(is_clamped, 1)


def _of_xlogy_factor(grad: Tensor, x: Tensor, y: Any) -> Tensor:
    return apply(XLOGY, grad, apply(WHERE, (x == 0) & (y <= 0), 1, y))


_LOG_2, _LOG_10 = math.log(2), math.log(10)

EXP = float_function("exp", maths.exp, 14, lambda grad, result: grad * result)
EXP2 = float_function("exp2", maths.exp2, 12, lambda grad, result: grad * result * _LOG_2)
EXPM1 = float_function("expm1", maths.expm1, 18, lambda grad, result: grad * (result + 1))
SIGMOID = float_function(
    "sigmoid", maths.sigmoid, 20, lambda grad, result: grad * (1 - result) * result
)
LOG = float_function("log", maths.log, 20, lambda grad, x: grad / x)
LOG2 = float_function("log2", maths.log2, 20, lambda grad, x: grad / (x * _LOG_2))
LOG10 = float_function("log10", maths.log10, 20, lambda grad, x: grad / (x * _LOG_10))
LOG1P = float_function("log1p", maths.log1p, 28, lambda grad, x: grad / (x + 1))
LOGIT = float_function("logit", _logit, 25, _of_logit)
CLAMPED_LOGIT = float_function("clamped_logit", _clamped_logit, 29, _of_clamped_logit)
XLOGY = float_function("xlogy", _xlogy, 24, _of_xlogy_factor, lambda grad, x, y: grad * x / y)
LOGADDEXP = Primitive(
    "logaddexp",
    partial(_log_of_sum, maths.exp_nonpositive, 1.0),
    kinds=FLOATS,
    cost=48,
    derivatives=(
        lambda grad, x, y: grad * (x - y).sigmoid(),
        lambda grad, x, y: grad * (y - x).sigmoid(),
    ),
)
LOGADDEXP2 = Primitive(
    "logaddexp2",
    partial(_log_of_sum, maths.exp2, 1 / _LOG_2),
    kinds=FLOATS,
    cost=48,
    derivatives=(
        lambda grad, x, y: grad * ((x - y) * _LOG_2).sigmoid(),
        lambda grad, x, y: grad * ((y - x) * _LOG_2).sigmoid(),
    ),
)


@op
def exp(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `e ** input`.

    >>> rushlight.tensor([0.0, 1.0]).exp()
    tensor([1.0000, 2.7183])
    """
    return on_tensors(EXP, input)


@op
def exp2(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `2 ** input`.

    >>> rushlight.tensor([3.0, -1.0]).exp2()
    tensor([8.0000, 0.5000])
    """
    return on_tensors(EXP2, input)


@op
def expm1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `exp(input) - 1`, accurately near zero.

    >>> rushlight.tensor([1e-10]).expm1()
    tensor([1.0000e-10])
    """
    return on_tensors(EXPM1, input)


@op
def sigmoid(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `1 / (1 + exp(-input))`.

    >>> rushlight.tensor([0.0, 2.0]).sigmoid()
    tensor([0.5000, 0.8808])
    """
    return on_tensors(SIGMOID, input)


@op
def log(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the natural logarithms.

    >>> rushlight.tensor([1.0, 10.0]).log()
    tensor([0.0000, 2.3026])
    """
    return on_tensors(LOG, input)


@op
def log2(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the logarithms to base 2.

    >>> rushlight.tensor([8.0, 0.5]).log2()
    tensor([ 3., -1.])
    """
    return on_tensors(LOG2, input)


@op
def log10(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the logarithms to base 10.

    >>> rushlight.tensor([100.0, 2.0]).log10()
    tensor([2.0000, 0.3010])
    """
    return on_tensors(LOG10, input)


@op
def log1p(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `log(1 + input)`, accurately near zero.

    >>> rushlight.tensor([1e-10]).log1p()
    tensor([1.0000e-10])
    """
    return on_tensors(LOG1P, input)


@op
def logit(input: Tensor, eps: float | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return `log(input / (1 - input))`, after limiting `input` to `[eps, 1 - eps]` if asked.

    >>> rushlight.tensor([0.5, 0.75]).logit()
    tensor([0.0000, 1.0986])
    """
    dtype_of(input)
    return (
        apply(LOGIT, input) if eps is None or eps < 0 else apply(CLAMPED_LOGIT, input, float(eps))
    )


@op
def xlogy(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `input * log(other)`, which is zero where `input` is, unless `other` is NaN.

    >>> rushlight.tensor([0.0, 2.0]).xlogy(rushlight.tensor([0.0, 3.0]))
    tensor([0.0000, 2.1972])
    """
    return on_pair(XLOGY, input, other)


@op
def logaddexp(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `log(exp(input) + exp(other))`, without overflow.

    >>> rushlight.tensor([1000.0]).logaddexp(rushlight.tensor([1000.0]))
    tensor([1000.6932])
    """
    return on_tensors(LOGADDEXP, input, other)


@op
def logaddexp2(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `log2(2 ** input + 2 ** other)`, without overflow.

    >>> rushlight.tensor([0.0]).logaddexp2(rushlight.tensor([1.0]))
    tensor([1.5850])
    """
    return on_tensors(LOGADDEXP2, input, other)

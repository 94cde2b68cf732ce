"""The tails and quantiles of the normal distribution, `xlog1py` and `zeta`."""

from __future__ import annotations

import math

from ..._dispatch import op
from ..._kernel import maths
from ..._kernel.builder import Value, where
from ..._kernel.primitives import WHERE, Primitive
from ..._prims import Operand, Tensor, apply
from ..elementwise.common import float_function, on_pair, on_tensors

_ROOT_TAU = math.sqrt(math.tau)


def _xlog1py(x: Value, y: Value) -> Value:
    return where(x.eq(0.0) & y.eq(y), 0.0, x * maths.log1p(y))


ERFCX = float_function(
    "erfcx",
    maths.erfcx,
    50,
    lambda grad, x, result: grad * (2 * x * result - 2 / math.sqrt(math.pi)),
)
LOG_NDTR = float_function(
    "log_ndtr",
    maths.log_ndtr,
    100,
    lambda grad, x, result: grad * (x * x * -0.5 - result).exp() / _ROOT_TAU,
)
NDTRI = float_function(
    "ndtri", maths.ndtri, 50, lambda grad, result: grad * (result * result / 2).exp() * _ROOT_TAU
)
XLOG1PY: Primitive = float_function(
    "xlog1py",
    _xlog1py,
    32,
    lambda grad, x, y: apply(XLOG1PY, grad, apply(WHERE, (x == 0) & (y <= -1), 0, y)),
    lambda grad, x, y: grad * x / (y + 1),
)
# As in PyTorch, it has no derivative for its power.
ZETA: Primitive = float_function(
    "zeta", maths.zeta, 1500, None, lambda grad, x, y: grad * -x * apply(ZETA, x + 1, y)
)


@op
def erfcx(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `erfc(input) * exp(input**2)`, which does not underflow.

    >>> rushlight.special.erfcx(rushlight.tensor([0.0, 50.0]))
    tensor([1.0000, 0.0113])
    """
    return on_tensors(ERFCX, input)


@op
def log_ndtr(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `log(ndtr(input))`, accurately in both tails.

    >>> rushlight.special.log_ndtr(rushlight.tensor([-20.0, 0.0]))
    tensor([-203.9172,   -0.6931])
    """
    return on_tensors(LOG_NDTR, input)


@op
def ndtri(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse of `ndtr`: the quantiles of the standard normal distribution.

    >>> rushlight.special.ndtri(rushlight.tensor([0.5, 0.975]))
    tensor([0.0000, 1.9600])
    """
    return on_tensors(NDTRI, input)


@op
def xlog1py(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `input * log1p(other)`, which is zero where `input` is, unless `other` is NaN.

    >>> rushlight.special.xlog1py(rushlight.tensor([0.0, 2.0]), rushlight.tensor([-1.0, 2.0]))
    tensor([0.0000, 2.1972])
    """
    return on_pair(XLOG1PY, input, other)


@op
def zeta(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return Hurwitz's zeta function: the sum of `(other + k) ** -input` over whole `k` from 0.

    >>> rushlight.special.zeta(rushlight.tensor([2.0, 4.0]), 1)
    tensor([1.6449, 1.0823])
    """
    return on_pair(ZETA, input, other)

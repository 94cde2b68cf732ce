"""Circular and hyperbolic functions, and their inverses."""

from __future__ import annotations

import math

from ..._dispatch import op
from ..._kernel import maths
from ..._kernel.primitives import FLOATS, MUL, Primitive
from ..._prims import Tensor, apply
from .common import dtype_of, float_function, on_tensors

__all__ = [
    "acos",
    "acosh",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cos",
    "cosh",
    "deg2rad",
    "hypot",
    "rad2deg",
    "sin",
    "sinc",
    "sinh",
    "tan",
    "tanh",
]

# The derivative of sinc is `x` times this series in `x**2`, which serves where the formula cancels.
_SINC_SERIES = [(-(math.pi**2)) ** n * 2 * n / math.factorial(2 * n + 1) for n in range(5, 0, -1)]


def _of_sinc(grad: Tensor, x: Tensor) -> Tensor:
    is_near = x.abs() < 0.05
    near, far = x.where(is_near, 0), x.masked_fill(is_near, 1)
    square = near * near
    series: Tensor | float = _SINC_SERIES[0]
    for term in _SINC_SERIES[1:]:
        series = series * square + term
    return grad * (near * series).where(is_near, ((far * math.pi).cos() - far.sinc()) / far)


def _of_acosh(grad: Tensor, x: Tensor) -> Tensor:
    """For complex numbers, one root of the product would have another branch cut."""
    return grad * ((x + 1).rsqrt() * (x - 1).rsqrt() if x.is_complex() else (x * x - 1).rsqrt())


def _over_squared_radius(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    square = x * x + y * y
    return grad / square.masked_fill(square == 0, math.inf)


SIN = float_function("sin", maths.sin, 18, lambda grad, x: grad * x.cos())
COS = float_function("cos", maths.cos, 18, lambda grad, x: grad * -x.sin())
TAN = float_function("tan", maths.tan, 26, lambda grad, result: grad * (1 + result * result))
SINC = float_function("sinc", maths.sinc, 24, _of_sinc)
ASIN = float_function("asin", maths.asin, 22, lambda grad, x: grad * (1 - x * x).rsqrt())
ACOS = float_function("acos", maths.acos, 22, lambda grad, x: grad * -(1 - x * x).rsqrt())
ATAN = float_function("atan", maths.atan, 22, lambda grad, x: grad / (1 + x * x))
ATAN2 = float_function(
    "atan2",
    maths.atan2,
    32,
    lambda grad, x, y: _over_squared_radius(grad, x, y) * y,
    lambda grad, x, y: _over_squared_radius(grad, x, y) * -x,
)
SINH = float_function("sinh", maths.sinh, 28, lambda grad, x: grad * x.cosh())
COSH = float_function("cosh", maths.cosh, 22, lambda grad, x: grad * x.sinh())
TANH = float_function("tanh", maths.tanh, 22, lambda grad, result: grad * (1 - result * result))
ASINH = float_function("asinh", maths.asinh, 42, lambda grad, x: grad * (x * x + 1).rsqrt())
ACOSH = float_function("acosh", maths.acosh, 38, _of_acosh)
ATANH = float_function("atanh", maths.atanh, 36, lambda grad, x: grad / (1 - x * x))
HYPOT = Primitive(
    "hypot",
    maths.hypot,
    kinds=FLOATS,
    cost=20,
    derivatives=(
        lambda grad, x, result: grad * (x / result),
        lambda grad, y, result: grad * (y / result),
    ),
)


@op
def sin(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the sines of angles in radians.

    >>> rushlight.tensor([0.0, 1.0]).sin()
    tensor([0.0000, 0.8415])
    """
    return on_tensors(SIN, input)


@op
def cos(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the cosines of angles in radians.

    >>> rushlight.tensor([0.0, 1.0]).cos()
    tensor([1.0000, 0.5403])
    """
    return on_tensors(COS, input)


@op
def tan(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the tangents of angles in radians.

    >>> rushlight.tensor([0.0, 1.0]).tan()
    tensor([0.0000, 1.5574])
    """
    return on_tensors(TAN, input)


@op
def sinc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `sin(pi * input) / (pi * input)`, which is 1 at zero.

    >>> rushlight.tensor([0.0, 0.5]).sinc()
    tensor([1.0000, 0.6366])
    """
    return on_tensors(SINC, input)


@op
def asin(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the angles that have these sines.

    >>> rushlight.tensor([0.0, 1.0]).asin()
    tensor([0.0000, 1.5708])
    """
    return on_tensors(ASIN, input)


@op
def acos(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the angles that have these cosines.

    >>> rushlight.tensor([1.0, -1.0]).acos()
    tensor([0.0000, 3.1416])
    """
    return on_tensors(ACOS, input)


@op
def atan(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the angles that have these tangents.

    >>> rushlight.tensor([0.0, 1.0]).atan()
    tensor([0.0000, 0.7854])
    """
    return on_tensors(ATAN, input)


@op
def atan2(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the angles, from -pi to pi, of the points whose y is `input` and x is `other`.

    >>> rushlight.tensor([1.0, 1.0]).atan2(rushlight.tensor([1.0, -1.0]))
    tensor([0.7854, 2.3562])
    """
    return on_tensors(ATAN2, input, other)


@op
def hypot(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `sqrt(input ** 2 + other ** 2)`, without overflow.

    >>> rushlight.tensor([3.0]).hypot(rushlight.tensor([4.0]))
    tensor([5.])
    """
    return on_tensors(HYPOT, input, other)


@op
def sinh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the hyperbolic sines.

    >>> rushlight.tensor([0.0, 1.0]).sinh()
    tensor([0.0000, 1.1752])
    """
    return on_tensors(SINH, input)


@op
def cosh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the hyperbolic cosines.

    >>> rushlight.tensor([0.0, 1.0]).cosh()
    tensor([1.0000, 1.5431])
    """
    return on_tensors(COSH, input)


@op
def tanh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the hyperbolic tangents.

    >>> rushlight.tensor([0.0, 1.0]).tanh()
    tensor([0.0000, 0.7616])
    """
    return on_tensors(TANH, input)


@op
def asinh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse hyperbolic sines.

    >>> rushlight.tensor([0.0, 1.0]).asinh()
    tensor([0.0000, 0.8814])
    """
    return on_tensors(ASINH, input)


@op
def acosh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse hyperbolic cosines.

    >>> rushlight.tensor([1.0, 2.0]).acosh()
    tensor([0.0000, 1.3170])
    """
    return on_tensors(ACOSH, input)


@op
def atanh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse hyperbolic tangents.

    >>> rushlight.tensor([0.0, 0.5]).atanh()
    tensor([0.0000, 0.5493])
    """
    return on_tensors(ATANH, input)


def _change_unit(angles: Tensor, factor: float) -> Tensor:
    if dtype_of(angles).is_complex:
        raise RuntimeError(f"angles must be real, but got {angles._spec.dtype}")
    return apply(MUL, angles, factor)


@op
def deg2rad(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Convert degrees to radians.

    >>> rushlight.tensor([90.0, 180.0]).deg2rad()
    tensor([1.5708, 3.1416])
    """
    return _change_unit(input, math.pi / 180)


@op
def rad2deg(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Convert radians to degrees.

    >>> rushlight.tensor([1.0]).rad2deg()
    tensor([57.2958])
    """
    return _change_unit(input, 180 / math.pi)


arcsin = asin
arccos = acos
arctan = atan
arctan2 = atan2
arcsinh = asinh
arccosh = acosh
arctanh = atanh

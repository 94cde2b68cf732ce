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

SIN = float_function("sin", maths.sin, 18)
COS = float_function("cos", maths.cos, 18)
TAN = float_function("tan", maths.tan, 26)
SINC = float_function("sinc", maths.sinc, 24)
ASIN = float_function("asin", maths.asin, 22)
ACOS = float_function("acos", maths.acos, 22)
ATAN = float_function("atan", maths.atan, 22)
ATAN2 = float_function("atan2", maths.atan2, 32)
SINH = float_function("sinh", maths.sinh, 28)
COSH = float_function("cosh", maths.cosh, 22)
TANH = float_function("tanh", maths.tanh, 22)
ASINH = float_function("asinh", maths.asinh, 42)
ACOSH = float_function("acosh", maths.acosh, 38)
ATANH = float_function("atanh", maths.atanh, 36)
HYPOT = Primitive("hypot", maths.hypot, kinds=FLOATS, cost=20)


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

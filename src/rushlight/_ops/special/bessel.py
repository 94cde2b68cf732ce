"""Bessel and Airy functions. As in PyTorch, only `i0e`, `i1` and `i1e` have derivatives."""

from __future__ import annotations

from functools import cache, partial

from ..._dispatch import op
from ..._kernel import maths
from ..._kernel.primitives import Primitive
from ..._prims import Tensor, apply
from ..elementwise.common import float_function, on_tensors
from ..elementwise.special_functions import I0, I1


@cache
def _scaled_i(order: int) -> Primitive:
    def derivative(grad: Tensor, x: Tensor, result: Tensor) -> Tensor:
        above, below = (apply(_scaled_i(abs(order + step)), x) for step in (1, -1))
        return grad * (((above + below) / 2 if order else above) - x.sign() * result)

    emit = partial(maths.bessel_i, order, is_scaled=True) if order else maths.i0e
    return float_function(f"i{order}e", emit, 60, derivative)


I0E, I1E = _scaled_i(0), _scaled_i(1)
J0, J1 = (float_function(f"j{n}", partial(maths.bessel_j, n), 200) for n in (0, 1))
Y0, Y1 = (float_function(f"y{n}", partial(maths.bessel_y, n), 250) for n in (0, 1))
K0, K1 = (float_function(f"k{n}", partial(maths.bessel_k, n), 200) for n in (0, 1))
K0E, K1E = (
    float_function(f"k{n}e", partial(maths.bessel_k, n, is_scaled=True), 200) for n in (0, 1)
)
AIRY = float_function("airy_ai", maths.airy_ai, 300)
SPHERICAL_J0 = float_function("spherical_j0", maths.spherical_bessel_j0, 30)


@op
def i0e(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `i0(input) * exp(-abs(input))`, which does not overflow.

    >>> rushlight.special.i0e(rushlight.tensor([0.0, 100.0]))
    tensor([1.0000, 0.0399])
    """
    return on_tensors(I0E, input)


@op
def i1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the modified Bessel function of the first kind and order one.

    >>> rushlight.special.i1(rushlight.tensor([0.0, 1.0]))
    tensor([0.0000, 0.5652])
    """
    return on_tensors(I1, input)


@op
def i1e(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `i1(input) * exp(-abs(input))`, which does not overflow.

    >>> rushlight.special.i1e(rushlight.tensor([1.0, 100.0]))
    tensor([0.2079, 0.0397])
    """
    return on_tensors(I1E, input)


@op(is_differentiable=False)
def bessel_j0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the Bessel function of the first kind and order zero.

    >>> rushlight.special.bessel_j0(rushlight.tensor([1.0, 10.0]))
    tensor([ 0.7652, -0.2459])
    """
    return on_tensors(J0, input)


@op(is_differentiable=False)
def bessel_j1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the Bessel function of the first kind and order one.

    >>> rushlight.special.bessel_j1(rushlight.tensor([1.0, 10.0]))
    tensor([0.4401, 0.0435])
    """
    return on_tensors(J1, input)


@op(is_differentiable=False)
def bessel_y0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the Bessel function of the second kind and order zero.

    >>> rushlight.special.bessel_y0(rushlight.tensor([1.0, 10.0]))
    tensor([0.0883, 0.0557])
    """
    return on_tensors(Y0, input)


@op(is_differentiable=False)
def bessel_y1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the Bessel function of the second kind and order one.

    >>> rushlight.special.bessel_y1(rushlight.tensor([1.0, 10.0]))
    tensor([-0.7812,  0.2490])
    """
    return on_tensors(Y1, input)


@op(is_differentiable=False)
def modified_bessel_i0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `i0(input)`, with no derivative.

    >>> rushlight.special.modified_bessel_i0(rushlight.tensor([0.0, 1.0]))
    tensor([1.0000, 1.2661])
    """
    return on_tensors(I0, input)


@op(is_differentiable=False)
def modified_bessel_i1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `i1(input)`, with no derivative.

    >>> rushlight.special.modified_bessel_i1(rushlight.tensor([0.0, 1.0]))
    tensor([0.0000, 0.5652])
    """
    return on_tensors(I1, input)


@op(is_differentiable=False)
def modified_bessel_k0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the modified Bessel function of the second kind and order zero.

    >>> rushlight.special.modified_bessel_k0(rushlight.tensor([0.5, 2.0]))
    tensor([0.9244, 0.1139])
    """
    return on_tensors(K0, input)


@op(is_differentiable=False)
def modified_bessel_k1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the modified Bessel function of the second kind and order one.

    >>> rushlight.special.modified_bessel_k1(rushlight.tensor([0.5, 2.0]))
    tensor([1.6564, 0.1399])
    """
    return on_tensors(K1, input)


@op(is_differentiable=False)
def scaled_modified_bessel_k0(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `modified_bessel_k0(x) * exp(x)`, which does not underflow.

    >>> rushlight.special.scaled_modified_bessel_k0(rushlight.tensor([0.5, 200.0]))
    tensor([1.5241, 0.0886])
    """
    return on_tensors(K0E, x)


@op(is_differentiable=False)
def scaled_modified_bessel_k1(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `modified_bessel_k1(x) * exp(x)`, which does not underflow.

    >>> rushlight.special.scaled_modified_bessel_k1(rushlight.tensor([0.5, 200.0]))
    tensor([2.7310, 0.0888])
    """
    return on_tensors(K1E, x)


@op(is_differentiable=False)
def spherical_bessel_j0(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `sin(x) / x`, which is 1 at 0.

    >>> rushlight.special.spherical_bessel_j0(rushlight.tensor([0.0, 1.0]))
    tensor([1.0000, 0.8415])
    """
    return on_tensors(SPHERICAL_J0, x)


@op(is_differentiable=False)
def airy_ai(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the Airy function that decays as `x` grows.

    >>> rushlight.special.airy_ai(rushlight.tensor([-5.0, 0.0]))
    tensor([0.3508, 0.3550])
    """
    return on_tensors(AIRY, x)

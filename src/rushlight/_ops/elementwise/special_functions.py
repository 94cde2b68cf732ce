"""The error, gamma and Bessel functions."""

from __future__ import annotations

import math
import operator
from functools import cache, partial

from ..._core import dtypes, promotion
from ..._dispatch import op
from ..._kernel import maths
from ..._kernel.builder import where
from ..._kernel.primitives import FLOATS, Primitive
from ..._prims import Tensor, apart, apply, cast, positions
from ..naming import method_named
from ..precision import widen
from .common import dtype_of, float_function, on_tensors

__all__ = [
    "digamma",
    "erf",
    "erfc",
    "erfinv",
    "i0",
    "igamma",
    "igammac",
    "lgamma",
    "mvlgamma",
    "polygamma",
]

_ERF_SLOPE = 2 / math.sqrt(math.pi)


@cache
def _polygamma(order: int) -> Primitive:
    """Return the derivative of `digamma` of this order."""
    emit = partial(maths.polygamma, order) if order else maths.digamma
    name = f"polygamma_{order}" if order else "digamma"
    return float_function(name, emit, 150, lambda grad, x: grad * apply(_polygamma(order + 1), x))


@cache
def _bessel(order: int) -> Primitive:
    """Return a modified Bessel function, whose derivative is the mean of its two neighbours."""

    def derivative(grad: Tensor, x: Tensor) -> Tensor:
        above = apply(_bessel(order + 1), x)
        return grad * (above / 2 + apply(_bessel(order - 1), x) / 2 if order else above)

    emit = partial(maths.bessel_i, order) if order else maths.i0
    return float_function(f"i{order}", emit, 50, derivative)


def _gamma_density(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return grad * ((x - 1) * y.log() - y - x.lgamma()).exp()


def normal_density(x: Tensor) -> Tensor:
    return (x * x * -0.5).exp() * (1 / math.sqrt(math.tau))


ERF = float_function("erf", maths.erf, 25, lambda grad, x: grad * (-x * x).exp() * _ERF_SLOPE)
ERFC = float_function("erfc", maths.erfc, 40, lambda grad, x: grad * (-x * x).exp() * -_ERF_SLOPE)
ERFINV = float_function(
    "erfinv", maths.erfinv, 45, lambda grad, x: grad * x.erfinv().square().exp() / _ERF_SLOPE
)
LGAMMA = float_function("lgamma", maths.lgamma, 150, lambda grad, x: grad * x.digamma())
DIGAMMA = _polygamma(0)
I0, I1 = _bessel(0), _bessel(1)
# As in PyTorch, these have no derivative for their first operand.
IGAMMA = Primitive(
    "igamma", maths.igamma, kinds=FLOATS, cost=900, derivatives=(None, _gamma_density)
)
IGAMMAC = Primitive(
    "igammac",
    maths.igammac,
    kinds=FLOATS,
    cost=900,
    derivatives=(None, lambda grad, x, y: _gamma_density(-grad, x, y)),
)
NDTR = float_function(
    "ndtr",
    lambda x: maths.erfc(x * -math.sqrt(0.5)) * 0.5,
    42,
    lambda grad, x: grad * normal_density(x),
)
ENTR = float_function(
    "entr",
    lambda x: where(x < 0.0, -math.inf, where(x.eq(0.0), 0.0, -x * maths.log(x))),
    24,
    lambda grad, x: grad * (-1 - x.log()),
)


@op
def erf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the error function.

    >>> rushlight.tensor([0.0, 1.0]).erf()
    tensor([0.0000, 0.8427])
    """
    return on_tensors(ERF, input)


@op
def erfc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `1 - erf(input)`, accurately for large arguments.

    >>> rushlight.tensor([5.0]).erfc()
    tensor([1.5375e-12])
    """
    return on_tensors(ERFC, input)


@op
def erfinv(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse of the error function.

    >>> rushlight.tensor([0.0, 0.5]).erfinv()
    tensor([0.0000, 0.4769])
    """
    return on_tensors(ERFINV, input)


@op
def lgamma(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the logarithm of the size of the gamma function.

    >>> rushlight.tensor([0.5, 5.0]).lgamma()
    tensor([0.5724, 3.1781])
    """
    return on_tensors(LGAMMA, input)


@op
def digamma(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the derivative of `lgamma`.

    >>> rushlight.tensor([1.0, 2.0]).digamma()
    tensor([-0.5772,  0.4228])
    """
    return on_tensors(DIGAMMA, input)


@op
def polygamma(n: int, input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the derivative of `digamma` of order `n`.

    >>> rushlight.polygamma(1, rushlight.tensor([1.0, 0.5]))
    tensor([1.6449, 4.9348])
    """
    if (order := operator.index(n)) < 0:
        raise RuntimeError(f"n is {order}, but it must be 0 or more")
    return on_tensors(_polygamma(order), input)


@op
@method_named("polygamma")
def polygamma_of(self: Tensor, n: int) -> Tensor:
    """Return the derivative of `digamma` of order `n`.

    >>> rushlight.tensor([1.0, 0.5]).polygamma(1)
    tensor([1.6449, 4.9348])
    """
    return polygamma(n, self)


@op
def mvlgamma(input: Tensor, p: int, *, out: Tensor | None = None) -> Tensor:
    """Return the logarithm of the multivariate gamma function of dimension `p`.

    >>> rushlight.tensor([1.0, 3.0]).mvlgamma(2)
    tensor([1.1447, 1.5502])
    """
    if dtype_of(input) is dtypes.bool_:
        raise RuntimeError(f"the input must hold numbers, but is {input.dtype}")
    if operator.index(p) < 1:
        raise RuntimeError(f"p is {p}, but it must be 1 or more")
    dtype = promotion.floating(input.dtype)
    wide = widen(input, dtype)
    halves = cast(positions(p, dtypes.int64), wide.dtype) / 2
    total = (wide.unsqueeze(-1) - halves).lgamma().sum(-1)
    return cast(total + p * (p - 1) / 4 * math.log(math.pi), dtype)


@op
def igamma(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the chance that a gamma variable of shape `input` is below `other`.

    >>> rushlight.tensor([1.0, 4.0]).igamma(rushlight.tensor(3.0))
    tensor([0.9502, 0.3528])
    """
    return on_tensors(IGAMMA, input, other)


@op
def igammac(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `1 - igamma(input, other)`, accurately where that is small.

    >>> rushlight.tensor([1.0, 4.0]).igammac(rushlight.tensor(30.0))
    tensor([9.3576e-14, 4.6610e-10])
    """
    return on_tensors(IGAMMAC, input, other)


@op
def i0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the modified Bessel function of the first kind and order zero.

    >>> rushlight.tensor([0.0, 1.0]).i0()
    tensor([1.0000, 1.2661])
    """
    return on_tensors(I0, input)


@op
def ndtr(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the standard normal distribution function, accurately in its lower tail.

    >>> rushlight.special.ndtr(rushlight.tensor([0.0, 1.0]))
    tensor([0.5000, 0.8413])
    """
    return on_tensors(NDTR, apart(input))


@op
def entr(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `-input * log(input)`, which is 0 at 0 and minus infinity below it.

    >>> rushlight.special.entr(rushlight.tensor([0.0, 0.5]))
    tensor([0.0000, 0.3466])
    """
    return on_tensors(ENTR, input)

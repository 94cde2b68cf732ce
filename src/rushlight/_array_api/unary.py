"""The standard's functions of one tensor, where they differ from the ops."""

from __future__ import annotations

from .._dispatch import op
from .._ops import elementwise
from .._prims import Operand, Tensor, as_operand, cast, parts


@op
def positive(x: Tensor, /) -> Tensor:
    """Return a copy, where `+x` returns `x` itself.

    >>> xp = rushlight.array_api
    >>> xp.positive(xp.asarray([-1, 2]))
    tensor([-1,  2])
    """
    return x.clone()


@op
def conj(x: Tensor, /) -> Tensor:
    """Return the complex conjugate, or a copy of a real tensor.

    >>> xp = rushlight.array_api
    >>> xp.conj(xp.asarray([1 + 2j]))
    tensor([1.-2.j])
    """
    return x.conj() if x.is_complex() else x.clone()


@op
def expm1(x: Tensor, /) -> Tensor:
    """Return `exp(x) - 1`, accurately near zero.

    >>> xp = rushlight.array_api
    >>> xp.expm1(xp.asarray([1e-10]))
    tensor([1.0000e-10])
    """
    result = elementwise.expm1(x)
    if not result.is_complex():
        return result
    real, imaginary = parts(result)
    return elementwise.complex(real + 0.0, imaginary)  # The standard's zero has no minus sign.


@op
def round(x: Tensor, /) -> Tensor:
    """Round to the nearest integer, and halves to the even one. Complex parts round separately.

    >>> xp = rushlight.array_api
    >>> xp.round(xp.asarray([0.5, 1.5, 1.7]))
    tensor([0., 2., 2.])
    """
    if x.is_complex():
        real, imaginary = parts(x)
        return elementwise.complex(real.round(), imaginary.round())
    return x.round()


@op
def sign(x: Tensor, /) -> Tensor:
    """Return `x / abs(x)`, which is 0 for 0 and NaN for NaN.

    >>> xp = rushlight.array_api
    >>> xp.sign(xp.asarray([-3.0, 0.0, xp.nan]))
    tensor([-1.,  0., nan])
    """
    return elementwise.where(x.isnan(), x, x.sign()) if x.is_floating_point() else x.sgn()


def _bound(x: Tensor, bound: Operand | None) -> Operand | None:
    if bound is None:
        return None
    bound = as_operand(bound)
    if isinstance(bound, Tensor):
        return bound
    # A number beyond an integer type's range clips nothing, but the op would refuse it.
    return min(max(bound, x.dtype._lowest), x.dtype._highest)  # type: ignore[type-var]


@op
def clip(x: Tensor, /, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Limit each element to a range. The result has the type of `x`, whatever the bounds have.

    >>> xp = rushlight.array_api
    >>> xp.clip(xp.asarray([1, 5, 9]), 2, 6)
    tensor([2, 5, 6])
    """
    if min is None and max is None:
        return x.clone()
    return cast(x.clamp(_bound(x, min), _bound(x, max)), x.dtype)

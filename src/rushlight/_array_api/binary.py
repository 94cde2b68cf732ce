"""The standard's functions of two operands. Either may be a Python number."""

from __future__ import annotations

from .._dispatch import op
from .._ops import elementwise
from .._prims import Operand, Tensor
from .data_types import promoted, promoted_tensors


@op
def add(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 + x2`.

    >>> xp = rushlight.array_api
    >>> xp.add(xp.asarray([5, 6]), 2)
    tensor([7, 8])
    """
    return elementwise.add(*promoted(x1, x2))


@op
def subtract(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 - x2`.

    >>> xp = rushlight.array_api
    >>> xp.subtract(xp.asarray([5, 6]), 2)
    tensor([3, 4])
    """
    return elementwise.sub(*promoted(x1, x2))


@op
def multiply(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 * x2`.

    >>> xp = rushlight.array_api
    >>> xp.multiply(xp.asarray([5, 6]), 2)
    tensor([10, 12])
    """
    return elementwise.mul(*promoted(x1, x2))


@op
def divide(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 / x2`.

    >>> xp = rushlight.array_api
    >>> xp.divide(xp.asarray([-1.0, 2.0]), 2)
    tensor([-0.5000,  1.0000])
    """
    return elementwise.div(*promoted(x1, x2))


@op
def floor_divide(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 // x2`, except that with an infinity the result is `x1 / x2`.

    >>> xp = rushlight.array_api
    >>> xp.floor_divide(xp.asarray([5, 6]), 2)
    tensor([2, 3])
    """
    x1, x2 = promoted_tensors(x1, x2)
    quotient = x1 // x2
    if not quotient.is_floating_point():
        return quotient
    return elementwise.where(x1.isinf() | x2.isinf(), x1 / x2, quotient)


@op
def remainder(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 % x2`, with the sign of `x2` even if it is zero.

    >>> xp = rushlight.array_api
    >>> xp.remainder(xp.asarray([5, 6]), 2)
    tensor([1, 0])
    """
    x1, x2 = promoted(x1, x2)
    rest = elementwise.remainder(x1, x2)
    return rest.copysign(x2) if rest.is_floating_point() else rest


@op
def pow(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 ** x2`.

    >>> xp = rushlight.array_api
    >>> xp.pow(xp.asarray([5, 6]), 2)
    tensor([25, 36])
    """
    return elementwise.pow(*promoted(x1, x2))


@op
def equal(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 == x2`, element by element.

    >>> xp = rushlight.array_api
    >>> xp.equal(xp.asarray([5, 6]), 5)
    tensor([ True, False])
    """
    return elementwise.eq(*promoted(x1, x2))


@op
def not_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 != x2`.

    >>> xp = rushlight.array_api
    >>> xp.not_equal(xp.asarray([5, 6]), 5)
    tensor([False,  True])
    """
    return elementwise.ne(*promoted(x1, x2))


@op
def greater(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 > x2`.

    >>> xp = rushlight.array_api
    >>> xp.greater(xp.asarray([5, 6]), 5)
    tensor([False,  True])
    """
    return elementwise.gt(*promoted(x1, x2))


@op
def greater_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 >= x2`.

    >>> xp = rushlight.array_api
    >>> xp.greater_equal(xp.asarray([5, 6]), 6)
    tensor([False,  True])
    """
    return elementwise.ge(*promoted(x1, x2))


@op
def less(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 < x2`.

    >>> xp = rushlight.array_api
    >>> xp.less(xp.asarray([5, 6]), 6)
    tensor([ True, False])
    """
    return elementwise.lt(*promoted(x1, x2))


@op
def less_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 <= x2`.

    >>> xp = rushlight.array_api
    >>> xp.less_equal(xp.asarray([5, 6]), 5)
    tensor([ True, False])
    """
    return elementwise.le(*promoted(x1, x2))


@op
def bitwise_and(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 & x2`.

    >>> xp = rushlight.array_api
    >>> xp.bitwise_and(xp.asarray([5, 6]), 3)
    tensor([1, 2])
    """
    return elementwise.bitwise_and(*promoted(x1, x2))


@op
def bitwise_or(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 | x2`.

    >>> xp = rushlight.array_api
    >>> xp.bitwise_or(xp.asarray([5, 6]), 1)
    tensor([5, 7])
    """
    return elementwise.bitwise_or(*promoted(x1, x2))


@op
def bitwise_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 ^ x2`.

    >>> xp = rushlight.array_api
    >>> xp.bitwise_xor(xp.asarray([5, 6]), 1)
    tensor([4, 7])
    """
    return elementwise.bitwise_xor(*promoted(x1, x2))


@op
def bitwise_left_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 << x2`.

    >>> xp = rushlight.array_api
    >>> xp.bitwise_left_shift(xp.asarray([5, 6]), 1)
    tensor([10, 12])
    """
    return elementwise.bitwise_left_shift(*promoted(x1, x2))


@op
def bitwise_right_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `x1 >> x2`.

    >>> xp = rushlight.array_api
    >>> xp.bitwise_right_shift(xp.asarray([5, 6]), 1)
    tensor([2, 3])
    """
    return elementwise.bitwise_right_shift(*promoted(x1, x2))


@op
def logical_and(x1: Operand, x2: Operand, /) -> Tensor:
    """Say where both are true.

    >>> xp = rushlight.array_api
    >>> xp.logical_and(xp.asarray([True, False]), True)
    tensor([ True, False])
    """
    return elementwise.logical_and(*promoted_tensors(x1, x2))


@op
def logical_or(x1: Operand, x2: Operand, /) -> Tensor:
    """Say where either is true.

    >>> xp = rushlight.array_api
    >>> xp.logical_or(xp.asarray([True, False]), False)
    tensor([ True, False])
    """
    return elementwise.logical_or(*promoted_tensors(x1, x2))


@op
def logical_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """Say where exactly one is true.

    >>> xp = rushlight.array_api
    >>> xp.logical_xor(xp.asarray([True, False]), True)
    tensor([False,  True])
    """
    return elementwise.logical_xor(*promoted_tensors(x1, x2))


@op
def maximum(x1: Operand, x2: Operand, /) -> Tensor:
    """Return the larger of each pair, or NaN if either is.

    >>> xp = rushlight.array_api
    >>> xp.maximum(xp.asarray([-1.0, 2.0]), 0)
    tensor([0., 2.])
    """
    return elementwise.maximum(*promoted_tensors(x1, x2))


@op
def minimum(x1: Operand, x2: Operand, /) -> Tensor:
    """Return the smaller of each pair, or NaN if either is.

    >>> xp = rushlight.array_api
    >>> xp.minimum(xp.asarray([-1.0, 2.0]), 0)
    tensor([-1.,  0.])
    """
    return elementwise.minimum(*promoted_tensors(x1, x2))


@op
def atan2(x1: Operand, x2: Operand, /) -> Tensor:
    """Return the angle of the point `(x2, x1)`.

    >>> xp = rushlight.array_api
    >>> xp.atan2(xp.asarray([-1.0, 2.0]), 1.0)
    tensor([-0.7854,  1.1071])
    """
    return elementwise.atan2(*promoted_tensors(x1, x2))


@op
def copysign(x1: Operand, x2: Operand, /) -> Tensor:
    """Return the magnitude of `x1` with the sign of `x2`.

    >>> xp = rushlight.array_api
    >>> xp.copysign(3.0, xp.asarray([-1.0, 2.0]))
    tensor([-3.,  3.])
    """
    return elementwise.copysign(*promoted_tensors(x1, x2))


@op
def hypot(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `sqrt(x1**2 + x2**2)`, without overflow on the way.

    >>> xp = rushlight.array_api
    >>> xp.hypot(xp.asarray([3.0]), 4.0)
    tensor([5.])
    """
    return elementwise.hypot(*promoted_tensors(x1, x2))


@op
def logaddexp(x1: Operand, x2: Operand, /) -> Tensor:
    """Return `log(exp(x1) + exp(x2))`, without overflow on the way.

    >>> xp = rushlight.array_api
    >>> xp.logaddexp(xp.asarray([1000.0]), 1000.0)
    tensor([1000.6932])
    """
    return elementwise.logaddexp(*promoted_tensors(x1, x2))


@op
def nextafter(x1: Operand, x2: Operand, /) -> Tensor:
    """Return the float next to `x1` in the direction of `x2`.

    >>> xp = rushlight.array_api
    >>> xp.nextafter(xp.asarray([0.0]), 1.0)
    tensor([1.4013e-45])
    """
    return elementwise.nextafter(*promoted_tensors(x1, x2))

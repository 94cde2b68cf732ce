"""Logic on the bits of integers, and on the truth of any number."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.dtypes import bool_
from ..._core.promotion import Promotion
from ..._dispatch import op
from ..._kernel import arithmetic
from ..._kernel.builder import Value
from ..._kernel.primitives import BITS, INTEGERS, XOR, Primitive
from ..._prims import Operand, Tensor, apply
from .common import dtype_of, on_pair, on_tensors

__all__ = [
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
]


def _logical(name: str, combine: Callable[..., Value], numpy: Callable[..., Any]) -> Primitive:
    def emit(*operands: Value) -> Value:
        return combine(*[operand.convert(bool_) for operand in operands])

    return Primitive(name, emit, numpy, Promotion.TO_BOOL, cost=2)


AND = Primitive("and", operator.and_, np.bitwise_and, kinds=BITS)
OR = Primitive("or", operator.or_, np.bitwise_or, kinds=BITS)
NOT = Primitive("not", operator.invert, np.invert, kinds=BITS)
SHIFT_LEFT = Primitive("shift_left", arithmetic.shift_left, np.left_shift, kinds=INTEGERS, cost=2)
SHIFT_RIGHT = Primitive(
    "shift_right", arithmetic.shift_right, np.right_shift, kinds=INTEGERS, cost=2
)
LOGICAL_AND = _logical("logical_and", operator.and_, np.logical_and)
LOGICAL_OR = _logical("logical_or", operator.or_, np.logical_or)
LOGICAL_XOR = _logical("logical_xor", operator.xor, np.logical_xor)
LOGICAL_NOT = _logical("logical_not", operator.invert, np.logical_not)


@op
def bitwise_and(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `input & other`.

    >>> rushlight.tensor([6, 5]).bitwise_and(3)
    tensor([2, 1])
    """
    return on_pair(AND, input, other)


@op
def bitwise_or(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `input | other`.

    >>> rushlight.tensor([6, 4]).bitwise_or(1)
    tensor([7, 5])
    """
    return on_pair(OR, input, other)


@op
def bitwise_xor(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `input ^ other`.

    >>> rushlight.tensor([6, 5]).bitwise_xor(3)
    tensor([5, 6])
    """
    return on_pair(XOR, input, other)


@op
def bitwise_not(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `~input`.

    >>> rushlight.tensor([0, 5]).bitwise_not()
    tensor([-1, -6])
    """
    return on_tensors(NOT, input)


@op
def invert(input: Tensor) -> Tensor:
    """Do `bitwise_not` as the operator `~`, for which a wrong dtype is a `TypeError`."""
    if dtype_of(input)._kind not in BITS:
        raise TypeError(f"`~` takes integers and bools, but got {input._spec.dtype}")
    return apply(NOT, input)


@op
def bitwise_left_shift(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `input << other`. A negative amount, or the type's width or more, gives 0.

    >>> rushlight.tensor([1, 3]).bitwise_left_shift(4)
    tensor([16, 48])
    """
    return on_pair(SHIFT_LEFT, input, other)


@op
def bitwise_right_shift(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return `input >> other`. A negative amount, or the type's width or more, gives 0 or -1.

    >>> rushlight.tensor([20, -20]).bitwise_right_shift(2)
    tensor([ 5, -5])
    """
    return on_pair(SHIFT_RIGHT, input, other)


@op
def logical_and(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Say where both are nonzero.

    >>> rushlight.tensor([0, 2, 3]).logical_and(rushlight.tensor([1, 0, 1]))
    tensor([False, False,  True])
    """
    return on_tensors(LOGICAL_AND, input, other)


@op
def logical_or(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Say where either is nonzero.

    >>> rushlight.tensor([0, 2, 0]).logical_or(rushlight.tensor([1, 0, 0]))
    tensor([ True,  True, False])
    """
    return on_tensors(LOGICAL_OR, input, other)


@op
def logical_xor(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Say where exactly one is nonzero.

    >>> rushlight.tensor([0, 2, 3]).logical_xor(rushlight.tensor([1, 0, 1]))
    tensor([ True,  True, False])
    """
    return on_tensors(LOGICAL_XOR, input, other)


@op
def logical_not(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Say which elements are zero.

    >>> rushlight.tensor([0.0, 2.0]).logical_not()
    tensor([ True, False])
    """
    return on_tensors(LOGICAL_NOT, input)

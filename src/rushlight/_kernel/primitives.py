"""What an elementwise primitive is, and those that the engine itself needs.

The rest are defined beside their ops.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .._core.dtypes import Array, DType, Kind, bool_
from .._core.promotion import Promotion
from . import arithmetic
from .builder import Value, where

INTEGERS: tuple[Kind, ...] = ("unsigned", "signed")
FLOATS: tuple[Kind, ...] = ("float",)
NUMBERS: tuple[Kind, ...] = (*INTEGERS, "float")
BITS: tuple[Kind, ...] = ("bool", *INTEGERS)
REALS: tuple[Kind, ...] = ("bool", *NUMBERS)


@dataclass(frozen=True, eq=False)
class Primitive:
    """One elementwise operation.

    `emit` builds it from operands of one type, which is never a half type, and may mix scalars
    with vectors. `numpy(*operands, out)` runs small work, and is given only if its bits are the
    kernel's. `cost` is roughly its number of vector instructions.

    `derivatives` has a rule for each operand, as `_prims/derivatives.py` describes. The operands
    are `x`, `y`, `z` and `w`. Halves arrive as float32. If the result is complex, they and it
    arrive conjugated, so that an analytic function needs only its usual formula.
    """

    name: str
    emit: Callable[..., Value]
    numpy: Callable[..., Any] | None = None
    promotion: Promotion = Promotion.SAME
    kinds: tuple[Kind, ...] = REALS  # Of the promoted type.
    cost: int = 1
    conditions: int = 0  # Leading operands that are bool and take no part in promotion.
    result: DType | None = None  # If the promotion does not decide it.
    derivatives: tuple[Callable[..., Any] | None, ...] = ()

    def result_dtype(self, operands: DType) -> DType:
        """Return the type of the result, given the type that the operands were promoted to."""
        return self.result or (bool_ if self.promotion is Promotion.TO_BOOL else operands)

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class MapForm:
    """A primitive, each operand's type and chain of casts, and the result's type."""

    primitive: Primitive
    types: tuple[DType, ...]
    casts: tuple[tuple[DType, ...], ...]
    result: DType


map_form = lru_cache(maxsize=1 << 12)(MapForm)


def _copy(source: Any, out: Array) -> None:
    out[...] = source


def _where(condition: Any, chosen: Any, otherwise: Any, out: Array) -> None:
    out[...] = otherwise
    np.copyto(out, chosen, where=condition)


def _extreme(ufunc: Any, beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """Return `ufunc` if, like the kernel, it gives the second of two zeros; else an equivalent."""
    zeros = np.array([0.0, -0.0] * 17)
    samples = (zeros, zeros.astype(np.float32), np.repeat(zeros, 2)[::2])
    if all((np.signbit(ufunc(z[::-1], z)) == np.signbit(z)).all() for z in samples):
        return lambda a, b, out: ufunc(a, b, out=out)
    return lambda a, b, out: _where(beats(a, b) | (a != a), a, b, out)


def same(grad: Any) -> Any:
    return grad


def _shared(grad: Any, is_tied: Any, is_beaten: Any) -> Any:
    return (grad / 2).where(is_tied, grad).masked_fill(is_beaten, 0)


COPY = Primitive("copy", lambda a: a, _copy, cost=0, derivatives=(same,))
ADD = Primitive("add", arithmetic.add, np.add, derivatives=(same, same))
# It turns -0 into 0.
PLUS_ZERO = Primitive("plus_zero", lambda a: a + 0.0, kinds=FLOATS, derivatives=(same,))
NEG = Primitive("neg", operator.neg, np.negative, kinds=NUMBERS, derivatives=(lambda grad: -grad,))
MUL = Primitive(
    "mul",
    arithmetic.multiply,
    np.multiply,
    derivatives=(lambda grad, y: grad * y, lambda grad, x: grad * x),
)
MAXIMUM = Primitive(
    "maximum",
    arithmetic.maximum,
    _extreme(np.maximum, operator.gt),
    cost=2,
    derivatives=(
        lambda grad, x, y: _shared(grad, x == y, x < y),
        lambda grad, x, y: _shared(grad, x == y, x > y),
    ),
)
MINIMUM = Primitive(
    "minimum",
    arithmetic.minimum,
    _extreme(np.minimum, operator.lt),
    cost=2,
    derivatives=MAXIMUM.derivatives[::-1],
)
WHERE = Primitive(
    "where",
    where,
    _where,
    conditions=1,
    derivatives=(None, lambda grad, x: grad.where(x, 0), lambda grad, x: grad.masked_fill(x, 0)),
)
XOR = Primitive("xor", operator.xor, np.bitwise_xor, kinds=BITS)
EXCEEDS = Primitive("exceeds", arithmetic.exceeds, promotion=Promotion.TO_BOOL, cost=2)
UNDERCUTS = Primitive("undercuts", arithmetic.undercuts, promotion=Promotion.TO_BOOL, cost=2)
EITHER_IS_NONZERO = Primitive(
    "nonzero",
    lambda a, b: a.ne(0.0) | b.ne(0.0),
    np.logical_or,
    Promotion.TO_BOOL,
    FLOATS,
)

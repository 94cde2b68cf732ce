"""Rounding, and the parts that a float is made of."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core import dtypes, promotion
from ..._core.dtypes import DType
from ..._dispatch import op
from ..._kernel import builder, casts, maths
from ..._kernel.builder import Value, where
from ..._kernel.maths.common import clamp, copysign
from ..._kernel.primitives import FLOATS, MUL, Primitive, same
from ..._prims import Tensor, apply, cast, composite, contiguous, result_type
from ..._prims.derivatives import zero
from ..precision import widen
from .common import dtype_of, on_tensors, unchanged, with_arrays
from .powers import POW

__all__ = ["ceil", "fix", "floor", "frac", "frexp", "ldexp", "nextafter", "round", "trunc"]


def _instruction(name: str, numpy: Callable[..., Any]) -> Primitive:
    return Primitive(name, partial(builder.apply, name), numpy, kinds=FLOATS, derivatives=(zero,))


def _next_half(half: DType, smallest: float, x: Value, toward: Value) -> Value:
    """Do `nextafter` in a half type, on values that were widened from it."""
    bits = casts.cast(x, half).bitcast(dtypes.uint16)
    stepped = where((x < toward) ^ (x < 0.0), bits + 1, bits - 1).bitcast(half)
    moved = where(x.eq(0.0), copysign(smallest, toward), casts.cast(stepped, x.dtype))
    return where((x < toward) | (x > toward), moved, where(x.eq(toward), toward, x + toward))


FLOOR = _instruction("floor", np.floor)
CEIL = _instruction("ceil", np.ceil)
TRUNC = _instruction("trunc", np.trunc)
ROUND = _instruction("rint", np.rint)
ROUND_TO_FRACTION = Primitive(
    "round_to_fraction",
    lambda x, scale: ROUND.emit(x * scale) / scale,
    with_arrays(lambda x, scale: np.rint(x * scale) / scale),
    kinds=FLOATS,
    cost=6,
    derivatives=(zero,),
)
ROUND_TO_MULTIPLE = Primitive(
    "round_to_multiple",
    lambda x, scale: ROUND.emit(x / scale) * scale,
    with_arrays(lambda x, scale: np.rint(x / scale) * scale),
    kinds=FLOATS,
    cost=6,
    derivatives=(zero,),
)
FRAC = Primitive(
    "frac",
    lambda x: x - TRUNC.emit(x),
    with_arrays(lambda x: x - np.trunc(x)),
    kinds=FLOATS,
    cost=2,
    derivatives=(same,),
)
MANTISSA = Primitive("mantissa", maths.frexp_mantissa, kinds=FLOATS, cost=8)
EXPONENT = Primitive("exponent", maths.frexp_exponent, kinds=FLOATS, cost=8, result=dtypes.int32)
# The exponent is a whole number, which promotion has made a float.
LDEXP: Primitive = Primitive(
    "ldexp",
    lambda x, exponent: maths.ldexp(x, clamp(exponent, -4096.0, 4096.0).convert(dtypes.int32)),
    kinds=FLOATS,
    cost=20,
    derivatives=(lambda grad, y: apply(LDEXP, grad, y),),
)
NEXTAFTER = Primitive(
    "nextafter",
    maths.nextafter,
    kinds=FLOATS,
    cost=10,
    derivatives=(lambda grad, x, y: grad.where(x != y, 0), zero),
)
_NEXT_HALF = {
    half: Primitive(
        f"next_{half._name}",
        partial(_next_half, half, smallest),
        cost=15,
        derivatives=NEXTAFTER.derivatives,
    )
    for half, smallest in ((dtypes.float16, 2.0**-24), (dtypes.bfloat16, 2.0**-133))
}


def _to_whole(primitive: Primitive, input: Tensor) -> Tensor:
    return unchanged(input) if dtype_of(input)._is_integer else apply(primitive, input)


@op
def floor(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Round down.

    >>> rushlight.tensor([1.5, -1.5]).floor()
    tensor([ 1., -2.])
    """
    return _to_whole(FLOOR, input)


@op
def ceil(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Round up.

    >>> rushlight.tensor([1.5, -1.5]).ceil()
    tensor([ 2., -1.])
    """
    return _to_whole(CEIL, input)


@op
def trunc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Round toward zero.

    >>> rushlight.tensor([1.5, -1.5]).trunc()
    tensor([ 1., -1.])
    """
    return _to_whole(TRUNC, input)


@op
def round(input: Tensor, *, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    """Round to this many decimal places, with ties going to the even neighbour.

    >>> rushlight.tensor([0.5, 1.5, 2.5]).round()
    tensor([0., 2., 2.])
    >>> rushlight.tensor([3.14159]).round(decimals=2)
    tensor([3.1400])
    """
    if not operator.index(decimals):
        return _to_whole(ROUND, input)
    if not dtype_of(input).is_floating_point:
        raise NotImplementedError(f"decimals needs a float tensor, but got {input._spec.dtype}")
    primitive = ROUND_TO_FRACTION if decimals > 0 else ROUND_TO_MULTIPLE
    return apply(primitive, input, float(f"1e{abs(decimals)}"))


@op
def frac(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the fractional parts, which keep their signs.

    >>> rushlight.tensor([1.25, -2.5]).frac()
    tensor([ 0.2500, -0.5000])
    """
    return on_tensors(FRAC, input)


@composite
def _mantissa(input: Tensor, exponent: Tensor) -> Tensor:
    return apply(MANTISSA, input)


_mantissa.derivative("input")(lambda grad, exponent: apply(LDEXP, widen(grad), -exponent))


@composite
def _times_power_of_two(x: Tensor, y: Tensor) -> Tensor:
    return apply(MUL, x, apply(POW, 2.0, y))


_times_power_of_two.derivative("x")(lambda grad, y: grad * y.exp2().conj())
_times_power_of_two.derivative("y")(lambda grad, result: grad * result.conj() * math.log(2))


class Frexp(NamedTuple):
    mantissa: Tensor
    exponent: Tensor


@op
def frexp(input: Tensor, *, out: tuple[Tensor, Tensor] | None = None) -> Frexp:
    """Split floats into a mantissa, whose size is from 0.5 to under 1, and a power of two.

    >>> mantissa, exponent = rushlight.tensor([8.0, -0.75]).frexp()
    >>> mantissa, exponent
    (tensor([ 0.5000, -0.7500]), tensor([4, 0], dtype=torch.int32))
    """
    exponent = on_tensors(EXPONENT, input)
    return Frexp(_mantissa(input, exponent), exponent)


@op
def ldexp(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `input * 2 ** other`.

    >>> rushlight.tensor([0.5, 3.0]).ldexp(rushlight.tensor([4, -1]))
    tensor([8.0000, 1.5000])
    """
    own, others = promotion.floating(dtype_of(input)), promotion.floating(dtype_of(other))
    dtype = promotion.floating(result_type(input, other))
    if not others.is_complex:
        other = contiguous(other)  # So that the result has PyTorch's strides.
    if others is not other._spec.dtype and not own.is_complex:
        return cast(apply(LDEXP, widen(cast(input, own)), other), dtype)
    return cast(_times_power_of_two(widen(input), widen(cast(other, others))), dtype)


@op
def nextafter(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the next float after each element, in the direction of `other`.

    >>> rushlight.tensor([1.0]).nextafter(rushlight.tensor([2.0])) - 1
    tensor([1.1921e-07])
    """
    dtype = result_type(input, other)
    if dtype in dtypes.FLOAT8:
        raise NotImplementedError(f"{dtype} is not supported; step through its bits instead")
    if dtype._is_half and dtype_of(input) is not dtype_of(other):  # A 0-d operand is rounded too.
        input, other = cast(input, dtype), cast(other, dtype)
    return on_tensors(_NEXT_HALF.get(dtype, NEXTAFTER), input, other)


fix = trunc

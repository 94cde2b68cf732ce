"""Defines the primitives on complex operands, as real primitives of their parts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ..._core import dtypes
from ..._core.spec import spec_of
from ..._kernel.primitives import ADD, MUL, NEG, WHERE, Primitive
from ..._prims import Tensor, apply, cast, for_complex, join_parts, parts
from . import (
    arithmetic,
    bitwise,
    comparison,
    division,
    exponential,
    powers,
    selection,
    signs,
    trigonometric,
)
from . import complex_maths as formulas
from .common import with_arrays
from .complex_maths import Pair, add, divide, multiply

Formula = Callable[..., Pair]

# These take only exactly rounded steps, so NumPy can run them.
_RATIONAL: dict[Primitive, Formula] = {
    MUL: multiply,
    division.DIV: divide,
    powers.SQUARE: lambda z: multiply(z, z),
    powers.CUBE: lambda z: multiply(multiply(z, z), z),
    arithmetic.ADD_SCALED: lambda z, w, alpha: add(z, multiply(alpha, w)),
    arithmetic.ADDCMUL: lambda z, a, b, value: add(z, multiply(multiply(value, a), b)),
    arithmetic.ADDCDIV: lambda z, a, b, value: add(z, divide(multiply(value, a), b)),
    arithmetic.LERP: formulas.interpolate,
}
_KERNEL_ONLY: dict[Primitive, Formula] = {
    division.RECIPROCAL: formulas.reciprocal,
    division.SCALED_RECIPROCAL: lambda z, scale: multiply(formulas.reciprocal(z), scale),
    powers.INVERSE_SQUARE: lambda z: formulas.reciprocal(multiply(z, z)),
    powers.SQRT: formulas.sqrt,
    powers.RSQRT: lambda z: formulas.reciprocal(formulas.sqrt(z)),
    powers.POW: formulas.power,
    signs.SGN: formulas.sign,
    exponential.EXP: formulas.exp,
    exponential.EXP2: formulas.exp2,
    exponential.EXPM1: formulas.expm1,
    exponential.SIGMOID: formulas.sigmoid,
    exponential.LOG: formulas.log,
    exponential.LOG2: formulas.log2,
    exponential.LOG10: formulas.log10,
    exponential.LOG1P: formulas.log1p,
    exponential.LOGADDEXP: formulas.logaddexp,
    trigonometric.SIN: formulas.sin,
    trigonometric.COS: formulas.cos,
    trigonometric.TAN: formulas.tan,
    trigonometric.SINC: formulas.sinc,
    trigonometric.ASIN: formulas.asin,
    trigonometric.ACOS: formulas.acos,
    trigonometric.ATAN: formulas.atan,
    trigonometric.SINH: formulas.sinh,
    trigonometric.COSH: formulas.cosh,
    trigonometric.TANH: formulas.tanh,
    trigonometric.ASINH: formulas.asinh,
    trigonometric.ACOSH: formulas.acosh,
    trigonometric.ATANH: formulas.atanh,
}
# These test each part, and combine the two answers.
_TESTS = {
    comparison.EQ: bitwise.AND,
    comparison.NE: bitwise.OR,
    comparison.ISNAN: bitwise.OR,
    comparison.ISINF: bitwise.OR,
    comparison.ISFINITE: bitwise.AND,
}
_LOGICAL = (bitwise.LOGICAL_AND, bitwise.LOGICAL_OR, bitwise.LOGICAL_XOR, bitwise.LOGICAL_NOT)


def _joined(real: Tensor, imaginary: Tensor) -> Tensor:
    """Join two elementwise results, whose layout is the one that the complex result needs."""
    spec = real._spec
    return join_parts(real, imaginary, spec_of(spec.dtype.to_complex(), spec.shape, spec.strides))


def _part_of(formula: Formula, index: int, *values: Any) -> Any:
    return formula(*map(Pair, values[::2], values[1::2]))[index]


def _define(primitive: Primitive, formula: Formula, *, has_numpy: bool) -> None:
    """Make a primitive of each part of a formula. In one kernel the two share their steps."""

    def part(name: str, index: int) -> Primitive:
        emit = partial(_part_of, formula, index)
        numpy = with_arrays(emit) if has_numpy else None
        return Primitive(f"{primitive.name}_{name}", emit, numpy, cost=3 * primitive.cost)

    real, imaginary = part("real", 0), part("imag", 1)

    @for_complex(primitive)
    def rule(*operands: Tensor) -> Tensor:
        pieces = [piece for operand in operands for piece in parts(operand)]
        return _joined(apply(real, *pieces), apply(imaginary, *pieces))


def _each_part(primitive: Primitive, *operands: Tensor) -> list[Tensor]:
    return [apply(primitive, *pieces) for pieces in zip(*map(parts, operands), strict=True)]


def _partwise(primitive: Primitive, *operands: Tensor) -> Tensor:
    return _joined(*_each_part(primitive, *operands))


def _tested(primitive: Primitive, combine: Primitive, *operands: Tensor) -> Tensor:
    return apply(combine, *_each_part(primitive, *operands))


def _on_truth(primitive: Primitive, *operands: Tensor) -> Tensor:
    return apply(primitive, *[cast(operand, dtypes.bool_) for operand in operands])


for _primitive, _formula in (_RATIONAL | _KERNEL_ONLY).items():
    _define(_primitive, _formula, has_numpy=_primitive in _RATIONAL)
for _primitive in (ADD, arithmetic.SUB, NEG):
    for_complex(_primitive)(partial(_partwise, _primitive))
for _primitive, _combine in _TESTS.items():
    for_complex(_primitive)(partial(_tested, _primitive, _combine))
for _primitive in _LOGICAL:
    for_complex(_primitive)(partial(_on_truth, _primitive))


@for_complex(WHERE)
def _where(condition: Tensor, z: Tensor, w: Tensor) -> Tensor:
    (a, b), (c, d) = parts(z), parts(w)
    return _joined(apply(WHERE, condition, a, c), apply(WHERE, condition, b, d))


@for_complex(selection.NAN_TO_NUM)
def _nan_to_num(z: Tensor, *replacements: Tensor) -> Tensor:
    numbers = [parts(each)[0] for each in replacements]
    return _joined(*[apply(selection.NAN_TO_NUM, part, *numbers) for part in parts(z)])


@for_complex(signs.ABS)
def _abs(z: Tensor) -> Tensor:
    return apply(trigonometric.HYPOT, *parts(z))


@for_complex(signs.ANGLE)
def _angle(z: Tensor) -> Tensor:
    x, y = parts(z)
    return apply(trigonometric.ATAN2, y, x)

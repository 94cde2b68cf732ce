"""What the elementwise ops share: ways to define primitives, and checks on their arguments."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._core.dtypes import DType, Scalar
from ..._core.promotion import Promotion
from ..._dispatch import operator
from ..._kernel import builder, reductions
from ..._kernel.builder import Value
from ..._kernel.primitives import FLOATS, Primitive
from ..._prims import Operand, Tensor, apply, copy, reduce, result_spec

# The least size that rounds past the largest finite value of each float type.
OVERFLOWING = {
    dtypes.float8_e4m3fn: 464.0,
    dtypes.float8_e4m3fnuz: 248.0,
    dtypes.float8_e5m2: 61440.0,
    dtypes.float8_e5m2fnuz: 61440.0,
    dtypes.float8_e8m0fnu: 1.5 * 2.0**127,
    dtypes.float16: 65520.0,
    dtypes.bfloat16: (2 - 2.0**-8) * 2.0**127,
    dtypes.float32: (2 - 2.0**-24) * 2.0**127,
    dtypes.float64: 2**1024 - 2**970,
}


def select(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """Do `where` on a kernel's values or on NumPy's arrays."""
    if isinstance(condition, Value):
        return builder.where(condition, chosen, otherwise)
    return np.where(condition, chosen, otherwise)


def is_nan(x: Any) -> Any:
    """Test a kernel's value or a NumPy array."""
    return x.ne(x) if isinstance(x, Value) else x != x


def with_arrays(formula: Callable[..., Any]) -> Callable[..., None]:
    """Make a primitive's NumPy function from a formula whose operands have its result's type."""

    def run(*operands: Any) -> None:
        out = operands[-1]
        out[...] = formula(*[np.asarray(operand, out.dtype) for operand in operands[:-1]])

    return run


def from_formula(name: str, formula: Callable[..., Any], **fields: Any) -> Primitive:
    """Define a primitive by operators and `select`, which give the same bits in NumPy."""
    return Primitive(name, formula, with_arrays(formula), **fields)


def float_function(
    name: str, emit: Callable[..., Value], cost: int, *derivatives: Callable[..., Any] | None
) -> Primitive:
    """Define a maths function, which takes integers as floats."""
    return Primitive(
        name, emit, None, Promotion.INT_TO_FLOAT, FLOATS, cost, derivatives=derivatives
    )


def spread(*values: Value) -> list[Value]:
    """Give values the same number of lanes, as a variable that takes any of them needs."""
    lanes = max(value.lanes for value in values)
    return [value.splat(lanes) for value in values]


def dtype_of(tensor: Tensor) -> DType:
    """Return the type of an argument that may not be a number."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"expected a tensor, but got {type(tensor).__name__}")
    return tensor._spec.dtype


def on_tensors(primitive: Primitive, *tensors: Tensor) -> Tensor:
    """Apply a primitive to arguments that may not be numbers."""
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            dtype_of(tensor)
    return apply(primitive, *tensors)


def check_either_is_tensor(first: Operand, second: Operand) -> None:
    if not (isinstance(first, Tensor) or isinstance(second, Tensor)):
        raise TypeError(f"expected at least one tensor, but got {first!r} and {second!r}")


def on_pair(primitive: Primitive, first: Operand, second: Operand) -> Tensor:
    """Apply a primitive to two arguments, of which one may be a number."""
    check_either_is_tensor(first, second)
    return apply(primitive, first, second)


def reflected(function: Callable[[Any, Any], Tensor]) -> Callable[[Tensor, Any], Tensor]:
    """Derive the operator that has the tensor on its right."""
    return operator(function, is_reflected=True)


def unchanged(tensor: Tensor) -> Tensor:
    """Return a copy that is laid out as an elementwise result."""
    return copy(tensor, result_spec([tensor], tensor._spec.dtype))


def constant_like(tensor: Tensor, number: Scalar, dtype: DType) -> Tensor:
    """Return a constant that is laid out as an elementwise result of `tensor`."""
    return copy(number, result_spec([tensor], dtype))


def all_true(mask: Tensor) -> Tensor:
    return reduce(reductions.MIN, mask, tuple(range(len(mask._spec.shape))), False)


def check_operand_fits(name: str, number: Any, dtype: DType) -> None:
    """Refuse a real number that overflows a type. An unsigned type takes negatives, which wrap.

    Unlike a fill, which `check_fits` guards, an operand may round down to the largest value.
    """
    if isinstance(number, Tensor | complex) or dtype is dtypes.bool_:
        return
    if dtype._is_integer:
        fits = (dtype._lowest or -dtype._highest) <= number <= dtype._highest
    else:
        fits = not OVERFLOWING[dtype.to_real()] <= abs(number) < math.inf
    if not fits:
        raise RuntimeError(f"{name} {number} cannot be converted to {dtype} without overflow")

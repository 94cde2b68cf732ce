"""The matrix product that every other product is written over."""

from __future__ import annotations

from ..._core import dtypes
from ..._core.dtypes import DType
from ..._core.spec import Spec
from ..._prims import Tensor, cast, copy, join_parts, parts, view
from ..._prims.products import Schemes, matmul, scheme_of
from ..checks import check_same_dtype
from ..precision import widen
from ..totals import total


def product(a: Tensor, b: Tensor, *, is_wide: bool = False) -> Tensor:
    """Return a new contiguous `a @ b`, for vectors, matrices and batches that broadcast.

    A wide product of a half type is left in float32.
    """
    left, right = a._spec, b._spec
    if not (left.shape and right.shape):
        raise RuntimeError(
            f"both operands must be at least 1-d, but have shapes {list(left.shape)} and "
            f"{list(right.shape)}"
        )
    check_factors(left, right)
    is_row, is_column = len(left.shape) == 1, len(right.shape) == 1
    a = view(a, (1, *left.shape), (0, *left.strides)) if is_row else a
    b = view(b, (*right.shape, 1), (*right.strides, 0)) if is_column else b
    if (depth := left.shape[-1]) != (other_depth := b._spec.shape[-2]):
        raise RuntimeError(
            f"shapes {list(left.shape)} and {list(right.shape)} cannot be multiplied, because the "
            f"inner sizes {depth} and {other_depth} differ"
        )
    dtype = dtypes.widened(left.dtype) if is_wide else left.dtype
    result: Tensor = matmul(a, b, dtype=dtype, schemes=(scheme_of(a), scheme_of(b)))
    if not (is_row or is_column):
        return result
    shape = result._spec.shape
    return view(result, shape[: -1 - is_row] + shape[-1:][is_column:], None)


def check_factors(a: Spec, b: Spec) -> None:
    check_same_dtype(a.dtype, b.dtype)
    if a.dtype is dtypes.bool_:
        raise NotImplementedError(f"{a.dtype} is not supported; cast the operands to numbers")


def sum_of_products(a: Tensor, b: Tensor, dims: tuple[int, ...]) -> Tensor:
    """Return the sum of `a * b` in their own type. Unlike `product`, this is deferred and fuses."""
    return cast(total(widen(a) * widen(b), dims), a._spec.dtype)


def _composed(a: Tensor, b: Tensor, *, dtype: DType, schemes: Schemes) -> Tensor:
    """Multiply operands that are empty or complex."""
    spec = matmul.describe(a._spec, b._spec, dtype=dtype, schemes=schemes)
    if not (a._spec.numel and b._spec.numel):
        return copy(0, spec)
    (a_real, a_imaginary), (b_real, b_imaginary) = parts(a), parts(b)
    real = product(a_real, b_real) - product(a_imaginary, b_imaginary)
    imaginary = product(a_real, b_imaginary) + product(a_imaginary, b_real)
    return join_parts(real, imaginary, spec)


matmul.composite = _composed

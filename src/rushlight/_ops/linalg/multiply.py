"""The matrix product that every other product is written over."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from ..._backends.cpu import launch
from ..._core import dtypes, layout
from ..._core.quiet import quietly
from ..._core.settings import settings
from ..._core.spec import Spec, spec_of
from ..._kernel.matmul import plan_matmul, takes_epilogue
from ..._kernel.routine import Routine
from ..._prims import Tensor, array_of, cast, copy, empty, join_parts, parts, view
from ..._prims.legacy import defer_product, is_on_gpu, new_array, run_routine
from ..._schedule.steps import Product
from ..checks import check_same_dtype
from ..precision import widen
from ..totals import total
from .gpu_products import gpu_product
from .packed_products import packed_product

_MOST_PLANS = 1 << 11
# BLAS's own threads would compete with the kernels', so it gets only work that it keeps on one.
_MOST_TINY_TERMS = 1 << 15
_MOST_TINY_ELEMENTS = 1 << 12
# In small tensors. A smaller result stays in the cache, so fusing would only add compiling.
_SMALLEST_DEFERRED = 64


def product(a: Tensor, b: Tensor, *, is_wide: bool = False) -> Tensor:
    """Return a new contiguous `a @ b`, for vectors, matrices and batches that broadcast.

    A wide product of a half type is left in float32.
    """
    is_packed = bool(a._storage.value.packed or b._storage.value.packed)
    return _plan(a._spec, b._spec, is_wide, is_packed, is_on_gpu(a))(a, b)


def check_factors(a: Spec, b: Spec) -> None:
    check_same_dtype(a.dtype, b.dtype)
    if a.dtype is dtypes.bool_:
        raise NotImplementedError(f"{a.dtype} is not supported; cast the operands to numbers")


def sum_of_products(a: Tensor, b: Tensor, dims: tuple[int, ...]) -> Tensor:
    """Return the sum of `a * b` in their own type. Unlike `product`, this is deferred and fuses."""
    return cast(total(widen(a) * widen(b), dims), a._spec.dtype)


@lru_cache(maxsize=_MOST_PLANS)
def _plan(
    a: Spec, b: Spec, is_wide: bool, is_packed: bool, is_gpu: bool
) -> Callable[[Tensor, Tensor], Tensor]:
    if not (a.shape and b.shape):
        raise RuntimeError(
            f"both operands must be at least 1-d, but have shapes {list(a.shape)} and "
            f"{list(b.shape)}"
        )
    check_factors(a, b)
    dtype, is_row, is_column = a.dtype, len(a.shape) == 1, len(b.shape) == 1
    left = spec_of(dtype, (1, *a.shape), (0, *a.strides)) if is_row else a
    right = spec_of(dtype, (*b.shape, 1), (*b.strides, 0)) if is_column else b
    (rows, depth), (other_depth, columns) = left.shape[-2:], right.shape[-2:]
    if depth != other_depth:
        raise RuntimeError(
            f"shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied, because the inner "
            f"sizes {depth} and {other_depth} differ"
        )
    batch = layout.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    shape = batch + (() if is_row else (rows,)) + (() if is_column else (columns,))
    spec = spec_of(dtypes.widened(dtype) if is_wide else dtype, shape)
    terms = math.prod((*batch, rows, depth, columns))
    if not terms:
        return lambda a, b: copy(0, spec)
    matrices = (
        left.broadcast_to((*batch, rows, depth)),
        right.broadcast_to((*batch, depth, columns)),
    )
    if is_packed and dtype is dtypes.float32:
        return partial(packed_product, matrices=matrices, spec=spec)
    if is_gpu:
        return partial(gpu_product, matrices=matrices, spec=spec)
    is_tiny = terms <= _MOST_TINY_TERMS and max(a.numel, b.numel) <= _MOST_TINY_ELEMENTS
    if is_tiny and settings.small and not dtype._is_half:
        return partial(_with_numpy, spec)
    if dtype.is_complex:
        return partial(_by_parts, spec)
    result = spec_of(spec.dtype, (*batch, rows, columns))
    routine = plan_matmul(launch.target(), *matrices, result)
    if spec.numel >= _SMALLEST_DEFERRED * settings.small and takes_epilogue(routine, columns):
        step = Product("matmul", result, matrices, 2 * depth, routine)
        return partial(_with_deferred_kernel, spec, step)
    return partial(_with_kernel, spec, routine)


settings.listeners.append(_plan.cache_clear)


def _with_numpy(spec: Spec, a: Tensor, b: Tensor) -> Tensor:
    result, out = new_array(spec)
    quietly(np.matmul, array_of(a), array_of(b), out)
    return result


def _by_parts(spec: Spec, a: Tensor, b: Tensor) -> Tensor:
    (a_real, a_imaginary), (b_real, b_imaginary) = parts(a), parts(b)
    real = product(a_real, b_real) - product(a_imaginary, b_imaginary)
    imaginary = product(a_real, b_imaginary) + product(a_imaginary, b_real)
    return join_parts(real, imaginary, spec)


def _with_kernel(spec: Spec, routine: Routine, a: Tensor, b: Tensor) -> Tensor:
    result = empty(spec)
    run_routine("matmul", routine, [a, b, result])
    return result


def _with_deferred_kernel(spec: Spec, step: Product, a: Tensor, b: Tensor) -> Tensor:
    return view(defer_product(step, a, b), spec.shape, None)

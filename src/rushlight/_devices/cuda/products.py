"""Matrix products on a GPU: floats go to cuBLAS, and integers to a generated kernel."""

from __future__ import annotations

from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

from ..._backends.cuda import blas
from ..._backends.cuda.blas import Factor
from ..._core import gpus
from ..._core.dtypes import FLOAT8, DType, bfloat16, float32
from ..._core.spec import Spec, spec_of
from ..._kernel.matmul.problem import accumulator, problem_of
from ..._kernel.primitives import MUL
from ..._kernel.reductions import SUM
from ..._kernel.routine import Routine
from ..._lazy.packed import unpacked
from ..._prims import (
    Tensor,
    apply,
    assign,
    broadcast,
    cast,
    contiguous,
    device_of,
    empty,
    make_ready,
    reduce,
    view,
    view_with,
)
from ..._prims.matrices import transposed
from ..._prims.products import Schemes, as_batches
from ..._prims.routines import Runner
from .. import quantized_products
from .library_calls import with_addresses
from .runners import kernel_runner

_LARGEST_SIZE = (1 << 31) - 1
_FIRST_WITH_BFLOAT16 = 80  # The compute capability.
_MOST_DECODED = 1 << 23  # Elements of a quantized matrix at a time.


def matmul(a: Spec, b: Spec, *, dtype: DType, schemes: Schemes, result: Spec) -> Runner | None:
    if not (result.numel and a.numel):
        return None
    matrices = as_batches(a, b, result)
    if any(schemes):
        by_blocks = partial(_by_decoded_blocks, matrices, result, schemes[1] is not None)
        return quantized_products.plan_matmul(_launcher, matrices, schemes, result, by_blocks)
    return partial(_multiply, matrices, result)


def int8_linear(x: Spec, weights: Spec, *, result: Spec) -> Runner:
    return quantized_products.plan_int8_linear(_launcher, x, weights, result)


def _launcher(name: str, routine: Routine, operands: tuple[Spec, ...], result: Spec) -> Runner:
    return kernel_runner(name, routine, result)


def _transposed_factor(rows: int, columns: int, down: int, across: int, step: int) -> Factor | None:
    """Describe a matrix's transpose to cuBLAS, if its strides allow that."""
    for operation, inner, inner_stride, outer, outer_stride in (
        (blas.PLAIN, columns, across, rows, down),
        (blas.TRANSPOSED, rows, down, columns, across),
    ):
        leading = outer_stride if outer > 1 else inner
        if (inner == 1 or inner_stride == 1) and inner <= leading <= _LARGEST_SIZE and step >= 0:
            return Factor(operation, leading, step)
    return None


@lru_cache(maxsize=1 << 11)
def _describe(a: Spec, b: Spec, out: Spec) -> tuple[Any, tuple[Factor | None, ...], bool]:
    """Return the sizes and factors of `b.T @ a.T`, and whether one stride steps through the batch.

    That product is what gives a row-major result.
    """
    problem = problem_of(a, b, out)
    rows, columns, depth, batch = problem.rows, problem.columns, problem.depth, problem.batch[0]
    factors = (
        _transposed_factor(depth.size, columns.size, depth.b, columns.b, batch.b),
        _transposed_factor(rows.size, depth.size, rows.a, depth.a, batch.a),
        _transposed_factor(rows.size, columns.size, rows.out, columns.out, batch.out),
    )
    return (columns.size, rows.size, depth.size, batch.size), factors, len(problem.batch) == 1


def _distinct(matrices: Tensor) -> Tensor:
    """Return a view with size 1 wherever the batch only repeats."""
    spec = matrices._spec
    batch = [size if step else 1 for size, step in zip(spec.shape[:-2], spec.strides, strict=False)]
    return view(matrices, (*batch, *spec.shape[-2:]), spec.strides)


def _dense(matrices: Tensor) -> Tensor:
    """Put the matrices end to end. Columns stay columns, so that the copy reads in order."""
    spec = matrices._spec
    if spec.strides[-2] == 1 and min(spec.shape[-2:]) > 1:
        return transposed(contiguous(transposed(matrices)))
    return contiguous(matrices)


def _packed_tightly(matrices: Tensor) -> Tensor:
    return broadcast(_dense(_distinct(matrices)), matrices._spec.shape)


def _evenly_spaced(matrices: Tensor) -> Tensor:
    """Copy a batch unless one stride steps through it. Heads split off by a transpose need that."""
    spec = _distinct(matrices)._spec
    axes = [axis for axis in zip(spec.shape[:-2], spec.strides, strict=False) if axis[0] > 1]
    is_even = all(outer == size * inner for (_, outer), (size, inner) in pairwise(axes))
    return matrices if is_even else _packed_tightly(matrices)


def _with_axis(tensor: Tensor, dim: int) -> Tensor:
    shape, strides = tensor._spec.shape, tensor._spec.strides
    return view(tensor, (*shape[:dim], 1, *shape[dim:]), (*strides[:dim], 0, *strides[dim:]))


def _by_kernel(a: Tensor, b: Tensor, spec: Spec) -> Tensor:
    rank, shape = len(spec.shape), (*a._spec.shape, spec.shape[-1])
    left, right = (cast(_distinct(each), accumulator(a._spec.dtype)) for each in (a, b))
    terms = broadcast(apply(MUL, _with_axis(left, rank), _with_axis(right, rank - 2)), shape)
    return view_with(cast(reduce(SUM, terms, (rank - 1,), False), spec.dtype), spec)


def _stand_in_type(factor: Tensor) -> DType | None:
    """Return a type that holds all of a factor's values, if cuBLAS cannot take its own."""
    if (dtype := factor._spec.dtype) is bfloat16:
        return float32 if gpus.capability(device_of(factor).index) < _FIRST_WITH_BFLOAT16 else None
    return bfloat16 if dtype in FLOAT8 else None


def _multiply(matrices: tuple[Spec, Spec], spec: Spec, a: Tensor, b: Tensor) -> Tensor:
    a, b = (unpacked(view_with(t, own)) for t, own in zip((a, b), matrices, strict=True))
    if (wider := _stand_in_type(a)) is not None:
        a, b = (broadcast(cast(_distinct(each), wider), each._spec.shape) for each in (a, b))
        return cast(_multiply((a._spec, b._spec), spec_of(float32, spec.shape), a, b), spec.dtype)
    sizes, (right, left, _), _ = _describe(a._spec, b._spec, spec)
    if spec.dtype._is_integer or max(sizes) > _LARGEST_SIZE:
        return _by_kernel(a, b, spec)
    a, b = a if left else _packed_tightly(a), b if right else _packed_tightly(b)
    sizes, factors, is_regular = _describe(a._spec, b._spec, spec)
    for arrange in _evenly_spaced, _dense:
        if not (is_regular and all(factors)):
            a, b = arrange(a), arrange(b)
            sizes, factors, is_regular = _describe(a._spec, b._spec, spec)
    result, types = empty(spec), (a._spec.dtype, spec.dtype)
    with_addresses(partial(blas.multiply, sizes, factors, types), [b, a], [result])  # type: ignore[arg-type]
    return result


def _by_decoded_blocks(
    matrices: tuple[Spec, Spec], spec: Spec, is_right: bool, a: Tensor, b: Tensor
) -> Tensor:
    """cuBLAS needs floats, so it gets a few of a large quantized factor's stored rows at a time."""
    *_, rows, columns = (packed := matrices[is_right]).shape
    if rows * columns <= _MOST_DECODED:
        return _multiply(matrices, spec, a, b)
    a, b = view_with(a, matrices[0]), view_with(b, matrices[1])
    dim = -2 if abs(packed.strides[-2]) >= abs(packed.strides[-1]) else -1
    size, result = packed.shape[dim], empty(spec)
    length = max(_MOST_DECODED * size // (rows * columns), 1)
    for start in range(0, size, length):
        part = start, min(length, size - start)
        if is_summed := (dim == -2) == is_right:
            left, right, target = a.narrow(-1, *part), b.narrow(-2, *part), result
        else:
            left, right = (a, b.narrow(dim, *part)) if is_right else (a.narrow(dim, *part), b)
            target = result.narrow(dim, *part)
        own = spec_of(spec.dtype, target._spec.shape)
        product = _multiply((left._spec, right._spec), own, left, right)
        assign(target, target + product if is_summed and start else product, is_fresh=True)
        make_ready(result)
    return result

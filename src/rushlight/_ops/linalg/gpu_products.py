"""Matrix products on a GPU: floats go to cuBLAS, and integers to a generated kernel."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

from ..._backends.cuda import blas
from ..._backends.cuda.blas import Factor
from ..._core.spec import Spec, spec_of
from ..._devices.cuda.library_calls import with_addresses
from ..._kernel.matmul.problem import accumulator, problem_of
from ..._lazy.packed import unpacked
from ..._prims import Tensor, cast, contiguous, empty, view, view_with
from ..indexing.offsets import unexpanded
from ..totals import total

_LARGEST_SIZE = (1 << 31) - 1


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


def _packed_tightly(matrices: Tensor) -> Tensor:
    """Copy matrices, but only once each if the batch repeats them."""
    shape = matrices._spec.shape
    distinct = unexpanded(matrices)
    return contiguous(distinct.expand(*distinct._spec.shape[:-2], *shape[-2:])).expand(shape)


def _by_kernel(a: Tensor, b: Tensor, spec: Spec) -> Tensor:
    working = accumulator(a._spec.dtype)
    terms = cast(unexpanded(a), working).unsqueeze(-1) * cast(unexpanded(b), working).unsqueeze(-3)
    terms = terms.expand(*a._spec.shape, b._spec.shape[-1])
    return view(cast(total(terms, (len(a._spec.shape) - 1,)), spec.dtype), spec.shape, None)


def gpu_product(a: Tensor, b: Tensor, matrices: tuple[Spec, Spec], spec: Spec) -> Tensor:
    """Return `a @ b`, where `matrices` are their views as batches."""
    a, b = (unpacked(view_with(t, own)) for t, own in zip((a, b), matrices, strict=True))
    out = spec_of(spec.dtype, (*a._spec.shape[:-1], b._spec.shape[-1]))
    sizes, (right, left, _), _ = _describe(a._spec, b._spec, out)
    if spec.dtype._is_integer or max(sizes) > _LARGEST_SIZE:
        return _by_kernel(a, b, spec)
    a, b = a if left else _packed_tightly(a), b if right else _packed_tightly(b)
    sizes, factors, is_regular = _describe(a._spec, b._spec, out)
    if not (is_regular and all(factors)):
        a, b = contiguous(a), contiguous(b)
        sizes, factors, _ = _describe(a._spec, b._spec, out)
    result, types = empty(spec), (a._spec.dtype, spec.dtype)
    with_addresses(partial(blas.multiply, sizes, factors, types), [b, a], [result])  # type: ignore[arg-type]
    return result

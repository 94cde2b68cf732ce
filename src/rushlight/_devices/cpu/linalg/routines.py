"""The prims that are one of LAPACK's routines, which overwrites column-major copies."""

from __future__ import annotations

from typing import Any

from ...._core.dtypes import DType, int32, int64
from ...._core.spec import Spec, spec_of
from ...._prims import Tensor, cast, copy, empty, join_parts, view
from ...._prims.linalg import Specs
from ...._prims.matrices import (
    by_columns,
    column_copy,
    column_major,
    hermitian,
    transposed,
    triangle,
)
from .fortran import Constant, Work, call, integer
from .stacks import stacked

Tensors = tuple[Tensor, ...]


def _triangle(upper: bool) -> str:
    return "U" if upper else "L"


def _integers(shape: tuple[int, ...]) -> Tensor:
    return copy(0, spec_of(integer(), shape))


def _complex_work(dtype: DType, size: int) -> list[Work]:
    """Return the real work array that only a routine's complex form takes."""
    return [Work(dtype.to_real(), size)] if dtype.is_complex else []


def _contiguous_copy(vectors: Tensor) -> Tensor:
    return copy(vectors, spec_of(vectors._spec.dtype, vectors._spec.shape))


def _unless_unwanted(matrices: Tensor, spec: Spec) -> Tensor:
    """Return some matrices, or an empty tensor that does not keep them alive."""
    return matrices if spec.numel else empty(spec)


@stacked
def cholesky(a: Tensor, *, upper: bool, result: Specs) -> Tensors:
    factor = triangle(a, upper)
    return factor, call("potrf", _triangle(upper), a._spec.shape[-1], factor)


@stacked
def cholesky_inverse(factor: Tensor, *, upper: bool, result: Spec) -> Tensor:
    half = column_copy(factor)
    call("potri", _triangle(upper), result.shape[-1], half)
    return hermitian(half, upper)


@stacked
def pivoted_cholesky(a: Tensor, *, upper: bool, tolerance: float, result: Specs) -> Tensors:
    factor, order, rank = triangle(a, upper), *[_integers(each.shape) for each in result[1:]]
    size, real = a._spec.shape[-1], a._spec.dtype.to_real()
    rest = Constant(real, tolerance), Work(real, 2 * size)
    call("pstrf", _triangle(upper), size, factor, order, rank, *rest)
    return factor, cast(order, int32), cast(rank, int32)


@stacked
def lu_factor(a: Tensor, *, result: Specs) -> Tensors:
    packed, swaps = column_copy(a), _integers(result[1].shape)
    info = call("getrf", *a._spec.shape[-2:], packed, swaps)
    return packed, cast(swaps, int32), info


@stacked
def ldl_factor(a: Tensor, *, is_hermitian: bool, result: Specs) -> Tensors:
    packed, swaps, spec = triangle(a, False), _integers(result[1].shape), a._spec
    name = "hetrf" if is_hermitian else "sytrf"
    info = call(name, "L", spec.shape[-1], packed, swaps, Work(spec.dtype))
    return packed, cast(swaps, int32), info


@stacked
def ldl_solve(
    packed: Tensor, swaps: Tensor, b: Tensor, *, is_hermitian: bool, result: Spec
) -> Tensor:
    solution, swaps = column_copy(b), _contiguous_copy(cast(swaps, integer()))
    name = "hetrs" if is_hermitian else "sytrs"
    call(name, "L", *result.shape[-2:], column_copy(packed), swaps, solution)
    return solution


@stacked
def triangular_solve(
    a: Tensor, b: Tensor, *, upper: bool, left: bool, is_unit: bool, result: Spec
) -> Tensor:
    spec, solution = a._spec, column_copy(b)
    is_turned = spec.is_contiguous and spec is not by_columns(spec)
    a = transposed(a) if is_turned else a if spec is by_columns(spec) else column_copy(a)
    forms = _triangle(upper != is_turned), "NT"[is_turned], "NU"[is_unit]
    if left and result.shape[-1] == 1:  # This routine does not pack the triangle first.
        call("trsv", *forms, result.shape[-2], a, view(solution, result.shape[:-1], None), 1)
    else:
        call("trsm", "RL"[left], *forms, *result.shape[-2:], Constant(spec.dtype, 1), a, solution)
    return solution


@stacked
def geqrf(a: Tensor, *, result: Specs) -> Tensors:
    packed, scales = column_copy(a), empty(result[1])
    call("geqrf", *a._spec.shape[-2:], packed, scales, Work(a._spec.dtype))
    return packed, scales


@stacked
def householder_product(reflectors: Tensor, scales: Tensor, *, result: Spec) -> Tensor:
    product, sizes = column_copy(reflectors), (*result.shape[-2:], scales._spec.shape[-1])
    call("orgqr", *sizes, product, _contiguous_copy(scales), Work(result.dtype))
    return product


@stacked
def ormqr(
    reflectors: Tensor, scales: Tensor, other: Tensor, *, left: bool, is_adjoint: bool, result: Spec
) -> Tensor:
    form = ("C" if result.dtype.is_complex else "T") if is_adjoint else "N"
    product, sizes = column_copy(other), (*result.shape[-2:], scales._spec.shape[-1])
    factors = column_copy(reflectors), _contiguous_copy(scales)
    call("ormqr", "RL"[left], form, *sizes, *factors, product, Work(result.dtype))
    return product


@stacked
def svd(a: Tensor, *, vectors: str, driver: str | None, result: Specs) -> Tensors:
    if driver is not None:
        raise RuntimeError(f"driver must be None on the CPU, not {driver!r}")
    (left, values, right), dtype = map(empty, result[:3]), a._spec.dtype
    sides, job = a._spec.shape[-2:], {"full": "A", "reduced": "S", "none": "N"}[vectors]
    least, most = sorted(sides)
    reals = 7 * least if job == "N" else least * max(5 * least + 7, 2 * most + 2 * least + 1)
    work = Work(dtype), *_complex_work(dtype, reals), Work(integer(), 8 * least)
    info = call("gesdd", job, *sides, column_copy(a), values, left, right, *work)
    return left, values, right, info


@stacked
def eigh(a: Tensor, *, upper: bool, has_vectors: bool, result: Specs) -> Tensors:
    values, vectors, dtype = empty(result[0]), column_copy(a), a._spec.dtype
    work = map(Work, dict.fromkeys([dtype, dtype.to_real(), integer()]))
    forms = "NV"[has_vectors], _triangle(upper), a._spec.shape[-1]
    info = call("syevd", *forms, vectors, values, *work)
    return values, _unless_unwanted(vectors, result[1]), info


@stacked
def geev(a: Tensor, *, has_vectors: bool, result: Specs) -> Tensors:
    dtype, (*batch, size) = a._spec.dtype, result[0].shape
    parts = [empty(spec_of(dtype, result[0].shape)) for _ in range(2 - dtype.is_complex)]
    left, right = empty(column_major(dtype, tuple(batch), size, 0)), empty(result[1])
    work = Work(dtype), *_complex_work(dtype, 2 * size)
    info = call("geev", "N", "NV"[has_vectors], size, column_copy(a), *parts, left, right, *work)
    return parts[0] if dtype.is_complex else join_parts(parts[0], parts[1], result[0]), right, info


@stacked
def least_squares(a: Tensor, b: Tensor, *, driver: str, cutoff: float, result: Specs) -> Tensors:
    dtype, (*batch, rows, columns) = a._spec.dtype, a._spec.shape
    factors, solution = column_copy(a), column_copy(b)
    system, least = (rows, columns, b._spec.shape[-1], factors, solution), min(rows, columns)
    rank, values = _integers(tuple(batch)), copy(0, result[3])
    cut = Constant(dtype.to_real(), cutoff), rank, Work(dtype)
    arguments: tuple[Any, ...]
    if driver == "gels":
        arguments = "N", *system, Work(dtype)
    elif driver == "gelsy":
        arguments = *system, _integers((*batch, columns)), *cut, *_complex_work(dtype, 2 * columns)
    elif driver == "gelss":
        arguments = *system, values, *cut, *_complex_work(dtype, 5 * least)
    else:
        types = [dtype.to_real(), integer()] if dtype.is_complex else [integer()]
        arguments = *system, values, *cut, *[Work(each, has_size=False) for each in types]
    info = call(driver, *arguments)
    return solution, _unless_unwanted(factors, result[1]), cast(rank, int64), values, info

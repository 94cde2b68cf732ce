"""Factorisations and solutions on a GPU.

cuSOLVER takes one matrix at a time. Batches of small ones go to the batched routines instead.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._backends.cuda import blas
from ..._core import dtypes, gpus
from ..._core.layout import Shape
from ..._core.native import address_of
from ..._core.spec import Spec, spec_of
from ..._kernel.elimination import plan_row_order
from ..._kernel.primitives import ADD, MUL
from ..._lazy.base import address_of as address
from ..._prims import Tensor, apply, copy, empty, make_ready, positions
from ..._prims.linalg import LinAlgError, Specs, statuses
from ..._prims.matrices import column_copy, transposed, triangle
from ..._prims.routines import Runner
from .library_calls import with_addresses, with_array
from .runners import kernel_runner

_FEWEST_BATCHED = 4
_LARGEST_BATCHED = 256

Tensors = tuple[Tensor, ...]


def _planner(function: Callable[..., Any]) -> Callable[..., Runner]:
    """Make a planner of a function that takes the operands, and the keywords of the prim."""
    return lambda *specs, **options: partial(function, **options)


def _vectors(tensor: Tensor) -> Tensor:
    return copy(tensor, spec_of(tensor._spec.dtype, tensor._spec.shape))


def _operation(dtype: dtypes.DType, is_adjoint: bool) -> int:
    if not is_adjoint:
        return blas.PLAIN
    return blas.ADJOINT if dtype.is_complex else blas.TRANSPOSED


def _suits_batching(batch: Shape, *sizes: int) -> bool:
    return math.prod(batch) >= _FEWEST_BATCHED and max(sizes) <= _LARGEST_BATCHED


def _pointers(tensor: Tensor, count: int) -> Tensor:
    """Return the address of each matrix."""
    make_ready(tensor)
    return apply(ADD, apply(MUL, positions(count), tensor._spec.nbytes // count), address(tensor))


def _for_each(solve: Callable[..., None], batch: Shape, tensors: Sequence[Tensor]) -> None:
    """Call a function with the addresses of each element of a batch, in new dense tensors."""
    count = math.prod(batch)

    def solve_all(*starts: int) -> None:
        steps = [tensor._spec.nbytes // count for tensor in tensors]
        for number in range(count):
            solve(*(start + number * step for start, step in zip(starts, steps, strict=True)))

    with_addresses(solve_all, [], tensors)


def _new_statuses(matrices: Tensor) -> Tensor:
    return copy(0, statuses(matrices._spec))


def _cusolver(name: str, dtype: dtypes.DType, arguments: tuple[int, ...], status: int) -> None:
    """Call a routine whose workspace comes after the arguments that decide its size."""
    work, length = blas.workspace(name, dtype, *arguments)
    blas.routine("cusolver", name, dtype)(*arguments, work.ptr, length, status)


def row_order(pivots: Spec, *, rows: int, is_undone: bool, result: Spec) -> Runner:
    return kernel_runner("row order", plan_row_order(pivots, rows, is_undone), result)


@_planner
def lu_factor(a: Tensor, *, result: Specs) -> Tensors:
    dtype, batch, (rows, columns) = a._spec.dtype, a._spec.shape[:-2], a._spec.shape[-2:]
    packed, pivots, info = column_copy(a), copy(0, result[1]), _new_statuses(a)
    count = math.prod(batch)

    def factor_all(pointers: int, _: int, swaps: int, status: int) -> None:
        blas.routine("cublas", "getrfBatched", dtype)(rows, pointers, rows, swaps, status, count)

    def factor(matrix: int, swaps: int, status: int) -> None:
        common = rows, columns, matrix, rows
        work, _ = blas.workspace("getrf", dtype, *common)
        blas.routine("cusolver", "getrf", dtype)(*common, work.ptr, swaps, status)

    if rows == columns and _suits_batching(batch, rows):
        with_addresses(factor_all, [_pointers(packed, count)], [packed, pivots, info])
    else:
        _for_each(factor, batch, [packed, pivots, info])
    return packed, pivots, info


@_planner
def triangular_solve(
    a: Tensor, b: Tensor, *, upper: bool, left: bool, is_unit: bool, result: Spec
) -> Tensor:
    dtype, batch, (rows, columns) = result.dtype, result.shape[:-2], result.shape[-2:]
    a, solution, size, count = column_copy(a), column_copy(b), a._spec.shape[-1], math.prod(batch)
    side, half = blas.LEFT if left else blas.RIGHT, blas.UPPER if upper else blas.LOWER
    one = np.ones(1, dtype._numpy)
    common = side, half, blas.PLAIN, int(is_unit), rows, columns, address_of(one)

    def solve_all(factors: int, sides: int, *_: int) -> None:
        blas.routine("cublas", "trsmBatched", dtype)(*common, factors, size, sides, rows, count)

    def solve(factor: int, side: int) -> None:
        blas.routine("cublas", "trsm", dtype)(*common, factor, size, side, rows)

    if _suits_batching(batch, rows, columns):
        with_addresses(solve_all, [_pointers(a, count), _pointers(solution, count), a], [solution])
    else:
        _for_each(solve, batch, [a, solution])
    return solution


@_planner
def cholesky(a: Tensor, *, upper: bool, result: Specs) -> Tensors:
    """The transpose of a Hermitian matrix's upper factor is the lower one of its transpose."""
    dtype, batch, size = a._spec.dtype, a._spec.shape[:-2], a._spec.shape[-1]
    lower, info = column_copy(transposed(a) if upper else a), _new_statuses(a)
    count = math.prod(batch)

    def factor_all(pointers: int, _: int, status: int) -> None:
        potrf = blas.routine("cusolver", "potrfBatched", dtype)
        potrf(blas.LOWER, size, pointers, size, status, count)

    def factor(matrix: int, status: int) -> None:
        _cusolver("potrf", dtype, (blas.LOWER, size, matrix, size), status)

    if _suits_batching(batch, size):
        with_addresses(factor_all, [_pointers(lower, count)], [lower, info])
    else:
        _for_each(factor, batch, [lower, info])
    return triangle(transposed(lower) if upper else lower, upper), info


@_planner
def geqrf(a: Tensor, *, result: Specs) -> Tensors:
    dtype, batch, (rows, columns) = a._spec.dtype, a._spec.shape[:-2], a._spec.shape[-2:]
    packed, tau = column_copy(a), copy(0, result[1])

    def factor(matrix: int, scales: int, status: int) -> None:
        common = rows, columns, matrix, rows
        work, length = blas.workspace("geqrf", dtype, *common)
        blas.routine("cusolver", "geqrf", dtype)(*common, scales, work.ptr, length, status)

    _for_each(factor, batch, [packed, tau, _new_statuses(a)])
    return packed, tau


@_planner
def householder_product(reflectors: Tensor, tau: Tensor, *, result: Spec) -> Tensor:
    (rows, columns), count, product = (
        result.shape[-2:],
        tau._spec.shape[-1],
        column_copy(reflectors),
    )

    def expand(matrix: int, scales: int, status: int) -> None:
        _cusolver("orgqr", result.dtype, (rows, columns, count, matrix, rows, scales), status)

    _for_each(expand, result.shape[:-2], [product, _vectors(tau), _new_statuses(product)])
    return product


@_planner
def ormqr(
    reflectors: Tensor, tau: Tensor, other: Tensor, *, left: bool, is_adjoint: bool, result: Spec
) -> Tensor:
    dtype, (rows, columns), product = result.dtype, result.shape[-2:], column_copy(other)
    size, count = reflectors._spec.shape[-2], tau._spec.shape[-1]
    forms = blas.LEFT if left else blas.RIGHT, _operation(dtype, is_adjoint)

    def multiply(matrix: int, scales: int, target: int, status: int) -> None:
        arguments = *forms, rows, columns, count, matrix, size, scales, target, rows
        _cusolver("ormqr", dtype, arguments, status)

    factors = column_copy(reflectors), _vectors(tau)
    _for_each(multiply, result.shape[:-2], [*factors, product, _new_statuses(other)])
    return product


def _iterated(name: str, a: Tensor, *arguments: Any) -> list[Tensor]:
    """Run one of `cupy.linalg`'s iterative functions, which say only that some matrix failed."""

    def decompose(array: Any) -> Any:
        with gpus.module("cupyx").errstate(linalg="raise"):
            results = getattr(gpus.module("cupy").linalg, name)(array, *arguments)
        return results if isinstance(results, tuple) else [results]

    try:
        return with_array(decompose, a)
    except np.linalg.LinAlgError:
        raise LinAlgError("a matrix is too ill-conditioned for the algorithm to converge") from None


@_planner
def svd(a: Tensor, *, vectors: str, driver: str | None, result: Specs) -> Tensors:
    """PyTorch's drivers are accepted, but CuPy chooses."""
    if vectors == "none":
        (values,) = _iterated("svd", a, False, False)
        return empty(result[0]), values, empty(result[2]), _new_statuses(a)
    left, values, right = _iterated("svd", a, vectors == "full", True)
    return column_copy(left), values, column_copy(right), _new_statuses(a)


@_planner
def eigh(a: Tensor, *, upper: bool, has_vectors: bool, result: Specs) -> Tensors:
    if not has_vectors:
        return _iterated("eigvalsh", a)[0], empty(result[1]), _new_statuses(a)
    values, vectors = _iterated("eigh", a)
    return values, column_copy(vectors), _new_statuses(a)

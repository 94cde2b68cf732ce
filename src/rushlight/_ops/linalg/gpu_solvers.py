"""Factorisations and solutions on a GPU, for operands that the public ops have checked.

cuSOLVER takes one matrix at a time. Batches of small ones go to the batched routines instead.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._backends.cuda import blas
from ..._core import dtypes, gpus
from ..._core.layout import Shape
from ..._core.native import address_of
from ..._core.spec import spec_of
from ..._devices.cuda.library_calls import with_addresses, with_array
from ..._lazy.base import address_of as address
from ..._prims import Tensor, assign, cast, copy, make_ready, positions
from .lapack import LinAlgError, check_finite, column_major, identities, sizes_of, statuses

_FEWEST_BATCHED = 4
_LARGEST_BATCHED = 256


def _columns(tensor: Tensor, batch: Shape | None = None) -> Tensor:
    """Return a column-major copy, which a routine may overwrite."""
    own, rows, columns = sizes_of(tensor)
    return copy(
        tensor, column_major(tensor._spec.dtype, own if batch is None else batch, rows, columns)
    )


def _vectors(tensor: Tensor, batch: Shape) -> Tensor:
    return copy(tensor, spec_of(tensor._spec.dtype, (*batch, tensor._spec.shape[-1])))


def _operation(dtype: dtypes.DType, is_adjoint: bool) -> int:
    if not is_adjoint:
        return blas.PLAIN
    return blas.ADJOINT if dtype.is_complex else blas.TRANSPOSED


def _suits_batching(batch: Shape, *sizes: int) -> bool:
    return math.prod(batch) >= _FEWEST_BATCHED and max(sizes) <= _LARGEST_BATCHED


def _pointers(tensor: Tensor, count: int) -> Tensor:
    """Return the address of each matrix."""
    make_ready(tensor)
    return positions(count) * (tensor._spec.nbytes // count) + address(tensor)


def _for_each(solve: Callable[..., None], batch: Shape, tensors: Sequence[Tensor]) -> None:
    """Call a function with the addresses of each element of a batch, in new dense tensors."""
    count = math.prod(batch)

    def solve_all(*starts: int) -> None:
        steps = [tensor._spec.nbytes // count for tensor in tensors]
        for number in range(count):
            solve(*(start + number * step for start, step in zip(starts, steps, strict=True)))

    if all(tensor._spec.numel for tensor in tensors):
        with_addresses(solve_all, [], tensors)


def _new_statuses(batch: Shape) -> Tensor:
    return copy(0, statuses(batch))


def _cusolver(name: str, dtype: dtypes.DType, arguments: tuple[int, ...], status: int) -> None:
    """Call a routine whose workspace comes after the arguments that decide its size."""
    work, length = blas.workspace(name, dtype, *arguments)
    blas.routine("cusolver", name, dtype)(*arguments, work.ptr, length, status)


def lu_factor(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    (batch, rows, columns), dtype, packed = sizes_of(a), a._spec.dtype, _columns(a)
    pivots, count = copy(0, spec_of(dtypes.int32, (*batch, min(rows, columns)))), math.prod(batch)
    info = _new_statuses(batch)

    def factor_all(pointers: int, _: int, swaps: int, status: int) -> None:
        blas.routine("cublas", "getrfBatched", dtype)(rows, pointers, rows, swaps, status, count)

    def factor(matrix: int, swaps: int, status: int) -> None:
        common = rows, columns, matrix, rows
        work, _ = blas.workspace("getrf", dtype, *common)
        blas.routine("cusolver", "getrf", dtype)(*common, work.ptr, swaps, status)

    if 0 < rows == columns and _suits_batching(batch, rows):
        with_addresses(factor_all, [_pointers(packed, count)], [packed, pivots, info])
    else:
        _for_each(factor, batch, [packed, pivots, info])
    return packed, pivots, info


def lu_solve(packed: Tensor, pivots: Tensor, b: Tensor, batch: Shape, adjoint: bool) -> Tensor:
    dtype, count, (size, width) = b._spec.dtype, math.prod(batch), b._spec.shape[-2:]
    packed, pivots, result = _columns(packed, batch), _vectors(pivots, batch), _columns(b, batch)
    form = _operation(dtype, adjoint)

    def solve_all(factors: int, sides: int, swaps: int, *_: int) -> None:
        status, getrs = np.zeros(1, np.int32), blas.routine("cublas", "getrsBatched", dtype)
        getrs(form, size, width, factors, size, swaps, sides, size, address_of(status), count)

    def solve(factor: int, swaps: int, side: int, status: int) -> None:
        getrs = blas.routine("cusolver", "getrs", dtype)
        getrs(form, size, width, factor, size, swaps, side, size, status)

    if result._spec.numel and _suits_batching(batch, size, width):
        pointers = [_pointers(each, count) for each in (packed, result)]
        with_addresses(solve_all, [*pointers, pivots, packed], [result])
    else:
        _for_each(solve, batch, [packed, pivots, result, _new_statuses(batch)])
    return result


def permutations(pivots: Tensor, rows: int, dtype: dtypes.DType) -> Tensor:
    """Return the matrices that undo row swaps. Solving with the identity only does the swaps."""
    *batch, count = pivots._spec.shape
    swaps = copy(positions(rows) + 1, spec_of(dtypes.int32, (*batch, rows)))
    assign(swaps[..., :count], pivots)
    identity = identities(spec_of(dtype, (rows, rows)))
    return lu_solve(identity, swaps, identity, tuple(batch), False).transpose(-2, -1)


def signed_diagonals(a: Tensor) -> Tensor:
    """Return numbers whose product along the last dimension is the determinant."""
    packed, pivots, _ = lu_factor(a)
    diagonal = packed.diagonal(0, -2, -1)
    return diagonal.where(pivots == positions(pivots._spec.shape[-1]) + 1, -diagonal)


def solve_triangular(
    a: Tensor, b: Tensor, batch: Shape, upper: bool, left: bool, is_unit: bool
) -> Tensor:
    dtype, count, (rows, columns) = b._spec.dtype, math.prod(batch), b._spec.shape[-2:]
    a, result, size = _columns(a, batch), _columns(b, batch), a._spec.shape[-1]
    side, triangle = blas.LEFT if left else blas.RIGHT, blas.UPPER if upper else blas.LOWER
    one = np.ones(1, dtype._numpy)
    common = side, triangle, blas.PLAIN, int(is_unit), rows, columns, address_of(one)

    def solve_all(factors: int, sides: int, *_: int) -> None:
        blas.routine("cublas", "trsmBatched", dtype)(*common, factors, size, sides, rows, count)

    def solve(factor: int, side: int) -> None:
        blas.routine("cublas", "trsm", dtype)(*common, factor, size, side, rows)

    if result._spec.numel and _suits_batching(batch, rows, columns):
        with_addresses(solve_all, [_pointers(a, count), _pointers(result, count), a], [result])
    else:
        _for_each(solve, batch, [a, result])
    return result


def cholesky(a: Tensor, upper: bool) -> tuple[Tensor, Tensor]:
    (batch, size, _), dtype, lower = sizes_of(a), a._spec.dtype, _columns(a.mH if upper else a)
    count, info = math.prod(batch), _new_statuses(batch)

    def factor_all(pointers: int, _: int, status: int) -> None:
        potrf = blas.routine("cusolver", "potrfBatched", dtype)
        potrf(blas.LOWER, size, pointers, size, status, count)

    def factor(matrix: int, status: int) -> None:
        _cusolver("potrf", dtype, (blas.LOWER, size, matrix, size), status)

    if size and _suits_batching(batch, size):
        with_addresses(factor_all, [_pointers(lower, count)], [lower, info])
    else:
        _for_each(factor, batch, [lower, info])
    if size:  # NaN may have been taken for a positive pivot.
        is_bad = lower.diagonal(0, -2, -1).isnan()
        first = cast(cast(is_bad, dtypes.uint8).argmax(-1) + 1, dtypes.int32)
        info = copy(first.where(is_bad.any(-1) & (info == 0), info), statuses(batch))
    return _columns(lower.tril().mH if upper else lower.tril()), info


def geqrf(a: Tensor) -> tuple[Tensor, Tensor]:
    (batch, rows, columns), dtype, packed = sizes_of(a), a._spec.dtype, _columns(a)
    tau = copy(0, spec_of(dtype, (*batch, min(rows, columns))))

    def factor(matrix: int, scales: int, status: int) -> None:
        common = rows, columns, matrix, rows
        work, length = blas.workspace("geqrf", dtype, *common)
        blas.routine("cusolver", "geqrf", dtype)(*common, scales, work.ptr, length, status)

    _for_each(factor, batch, [packed, tau, _new_statuses(batch)])
    return packed, tau


def expand_reflectors(reflectors: Tensor, tau: Tensor, columns: int) -> Tensor:
    (batch, rows, _), dtype, count = sizes_of(reflectors), tau._spec.dtype, tau._spec.shape[-1]
    result = copy(0, column_major(dtype, batch, rows, columns))
    assign(result[..., :count], reflectors[..., :count])

    def expand(matrix: int, scales: int, status: int) -> None:
        _cusolver("orgqr", dtype, (rows, columns, count, matrix, rows, scales), status)

    _for_each(expand, batch, [result, _vectors(tau, batch), _new_statuses(batch)])
    return result


def ormqr(reflectors: Tensor, tau: Tensor, other: Tensor, left: bool, transpose: bool) -> Tensor:
    (batch, rows, columns), dtype, result = sizes_of(other), other._spec.dtype, _columns(other)
    size, count = reflectors._spec.shape[-2], tau._spec.shape[-1]
    forms = blas.LEFT if left else blas.RIGHT, _operation(dtype, transpose)

    def multiply(matrix: int, scales: int, target: int, status: int) -> None:
        arguments = *forms, rows, columns, count, matrix, size, scales, target, rows
        _cusolver("ormqr", dtype, arguments, status)

    factors = _columns(reflectors), _vectors(tau, batch)
    _for_each(multiply, batch, [*factors, result, _new_statuses(batch)])
    return result


def _iterated(name: str, a: Tensor, *arguments: Any) -> list[Tensor]:
    """Run one of `cupy.linalg`'s iterative functions on matrices that have elements."""
    check_finite(a)

    def decompose(array: Any) -> Any:
        with gpus.module("cupyx").errstate(linalg="raise"):
            results = getattr(gpus.module("cupy").linalg, name)(array, *arguments)
        return results if isinstance(results, tuple) else [results]

    try:
        return with_array(decompose, a)
    except np.linalg.LinAlgError:
        raise LinAlgError("a matrix is too ill-conditioned for the algorithm to converge") from None


def svd(a: Tensor, full_matrices: bool) -> tuple[Tensor, Tensor, Tensor]:
    left, values, right = _iterated("svd", a, full_matrices, True)
    return _columns(left), values, _columns(right)


def svdvals(a: Tensor) -> Tensor:
    return _iterated("svd", a, False, False)[0]


def hermitian_eigen(a: Tensor, is_lower: bool, has_vectors: bool) -> list[Tensor]:
    """Return the eigenvalues, and then their vectors if those are wanted."""
    # The Jacobi routines that CuPy uses for batches may read both triangles.
    half = a.tril(-1) if is_lower else a.triu(1)
    whole = half + half.mH + a.diagonal(0, -2, -1).real.diag_embed()
    values, *vectors = _iterated("eigh" if has_vectors else "eigvalsh", whole)
    return [values, *map(_columns, vectors)]

"""Factorisations and solutions on a GPU, for operands that the public ops have checked.

cuSOLVER takes one matrix at a time. Batches of small ones go to the batched routines instead.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._backends.cpu.memory import address_of
from ..._backends.cuda import blas
from ..._core import dtypes, gpus
from ..._core.layout import Shape
from ..._core.spec import spec_of
from ..._graph import Tensor, assign, cast, copy, make_ready, positions
from ..._graph.host import address
from ..._graph.library_calls import with_addresses, with_array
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


def _suits_batching(batch: Shape, *sizes: int) -> bool:
    return math.prod(batch) >= _FEWEST_BATCHED and max(sizes) <= _LARGEST_BATCHED


def _pointers(tensor: Tensor, count: int) -> Tensor:
    """Return the address of each matrix."""
    make_ready(tensor)
    return positions(count) * (tensor._spec.nbytes // count) + address(tensor)


def _run(
    work: Callable[[Iterator[tuple[int, ...]]], None], batch: Shape, tensors: Sequence[Tensor]
) -> None:
    """Give a function the addresses, for each element of a batch, within new dense tensors."""
    count = math.prod(batch)
    steps = [tensor._spec.nbytes // max(count, 1) for tensor in tensors]

    def call(*starts: int) -> None:
        ranges = (range(a, a + count * step, step) for a, step in zip(starts, steps, strict=True))
        work(zip(*ranges, strict=True))

    if all(tensor._spec.numel for tensor in tensors):
        with_addresses(call, [], tensors)


def _solve_each(
    name: str,
    batch: Shape,
    tensors: Sequence[Tensor],
    arguments: Callable[..., tuple[tuple[int, ...], Callable[[int, int], tuple[int, ...]]]],
) -> Tensor:
    """Run a cuSOLVER routine that needs a workspace on each element, and return its statuses.

    `arguments` takes an element's addresses. It returns those for sizing the workspace, and a
    function that makes the routine's own, but for the status, from its address and length.
    """
    dtype, info = tensors[0]._spec.dtype, copy(0, statuses(batch))

    def work(elements: Iterator[tuple[int, ...]]) -> None:
        solve, memory, length = blas.routine("cusolver", name, dtype), None, 0
        for *addresses, status in elements:
            sizing, own = arguments(*addresses)
            if memory is None:
                memory, length = blas.workspace(name, dtype, *sizing)
            solve(*own(memory.ptr, length), status)

    _run(work, batch, [*tensors, info])
    return info


def lu_factor(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    (batch, rows, columns), dtype, packed = sizes_of(a), a._spec.dtype, _columns(a)
    pivots, count = copy(0, spec_of(dtypes.int32, (*batch, min(rows, columns)))), math.prod(batch)
    if 0 < rows == columns and _suits_batching(batch, rows):
        info = copy(0, statuses(batch))

        def factor_all(pointers: int, _: int, swaps: int, status: int) -> None:
            blas.routine("cublas", "getrfBatched", dtype)(
                rows, pointers, rows, swaps, status, count
            )

        with_addresses(factor_all, [_pointers(packed, count)], [packed, pivots, info])
        return packed, pivots, info

    def arguments(matrix: int, swaps: int) -> Any:
        common = rows, columns, matrix, rows
        return common, lambda memory, _: (*common, memory, swaps)

    return packed, pivots, _solve_each("getrf", batch, [packed, pivots], arguments)


def lu_solve(packed: Tensor, pivots: Tensor, b: Tensor, batch: Shape, adjoint: bool) -> Tensor:
    dtype, count, (size, width) = b._spec.dtype, math.prod(batch), b._spec.shape[-2:]
    packed, pivots, result = _columns(packed, batch), _vectors(pivots, batch), _columns(b, batch)
    form = blas.PLAIN if not adjoint else blas.ADJOINT if dtype.is_complex else blas.TRANSPOSED

    def solve_all(factors: int, sides: int, swaps: int, *_: int) -> None:
        status, solve = np.zeros(1, np.int32), blas.routine("cublas", "getrsBatched", dtype)
        solve(form, size, width, factors, size, swaps, sides, size, address_of(status), count)

    def solve_each(elements: Iterator[tuple[int, ...]]) -> None:
        solve = blas.routine("cusolver", "getrs", dtype)
        for factor, swaps, side, status in elements:
            solve(form, size, width, factor, size, swaps, side, size, status)

    if result._spec.numel and _suits_batching(batch, size, width):
        pointers = [_pointers(each, count) for each in (packed, result)]
        with_addresses(solve_all, [*pointers, pivots, packed], [result])
    else:
        _run(solve_each, batch, [packed, pivots, result, copy(0, statuses(batch))])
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

    def solve_each(elements: Iterator[tuple[int, ...]]) -> None:
        solve = blas.routine("cublas", "trsm", dtype)
        for factor, side in elements:
            solve(*common, factor, size, side, rows)

    if result._spec.numel and _suits_batching(batch, rows, columns):
        with_addresses(solve_all, [_pointers(a, count), _pointers(result, count), a], [result])
    else:
        _run(solve_each, batch, [a, result])
    return result


def cholesky(a: Tensor, upper: bool) -> tuple[Tensor, Tensor]:
    (batch, size, _), dtype, lower = sizes_of(a), a._spec.dtype, _columns(a.mH if upper else a)
    count = math.prod(batch)

    def factor_all(pointers: int, _: int, status: int) -> None:
        factor = blas.routine("cusolver", "potrfBatched", dtype)
        factor(blas.LOWER, size, pointers, size, status, count)

    def arguments(matrix: int) -> Any:
        common = blas.LOWER, size, matrix, size
        return common, lambda memory, length: (*common, memory, length)

    if size and _suits_batching(batch, size):
        info = copy(0, statuses(batch))
        with_addresses(factor_all, [_pointers(lower, count)], [lower, info])
    else:
        info = _solve_each("potrf", batch, [lower], arguments)
    if size:  # NaN may have been taken for a positive pivot.
        is_bad = lower.diagonal(0, -2, -1).isnan()
        first = cast(cast(is_bad, dtypes.uint8).argmax(-1) + 1, dtypes.int32)
        info = copy(first.where(is_bad.any(-1) & (info == 0), info), statuses(batch))
    return _columns(lower.tril().mH if upper else lower.tril()), info


def geqrf(a: Tensor) -> tuple[Tensor, Tensor]:
    (batch, rows, columns), packed = sizes_of(a), _columns(a)
    tau = copy(0, spec_of(a._spec.dtype, (*batch, min(rows, columns))))

    def arguments(matrix: int, scales: int) -> Any:
        common = rows, columns, matrix, rows
        return common, lambda memory, length: (*common, scales, memory, length)

    _solve_each("geqrf", batch, [packed, tau], arguments)
    return packed, tau


def expand_reflectors(reflectors: Tensor, tau: Tensor, columns: int) -> Tensor:
    (batch, rows, _), count = sizes_of(reflectors), tau._spec.shape[-1]
    result = copy(0, column_major(tau._spec.dtype, batch, rows, columns))
    assign(result[..., :count], reflectors[..., :count])

    def arguments(matrix: int, scales: int) -> Any:
        common = rows, columns, count, matrix, rows, scales
        return common, lambda memory, length: (*common, memory, length)

    _solve_each("orgqr", batch, [result, _vectors(tau, batch)], arguments)
    return result


def ormqr(reflectors: Tensor, tau: Tensor, other: Tensor, left: bool, transpose: bool) -> Tensor:
    (batch, rows, columns), result = sizes_of(other), _columns(other)
    size, count = reflectors._spec.shape[-2], tau._spec.shape[-1]
    adjoint = blas.ADJOINT if other._spec.dtype.is_complex else blas.TRANSPOSED
    forms = blas.LEFT if left else blas.RIGHT, adjoint if transpose else blas.PLAIN

    def arguments(matrix: int, scales: int, target: int) -> Any:
        common = *forms, rows, columns, count, matrix, size, scales, target, rows
        return common, lambda memory, length: (*common, memory, length)

    _solve_each("ormqr", batch, [_columns(reflectors), _vectors(tau, batch), result], arguments)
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

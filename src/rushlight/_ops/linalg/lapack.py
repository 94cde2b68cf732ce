"""Runs SciPy's LAPACK over batches of matrices, and turns its failures into errors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..._core import dtypes, layout
from ..._core.dtypes import Array, DType
from ..._core.layout import Shape
from ..._core.quiet import quietly
from ..._core.spec import Spec, spec_of
from ..._prims import Tensor, array_of, copy, empty, positions, view
from ..._prims.legacy import delivered, is_on_gpu, new_array
from .blas_threads import run_limited

Solver = Callable[..., Sequence[Any]]

_STACK_ELEMENTS = 1 << 16  # In one call. These stay in the cache, and Ctrl-C need not wait long.
_DTYPES = (dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128)


class LinAlgError(RuntimeError):
    """A matrix is singular, is not positive definite, or holds values that are not finite.

    >>> try:
    ...     rushlight.zeros(2, 2).inverse()
    ... except rushlight.linalg.LinAlgError as error:
    ...     print(error)
    inverse: the matrix is singular, since diagonal element 1 of its factor is zero
    """


def sizes_of(tensor: Tensor, name: str = "the input") -> tuple[Shape, int, int]:
    """Return the batch shape, rows and columns of a tensor of any type."""
    shape = tensor._spec.shape
    if len(shape) < 2:
        raise RuntimeError(f"{name} must be at least 2-d, but has shape {list(shape)}")
    return shape[:-2], shape[-2], shape[-1]


def square_sizes_of(tensor: Tensor, name: str = "the input") -> tuple[Shape, int]:
    batch, rows, columns = sizes_of(tensor, name)
    if rows != columns:
        raise RuntimeError(f"{name} must hold square matrices, not {rows} by {columns} ones")
    return batch, rows


def dtype_of(tensor: Tensor) -> DType:
    """Return a tensor's type, which must be one of LAPACK's."""
    dtype = tensor._spec.dtype
    if dtype not in _DTYPES:
        raise NotImplementedError(
            f"{dtype} is not supported; the allowed types are float32, float64, complex64 and "
            "complex128"
        )
    return dtype


@lru_cache(maxsize=1 << 10)
def column_major(dtype: DType, batch: Shape, rows: int, columns: int) -> Spec:
    *outer, across, down = layout.contiguous_strides((*batch, columns, rows))
    return spec_of(dtype, (*batch, rows, columns), (*outer, down, across))


def statuses(batch: Shape) -> Spec:
    """Return the spec of LAPACK's `info`, which is 0 for each matrix that succeeded."""
    return spec_of(dtypes.int32, batch)


def absent(dtype: DType) -> Tensor:
    """Return what stands for a result that was not asked for."""
    return empty(spec_of(dtype, (0,)))


def identities(spec: Spec) -> Tensor:
    """Return a new tensor of identity matrices."""
    rows, columns = spec.shape[-2:]
    return copy(with_column(positions(rows)) == positions(columns), spec)


def with_column(tensor: Tensor) -> Tensor:
    """View vectors as matrices of one column."""
    spec = tensor._spec
    return view(tensor, (*spec.shape, 1), (*spec.strides, 1))


def stack_of(tensor: Tensor, batch: Shape, rank: int = 2) -> Array:
    """Return matrices, or vectors if `rank` is 1, broadcast to a batch shape."""
    array = array_of(tensor)
    shape = batch + array.shape[-rank:]
    return array if shape == array.shape else np.broadcast_to(array, shape)


def for_each(
    solve: Solver, batch: Shape, operands: Sequence[Array], specs: Sequence[Spec]
) -> list[Tensor]:
    """Return tensors filled with what `solve` returns for the members of a batch.

    `solve` gets a stack of them at a time, as column-major copies that it may overwrite. LAPACK
    refuses empty operands, so those give zeros.
    """
    tensors, targets = zip(*map(new_array, specs), strict=True)
    sizes = [operand.size for operand in operands]
    if all(sizes):
        largest = max(sizes) // math.prod(batch)
        run_limited(partial(quietly, _loop, solve, batch, operands, targets, largest), largest)
    else:
        for target in targets:
            target[...] = 0
    return list(map(delivered, tensors))


def _loop(
    solve: Solver, batch: Shape, operands: Sequence[Array], targets: Sequence[Array], largest: int
) -> None:
    count, length = math.prod(batch), max(_STACK_ELEMENTS // largest, 1)
    stacks = [target.reshape(count, *target.shape[len(batch) :]) for target in targets]
    for start in range(0, count, length):
        part = slice(start, min(start + length, count))
        # Flattening a batch could copy all of a broadcast operand.
        chosen = np.unravel_index(np.r_[part], batch) if len(batch) > 1 else part if batch else None
        results = solve(*[_column_major_copy(operand[chosen]) for operand in operands])
        for stack, result in zip(stacks, results, strict=True):
            stack[part] = result


def _column_major_copy(stack: Array) -> Array:
    return stack.mT.copy().mT if stack.ndim == 3 else stack.copy()


def _raise_at_first(codes: Array, problem: str, error: type[RuntimeError]) -> None:
    if np.count_nonzero(codes):
        index = tuple(np.argwhere(codes)[0].tolist())
        place = index[0] if len(index) == 1 else index
        subject = f"batch element {place}" if index else "the matrix"
        raise error(f"{subject} {problem.format(codes[index])}")


def check_status(info: Tensor, problem: str, error: type[RuntimeError] = LinAlgError) -> None:
    """Raise for the first matrix that failed. `problem` may have a place for LAPACK's code."""
    if not is_on_gpu(info) or info.any():
        _raise_at_first(array_of(info), problem, error)


def check_nonsingular(info: Tensor) -> None:
    check_status(info, "is singular, since diagonal element {} of its factor is zero")


def check_converged(info: Tensor) -> None:
    check_status(info, "is too ill-conditioned for the algorithm to converge")


def check_finite(matrices: Array | Tensor) -> None:
    """Keep infinities and NaNs from the iterative routines, which they can hang or crash."""
    if isinstance(matrices, Tensor):
        if matrices.isfinite().all():
            return
        matrices = array_of(matrices)
    is_finite = np.isfinite(matrices)
    if not is_finite.all():
        problem = "holds an infinity or a NaN, but every element must be finite"
        _raise_at_first(np.asarray(~is_finite.all((-2, -1))), problem, LinAlgError)

"""The checks that the solvers share, and how they call their prims."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._core.dtypes import Array, DType
from ..._core.layout import Shape
from ..._core.spec import Spec, spec_of
from ..._prims import (
    Tensor,
    broadcast,
    check_none,
    clone,
    composite,
    copy,
    empty,
    is_followed,
    positions,
    view,
    view_with,
)
from ..._prims.linalg import LinAlgError
from ..._prims.routines import RoutinePrim

_DTYPES = (dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128)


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


def absent(dtype: DType) -> Tensor:
    """Return what stands for a result that was not asked for."""
    return empty(spec_of(dtype, (0,)))


def identities(spec: Spec) -> Tensor:
    """Return a new tensor of identity matrices."""
    return copy(on_diagonal(*spec.shape[-2:]), spec)


def on_diagonal(rows: int, columns: int) -> Tensor:
    """Say which elements of a matrix are on its diagonal."""
    return with_column(positions(rows)) == positions(columns)


def with_column(tensor: Tensor) -> Tensor:
    """View vectors as matrices of one column."""
    spec = tensor._spec
    return view(tensor, (*spec.shape, 1), (*spec.strides, 1))


def stack_of(matrices: Tensor, batch: Shape) -> Tensor:
    """View matrices with a batch shape that theirs broadcasts to."""
    shape = batch + matrices._spec.shape[-2:]
    return matrices if shape == matrices._spec.shape else broadcast(matrices, shape)


@composite
def _vacuous(zeros: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """Give the result of an empty problem derivatives of every order, which are all zero."""
    return view_with(zeros, zeros._spec)


@_vacuous.derivative("a", "b")
def _of_vacuous(grad: Tensor, result: Tensor, a_spec: Spec, b_spec: Spec) -> tuple[Tensor, ...]:
    zeros = [copy(0, spec_of(spec.dtype, spec.shape)) for spec in (a_spec, b_spec)]
    return tuple([_vacuous(each, grad, result) for each in zeros])


def solved(prim: RoutinePrim, *operands: Tensor, **options: Any) -> Any:
    """Call a prim, unless an operand is empty. LAPACK refuses those, so they give zeros."""
    specs = [operand._spec for operand in operands]
    if all(spec.numel for spec in specs):
        return prim(*operands, **options)
    result = prim.describe(*specs, **options)
    if isinstance(result, Spec):
        return _vacuous(copy(0, result), operands[0], operands[-1])
    return tuple([_vacuous(copy(0, spec), operands[0], operands[-1]) for spec in result])


def unsaved(result: Tensor, *operands: Tensor) -> Tensor:
    """Return a result that a rule saves only with the others, so that a program may change it."""
    return clone(result) if is_followed(*operands) else result


def _raise_at_first(problem: str, codes: Array) -> None:
    index = tuple(np.argwhere(codes)[0].tolist())
    place = index[0] if len(index) == 1 else index
    subject = f"batch element {place}" if index else "the matrix"
    raise LinAlgError(f"{subject} {problem.format(codes[index])}")


def check_status(info: Tensor, problem: str) -> None:
    """Raise for the first matrix that failed. `problem` may have a place for LAPACK's code."""
    check_none(info, partial(_raise_at_first, problem), info)


def check_nonsingular(info: Tensor) -> None:
    check_status(info, "is singular, since diagonal element {} of its factor is zero")


def check_converged(info: Tensor) -> None:
    check_status(info, "is too ill-conditioned for the algorithm to converge")


def check_finite(matrices: Tensor) -> None:
    """Keep infinities and NaNs from the iterative routines, which they can hang or crash."""
    is_bad = (~matrices.isfinite()).any((-2, -1))
    check_status(is_bad, "holds an infinity or a NaN, but every element must be finite")


def first_place(flags: Tensor) -> Tensor:
    """Return where each vector is first true, counted from 1, as LAPACK's codes are, or else 0."""
    return ((flags.byte().argmax(-1) + 1) * flags.any(-1)).int()

"""The shapes and triangles of matrices, for the linear algebra of both the ops and the devices."""

from __future__ import annotations

import operator
from functools import lru_cache

import numpy as np

from .._core import layout
from .._core.dtypes import DType, int32
from .._core.layout import Shape
from .._core.promotion import Promotion
from .._core.spec import Spec, spec_of
from .._kernel.primitives import INTEGERS, NEG, WHERE, Primitive
from .._lazy.base import Tensor
from .assembly import join_parts
from .elementwise import apply, copy
from .structural import positions
from .views import parts, view

_AT_MOST = Primitive("at_most", operator.le, np.less_equal, Promotion.TO_BOOL, INTEGERS)


@lru_cache(maxsize=1 << 10)
def column_major(dtype: DType, batch: Shape, rows: int, columns: int) -> Spec:
    *outer, across, down = layout.contiguous_strides((*batch, columns, rows))
    return spec_of(dtype, (*batch, rows, columns), (*outer, down, across))


def by_columns(matrices: Spec) -> Spec:
    return column_major(matrices.dtype, matrices.shape[:-2], *matrices.shape[-2:])


def column_copy(matrices: Tensor) -> Tensor:
    """Return a column-major copy, which a library may overwrite."""
    return copy(matrices, by_columns(matrices._spec))


def transposed(matrices: Tensor) -> Tensor:
    (*batch, rows, columns), (*outer, down, across) = matrices._spec.shape, matrices._spec.strides
    return view(matrices, (*batch, columns, rows), (*outer, across, down))


def _in_triangle(matrices: Tensor, upper: bool) -> Tensor:
    """Say which elements are in a triangle, which includes the diagonal."""
    height, width = matrices._spec.shape[-2:]
    rows, columns = view(positions(height, int32), (height, 1), None), positions(width, int32)
    return apply(_AT_MOST, rows, columns) if upper else apply(_AT_MOST, columns, rows)


def triangle(matrices: Tensor, upper: bool) -> Tensor:
    """Return a column-major copy with zeros outside one triangle."""
    return column_copy(apply(WHERE, _in_triangle(matrices, upper), matrices, 0))


def hermitian(matrices: Tensor, upper: bool) -> Tensor:
    """Return the column-major Hermitian matrices that one triangle describes."""
    spec, is_given = by_columns(matrices._spec), _in_triangle(matrices, upper)
    if not spec.dtype.is_complex:
        return copy(apply(WHERE, is_given, matrices, transposed(matrices)), spec)
    real, imaginary = parts(matrices)
    beside = apply(WHERE, transposed(is_given), 0, imaginary)
    mirrored = apply(WHERE, is_given, beside, apply(NEG, transposed(beside)))
    return join_parts(apply(WHERE, is_given, real, transposed(real)), mirrored, spec)

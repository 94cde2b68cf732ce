"""Solves large batches of tiny real systems in one kernel, where LAPACK would take them in turn."""

from __future__ import annotations

import math

from ..._core.layout import Shape
from ..._core.spec import Spec, spec_of
from ..._kernel.elimination import FEWEST, LARGEST, plan_elimination
from ..._prims import Tensor, empty
from ..._prims.legacy import is_on_gpu, run_routine
from .lapack import column_major, statuses


def suits(*operands: Tensor) -> bool:
    """Say whether these matrices, of which the first has the whole batch, are tiny and many."""
    first = operands[0]
    return (
        math.prod(first._spec.shape[:-2]) >= FEWEST
        and all(0 < each._spec.shape[-1] <= LARGEST for each in operands)
        and not (first._spec.dtype.is_complex or is_on_gpu(first))
    )


def solve(A: Tensor, B: Tensor) -> tuple[Tensor, Tensor]:
    """Return the solutions, and LAPACK's `info`."""
    spec = column_major(A._spec.dtype, A._spec.shape[:-2], *B._spec.shape[-2:])
    return _eliminate(A, B, spec)


def signed_diagonals(A: Tensor) -> Tensor:
    """Return a vector for each matrix, whose product is its determinant."""
    return _eliminate(A, None, spec_of(A._spec.dtype, A._spec.shape[:-1]))[0]


def _stacked(matrices: Tensor, batch: Shape) -> Tensor:
    sides = matrices._spec.shape[-2:]
    return matrices.expand(*batch, *sides).reshape(-1, *sides)


def _eliminate(A: Tensor, B: Tensor | None, spec: Spec) -> tuple[Tensor, Tensor]:
    batch = A._spec.shape[:-2]
    a = _stacked(A, batch)
    b = a if B is None else _stacked(B, batch)
    result, info = empty(spec), empty(statuses(batch))
    routine = plan_elimination(a._spec, None if B is None else b._spec)
    run_routine("eliminate", routine, [a, b, result, info])
    return result, info

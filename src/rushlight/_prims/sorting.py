"""The prims that put the last dimension in order, with NaN greatest and ties as they came.

Their rows have elements, and are of a real type that is not a half type. Where they return values,
either zero may stand for the other.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from .._core.dtypes import int64
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._lazy.base import Tensor
from .batches import aligned, expanded, take_batches
from .elementwise import contiguous
from .indexing import take_from_rows
from .routines import tensor_routine


@tensor_routine("sorting")
def argsort(rows: Spec, *, count: int, descending: bool) -> Spec:
    """Return the first `count`, which is not 0, of the positions that sort each row."""
    return spec_of(int64, (*rows.shape[:-1], count))


@tensor_routine("sorting")
def sort(rows: Spec) -> Spec:
    """Return each row in ascending order."""
    return spec_of(rows.dtype, rows.shape)


def _from_order(rows: Tensor, ranks: Tensor) -> Tensor:
    return take_from_rows(argsort(rows, count=rows._spec.shape[-1], descending=False), ranks)


@tensor_routine("sorting", composite=_from_order)
def argselect(rows: Spec, ranks: Spec) -> Spec:
    """Return what `argsort` gives at each row's own ranks, which are int64, and in range."""
    return spec_of(int64, (*rows.shape[:-1], ranks.shape[-1]))


def _from_sorted(rows: Tensor, ranks: Tensor) -> Tensor:
    return take_from_rows(sort(rows), ranks)


@tensor_routine("sorting", composite=_from_sorted)
def select(rows: Spec, ranks: Spec) -> Spec:
    """Do `argselect` for what `sort` gives."""
    return spec_of(rows.dtype, (*rows.shape[:-1], ranks.shape[-1]))


@tensor_routine("sorting")
def lexsort(matrix: Spec) -> Spec:
    """Return the positions that sort a matrix's columns, in which the last row counts most."""
    return spec_of(int64, matrix.shape[1:])


def _select_in_batches(prim: Any, batch: Shape, rows: Tensor, ranks: Tensor) -> Any:
    if ranks._spec.numel == ranks._spec.shape[-1]:
        return prim(rows, ranks.reshape(-1))
    rows = expanded(rows, batch)
    ranks = aligned(ranks, batch, len(rows._spec.shape))
    return prim(rows, contiguous(ranks.expand(*rows._spec.shape[:-1], -1)))


take_batches(argsort, sort)
argselect.batching(partial(_select_in_batches, argselect))  # type: ignore[attr-defined]
select.batching(partial(_select_in_batches, select))  # type: ignore[attr-defined]

"""Puts the last dimension in order, with NaN as the greatest value and ties as they came."""

from __future__ import annotations

from ..._core.dtypes import int64
from ..._core.layout import wrap_dim
from ..._core.spec import spec_of
from ..._prims import Tensor, empty, view
from ..._prims.sorting import argsort
from ..precision import widen
from .common import check_ordered


def to_rows(input: Tensor, dim: int) -> tuple[Tensor, int]:
    """Return a view with `dim` last, and `dim` counted from the front. A 0-d tensor is one row."""
    check_ordered(input)
    spec = input._spec
    dim = wrap_dim(dim, len(spec.shape))
    if not spec.shape:
        return view(input, (1,), None), dim
    return input if dim == len(spec.shape) - 1 else input.movedim(dim, -1), dim


def order(rows: Tensor, descending: bool = False, count: int | None = None) -> Tensor:
    """Return the positions that sort each row, or the first `count` of them."""
    *batch, length = rows._spec.shape
    count = length if count is None else count
    if not (count and rows._spec.numel):
        return empty(spec_of(int64, (*batch, count)))
    return argsort(widen(rows), count=count, descending=bool(descending))

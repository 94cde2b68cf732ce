"""Sums, norms and softmax over a sparse tensor's entries."""

from __future__ import annotations

import math
from typing import Any

from ..._core import layout
from ..._core.dtypes import DType, int64
from ..._dispatch import overridable
from ..._prims import Tensor
from ..reductions.norms import vector_norm as dense_norm
from .contents import contents_of
from .history import (
    Entries,
    built,
    distinct_entries,
    entries,
    is_masked,
    linked,
    ordered,
    shaped_like,
)
from .layouts import COO
from .pattern import Pattern


def _dims(input: Tensor, dim: Any) -> tuple[int, ...]:
    dims = () if dim is None else layout.wrap_dims(dim, input.ndim)
    return dims if dims and input.ndim else tuple(range(input.ndim))


def _summed(input: Tensor, dims: tuple[int, ...], keepdim: bool, dtype: DType | None) -> Tensor:
    contents = contents_of(input)
    if dtype is None:
        dtype = input.dtype if input.is_floating_point() or input.is_complex() else int64
    pattern, values = entries(input if input.dtype is dtype else ordered(COO, entries(input)))
    rank, values = len(pattern.sizes), values.to(dtype)
    if inner := [dim - rank + 1 for dim in dims if dim >= rank]:
        values = values.sum(inner, keepdim, dtype=dtype)
    kept = [dim for dim in range(rank) if dim not in dims]
    if not (kept or (keepdim and contents.form.is_compressed)):
        return values.sum(0, dtype=dtype)[(None,) * rank * bool(keepdim)]
    if not keepdim:
        return ordered(COO, Entries(pattern.along(kept), values))
    for dim in set(range(rank)).difference(kept):
        pattern = pattern.replaced(dim, [1], pattern.coordinates[dim] * 0)
    return shaped_like(contents, Entries(pattern, values).merged(), True)


def total(
    input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The sparse form of the op `sum`. The sum of everything has a dense gradient."""
    dims, shape = _dims(input, dim), input.shape
    if len(dims) < len(shape) or keepdim or is_masked(input):
        return _summed(input, dims, keepdim, dtype)
    result = _summed(input.detach(), dims, False, dtype)
    return linked("sum", result, (input, lambda grad: grad.expand(shape)))


@overridable
def sum(input: Tensor, dim: Any = None, dtype: DType | None = None) -> Tensor:
    """Add up along some dimensions, or all. The result is dense if no sparse one is left.

    The gradient is only for the entries that the tensor has.

    >>> rushlight.sparse.sum(rushlight.tensor([[0, 5], [6, 7]]).to_sparse(), 0).values()
    tensor([ 6, 12])
    """
    return _summed(input, _dims(input, dim), False, dtype)


def _all_values(input: Tensor, dim: Any, keepdim: bool) -> Tensor:
    """Return a vector of the values, with one zero if any element has no entry."""
    if len(_dims(input, dim)) < input.ndim or keepdim:
        raise NotImplementedError("on a sparse tensor, this reduces all dimensions and keeps none")
    values = distinct_entries(input).values.flatten()
    padded = values.new_zeros(min(len(values) + 1, input.numel()))
    padded[: len(values)] = values
    return padded


def any_true(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    return _all_values(input, dim, keepdim).any()


def vector_norm(
    input: Tensor, ord: float = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    return dense_norm(_all_values(input, dim, keepdim), ord, dtype=dtype)


def norm(
    input: Tensor, p: Any = "fro", dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    if p == "nuc":
        raise NotImplementedError("a sparse tensor has no nuclear norm; use to_dense() first")
    return vector_norm(input, 2 if p in (None, "fro") else p, dim, keepdim, dtype=dtype)


def _log_shares(pattern: Pattern, values: Tensor, dim: int) -> Tensor:
    lines = pattern.along([other for other in range(len(pattern.sizes)) if other != dim])
    if (merge := lines.merge()) is None:  # Each entry is alone on its line.
        return values.unsqueeze(0).log_softmax(0)[0]
    groups, shape = merge.groups, (merge.pattern.count, *values.shape[1:])
    places = groups.view(-1, *[1] * (values.ndim - 1)).expand_as(values)
    peaks = values.new_full(shape, -math.inf).scatter_reduce(0, places, values.detach(), "amax")
    shifted = values - peaks.index_select(0, groups)
    return shifted - merge.summed(shifted.exp()).log().index_select(0, groups)


def _softmax(input: Tensor, dim: int, dtype: DType | None, is_log: bool) -> Tensor:
    form, dim = contents_of(input).form, layout.wrap_dim(dim, input.ndim)
    pattern, values = distinct_entries(input if dtype is None else input.to(dtype))
    if not values.is_floating_point():
        raise NotImplementedError(f"softmax needs a floating-point tensor, not {values.dtype}")
    if dim >= (rank := len(pattern.sizes)):
        values = (values.log_softmax if is_log else values.softmax)(dim - rank + 1)
    else:
        logs = _log_shares(pattern, values.float() if values.dtype._is_half else values, dim)
        values = (logs if is_log else logs.exp()).to(values.dtype)
    return built(form, (pattern, values), True)


@overridable
def softmax(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """Do `softmax` over the entries alone, as if the other elements were minus infinity.

    >>> rushlight.sparse.softmax(rushlight.tensor([2.0, 0.0, 2.0]).to_sparse(), 0).to_dense()
    tensor([0.5000, 0.0000, 0.5000])
    """
    return _softmax(input, dim, dtype, False)


@overridable
def log_softmax(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """Return the logarithm of each entry of `softmax`.

    >>> rushlight.sparse.log_softmax(rushlight.tensor([2.0, 0.0, 2.0]).to_sparse(), 0).values()
    tensor([-0.6931, -0.6931])
    """
    return _softmax(input, dim, dtype, True)

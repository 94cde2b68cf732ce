"""Quantiles."""

from __future__ import annotations

import math

from ..._core.dtypes import Array, float32, float64, int64
from ..._dispatch import op
from ..._kernel.primitives import WHERE
from ..._prims import Tensor, apply, cast, check_none, from_array, is_followed
from ..._prims.indexing import take_from_rows
from ..._prims.sorting import argselect, select
from ..checks import check_choice
from ..layouts import finish
from ..shaping import cat
from .common import reduced_dims, reduced_shape
from .ordering import to_rows

_INTERPOLATIONS = ("linear", "lower", "higher", "midpoint", "nearest")
_EXACT_IN_FLOAT32 = 1 << 24


def _check_fractions(fractions: Array) -> None:
    for fraction in fractions.flat:
        if not 0 <= fraction <= 1:
            raise RuntimeError(f"q holds {fraction:g}, but it must be from 0 to 1")


def _fractions(input: Tensor, q: float | Tensor) -> Tensor:
    dtype = input._spec.dtype
    if dtype not in (float32, float64):
        raise RuntimeError(f"the type must be {float32} or {float64}, but it is {dtype}")
    if not input._spec.numel:
        raise RuntimeError(f"the input must have an element, but its shape is {list(input.shape)}")
    if isinstance(q, list | tuple):
        raise TypeError(f"q must be a number or a tensor, not a {type(q).__name__}")
    if not isinstance(q, Tensor):
        q = from_array(float(q), dtype)
    elif len(q._spec.shape) > 1 or q._spec.dtype is not dtype:
        raise RuntimeError(
            f"q must be a number or a vector of {dtype}, but it has shape {list(q.shape)} and type "
            f"{q.dtype}"
        )
    check_none(~((q >= 0) & (q <= 1)), _check_fractions, q)
    return q


def _at_ranks(rows: Tensor, ranks: Tensor) -> Tensor:
    """Only a gradient needs the positions, which take longer to find than the values."""
    if is_followed(rows):
        return take_from_rows(rows, argselect(rows, ranks))
    return select(rows, ranks)


def _quantiles(
    input: Tensor,
    q: float | Tensor,
    dim: int | None,
    keepdim: bool,
    interpolation: str,
    skips_nan: bool,
) -> Tensor:
    check_choice("interpolation", interpolation, _INTERPOLATIONS, RuntimeError)
    q = _fractions(input, q)
    rows = input.reshape(-1) if dim is None else to_rows(input, dim)[0]
    length = rows._spec.shape[-1]
    counts = (rows == rows).sum(-1, True)
    last = (counts - 1).clamp(min=0) if skips_nan else counts.new_full(counts.shape, length - 1)
    ranks = cast(q, float64 if length > _EXACT_IN_FLOAT32 else q.dtype).reshape(-1) * last
    if interpolation in ("lower", "higher"):
        ranks = ranks.floor() if interpolation == "lower" else ranks.ceil()
    elif interpolation == "nearest":
        ranks = ranks.round()
    below = cast(ranks, int64)
    if interpolation in ("linear", "midpoint"):
        lower, upper = _at_ranks(rows, cat([below, cast(ranks.ceil(), int64)], -1)).chunk(2, -1)
        weight = cast(ranks - below, q.dtype) if interpolation == "linear" else 0.5
        result = lower.lerp(upper, weight)
    else:
        result = _at_ranks(rows, below)
    if not skips_nan:
        result = apply(WHERE, counts < length, math.nan, result)
    shape = reduced_shape(input, reduced_dims(input, dim), keepdim)
    result = finish(result, q.dtype).view(shape + q._spec.shape)
    return result.movedim(-1, 0) if q._spec.shape else result


@op
def quantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
) -> Tensor:
    """Return the value that a fraction `q` of the elements lie below, along `dim` or in all.

    A vector `q` adds a first dimension. Between two elements, `interpolation` is "linear", "lower",
    "higher", "midpoint" or "nearest".

    >>> rushlight.tensor([4.0, 1.0, 2.0]).quantile(0.75)
    tensor(3.)
    """
    return _quantiles(input, q, dim, keepdim, interpolation, skips_nan=False)


@op
def nanquantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
) -> Tensor:
    """Do `quantile`, leaving out NaN.

    >>> rushlight.tensor([4.0, rushlight.nan, 2.0]).nanquantile(0.5)
    tensor(3.)
    """
    return _quantiles(input, q, dim, keepdim, interpolation, skips_nan=True)

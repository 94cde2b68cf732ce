"""Looking up bags of rows, and reducing each bag to one row."""

from __future__ import annotations

import math
from typing import Any

from ..._core import dtypes
from ..._dispatch import op
from ..._prims import Tensor, cast, check_none, detached, positions
from ..checks import check_choice, check_floating
from ..indexing import searchsorted
from ..indexing.keys import index_type
from ..precision import widen
from .common import check_operand_dtypes
from .layers import embedding


def _refuse_offsets(offsets: Any) -> None:
    raise RuntimeError(
        f"the offsets are {offsets}, but they must start at 0, never fall, and stay in the input"
    )


def _bag_numbers(offsets: Tensor, size: int, include_last_offset: bool) -> tuple[Tensor, int]:
    """Return each index's bag, and how many there are. What follows them is in one more."""
    if offsets.ndim != 1:
        raise ValueError(f"offsets has shape {list(offsets.shape)}, but it must be 1-d")
    if index_type(offsets) not in (dtypes.int64, dtypes.int32):
        raise RuntimeError(f"the offsets have type {offsets.dtype}, but must be int64 or int32")
    if (count := len(offsets) - include_last_offset) < 0:
        raise RuntimeError("include_last_offset needs at least one offset")
    starts = cast(offsets, dtypes.int64)
    steps = starts.diff(prepend=starts.new_zeros(1))
    is_wrong = (steps < 0) | (starts > size) | ((positions(len(starts)) == 0) & (starts != 0))
    check_none(is_wrong, _refuse_offsets, starts)
    return (searchsorted(starts, positions(size), right=True) - 1).clamp(min=0), count


def _first_maxima(rows: Tensor, bags: Tensor, count: int) -> Tensor:
    """Of those that tie, only the first gets a gradient. An empty bag gives zeros."""
    (size, width), values, places = rows.shape, detached(rows), bags[:, None].expand_as(rows)
    if not size:
        return rows.new_zeros(count, width).index_add(0, bags, rows)
    best = values.new_full((count, width), -math.inf).scatter_reduce(0, places, values, "amax")
    winners = positions(size)[:, None].where((values == best[bags]) | values.isnan(), size)
    first = winners.new_full((count, width), size).scatter_reduce(0, places, winners, "amin")
    return rows.gather(0, first.clamp(max=size - 1)).where(first < size, 0)


def _check_options(input: Tensor, offsets: Any, mode: str, weights: Any, *unfit: bool) -> None:
    check_choice("mode", mode, ("sum", "mean", "max"))
    if input.ndim != (2 if offsets is None else 1):
        raise ValueError(
            f"the input has shape {list(input.shape)}, but must be 1-d with offsets, or 2-d without"
        )
    if weights is not None and weights.shape != input.shape:
        raise ValueError(f"per_sample_weights must have the input's shape, {list(input.shape)}")
    if mode == "max" and any(unfit):
        raise ValueError("the mode 'max' allows neither scale_grad_by_freq nor sparse")
    if weights is not None and mode != "sum":
        raise NotImplementedError(f"per_sample_weights needs the mode 'sum', not {mode!r}")


@op
def _reduce_bags(
    rows: Tensor,
    input: Tensor,
    offsets: Tensor | None,
    mode: str,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
) -> Tensor:
    dtype, wide = check_floating(rows.dtype), widen(rows)
    check_operand_dtypes(rows, per_sample_weights=per_sample_weights)
    wide = wide if per_sample_weights is None else wide * per_sample_weights[..., None]
    counts = input != (-1 if padding_idx is None else padding_idx)
    if offsets is None and mode != "max":
        sums, sizes = wide.where(counts[..., None], 0).sum(1), counts.sum(1)
    else:
        if offsets is None:
            bags, count = positions(len(input))[:, None].expand_as(input).flatten(), len(input)
        else:
            bags, count = _bag_numbers(offsets, len(input), include_last_offset)
        bags, wide = bags.where(counts.flatten(), count), wide.flatten(0, -2)
        if mode == "max":
            return cast(_first_maxima(wide, bags, count + 1)[:count].clone(), dtype)
        sums = wide.new_zeros(count + 1, wide.size(1)).index_add(0, bags, wide)[:count].clone()
        sizes = bags.new_zeros(count + 1).index_add(0, bags, bags.new_ones(bags.shape))[:count]
    return cast(sums if mode == "sum" else sums / sizes.clamp(min=1)[:, None], dtype)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """Do `embedding`, and return the "sum", "mean" or "max" of each bag's rows.

    The bags are a matrix's rows, or the parts of a vector that start at `offsets`. Any index that
    is `padding_idx` is left out.

    >>> indices, offsets = rushlight.tensor([0, 1, 1]), rushlight.tensor([0, 2])
    >>> rushlight.nn.functional.embedding_bag(indices, rushlight.eye(2), offsets)
    tensor([[0.5000, 0.5000],
            [0.0000, 1.0000]])
    """
    _check_options(input, offsets, mode, per_sample_weights, scale_grad_by_freq, sparse)
    if weight.ndim != 2:
        raise ValueError(f"the weight has shape {list(weight.shape)}, but it must be 2-d")
    if padding_idx is not None and not -len(weight) <= padding_idx < len(weight):
        raise RuntimeError(f"padding_idx is {padding_idx}, but the weight has {len(weight)} rows")
    skipped = padding_idx if sparse else None  # Or the gradient would have a row of zeros for it.
    rows = embedding(input, weight, skipped, max_norm, norm_type, scale_grad_by_freq, sparse)
    padding = None if padding_idx is None else padding_idx % len(weight)
    return _reduce_bags(
        rows, input, offsets, mode, per_sample_weights, bool(include_last_offset), padding
    )

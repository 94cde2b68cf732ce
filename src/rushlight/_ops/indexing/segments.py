"""Reducing runs of neighbouring slices."""

from __future__ import annotations

import math
from typing import Any

from ..._core import layout
from ..._core.dtypes import Scalar, int32, int64
from ..._dispatch import op
from ..._prims import Tensor, cast, check_none, positions
from ..checks import check_choice, check_floating
from ..precision import widen
from .searching import searchsorted

__all__ = ["segment_reduce"]

_EMPTY = {"sum": 0, "mean": 0, "prod": 1, "amax": -math.inf, "amin": math.inf}


def _refuse(ends: Any) -> None:
    raise RuntimeError(
        f"the segments' offsets are {ends}, but they must never fall and must stay in the data, "
        "and lengths must add up to its size"
    )


def _offsets(data: Tensor, lengths: Any, offsets: Any, axis: int, unsafe: bool) -> Tensor:
    given = lengths if offsets is None else offsets
    if given is None:
        raise RuntimeError("either lengths or offsets must be defined")
    if given.dtype not in (int32, int64) or given.shape[:-1] != data.shape[:axis] or not given.ndim:
        raise RuntimeError(
            f"the segments are {given._spec}, but must be int32 or int64, and match the data's "
            f"shape {list(data.shape)} up to axis {axis}, which must be their last"
        )
    ends, size = cast(given, int64), data.size(axis)
    if offsets is None:
        ends = (
            ends.new_zeros(*ends.shape[:-1], ends.size(-1) + 1)
            .slice_scatter(ends, -1, 1)
            .cumsum(-1)
        )
        if not unsafe:
            check_none(ends[..., -1] != size, _refuse, ends)
    check_none((ends.diff(prepend=ends[..., :1] * 0) < 0) | (ends > size), _refuse, ends)
    return ends


@op
def segment_reduce(
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    indices: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: Scalar | None = None,
) -> Tensor:
    """Take the "sum", "mean", "prod", "max" or "min" of each run of slices along an axis.

    The runs have some `lengths`, or lie between `offsets`. Each starts from `initial`.

    >>> rushlight.segment_reduce(rushlight.arange(4.0), "sum", lengths=rushlight.tensor([3, 0, 1]))
    tensor([3., 0., 3.])
    """
    check_choice("reduce", reduce, (*_EMPTY, "max", "min"), RuntimeError)
    if indices is not None:
        raise NotImplementedError("segments cannot be given as indices; give lengths or offsets")
    reduce = f"a{reduce}" if reduce in ("max", "min") else reduce
    dtype, axis = check_floating(data.dtype), layout.wrap_dim(axis, data.ndim)
    ends, wide = _offsets(data, lengths, offsets, axis, unsafe), widen(data)
    rest, count = [1] * (data.ndim - axis - 1), ends.size(-1) - 1
    # What lies before the first run, and after the last, goes to a place of its own.
    places = positions(data.size(axis)).expand(data.shape[: axis + 1])
    places = searchsorted(ends, places, right=True).view(*places.shape, *rest).expand_as(data)
    blank = wide.new_full((*data.shape[:axis], count + 2, *data.shape[axis + 1 :]), _EMPTY[reduce])
    result = blank.scatter_reduce(axis, places, wide, "sum" if reduce == "mean" else reduce)
    result = result.narrow(axis, 1, count).clone()
    if initial is not None and reduce in ("amax", "amin"):
        result = result.masked_fill(
            result < initial if reduce == "amax" else result > initial, initial
        )
    elif initial is not None:
        result = result * initial if reduce == "prod" else result + initial
    if reduce == "mean":
        sizes = ends.diff().view(*ends.shape[:-1], count, *rest)
        result = result / (sizes if initial is None else sizes.clamp(min=1))
    return cast(result, dtype)

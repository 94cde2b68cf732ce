"""NumPy's reductions and scans as ops, with NumPy's parameters and result types."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..._core import dtypes
from ..._core.dtypes import DType
from ..._prims import Tensor
from .arrays import dtype_from
from .through_numpy import NoMapping

Mapped = Callable[..., Tensor]
Dimensions = tuple[int, ...]


@cache
def _usual_dtype(function: Callable[..., Any], dtype: DType) -> DType:
    return dtypes.from_numpy(function(np.ones(1, dtypes.to_numpy(dtype))).dtype)


def _result_dtype(function: Callable[..., Any], a: Tensor, dtype: Any) -> DType:
    return _usual_dtype(function, a._spec.dtype) if dtype is None else dtype_from(dtype)


def _dimensions(a: Any, axis: Any, out: Any) -> Dimensions:
    """Return the dimensions to reduce. With none, or with nothing in them, the libraries differ."""
    if out is not None or not isinstance(a, Tensor) or not a._spec.numel:
        raise NoMapping
    rank = len(a._spec.shape)
    if not (found := normalize_axis_tuple(range(rank) if axis is None else axis, rank)):
        raise NoMapping
    return found


def _accumulating(function: Callable[..., Any], reduce: Mapped) -> Mapped:
    def mapped(
        a: Tensor, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False
    ) -> Tensor:
        dimensions = _dimensions(a, axis, out)
        wanted = _result_dtype(function, a, dtype)
        return reduce(a.to(wanted), dimensions, bool(keepdims)).to(wanted)

    return mapped


def _selecting(reduce: Mapped) -> Mapped:
    def mapped(a: Tensor, axis: Any = None, out: Any = None, keepdims: Any = False) -> Tensor:
        return reduce(a, _dimensions(a, axis, out), bool(keepdims))

    return mapped


def _locating(locate: Mapped) -> Mapped:
    def mapped(a: Tensor, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Tensor:
        _dimensions(a, axis, out)
        return locate(a, axis, bool(keepdims))

    return mapped


def _spreading(function: Callable[..., Any], spread: Mapped) -> Mapped:
    def mapped(
        a: Tensor,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: Any = False,
    ) -> Tensor:
        dimensions = _dimensions(a, axis, out)
        if not a._spec.dtype.is_complex:
            a = a.to(_result_dtype(function, a, dtype))
        elif dtype is not None:
            raise NoMapping
        return spread(a, dimensions, correction=ddof, keepdim=bool(keepdims))

    return mapped


def _scanning(function: Callable[..., Any], scan: Mapped) -> Mapped:
    def mapped(a: Tensor, axis: Any = None, dtype: Any = None, out: Any = None) -> Tensor:
        _dimensions(a, axis, out)
        source, dimension = (a.reshape(-1), 0) if axis is None else (a, axis)
        return scan(source, dimension, dtype=_result_dtype(function, a, dtype))

    return mapped


def _product(a: Tensor, dimensions: Dimensions, keepdim: bool) -> Tensor:
    for dimension in sorted(dimensions, reverse=True):
        a = a.prod(dimension, keepdim)
    return a


def _ignoring_nan(reduce: Mapped, identity: float) -> Mapped:
    def reduce_numbers(a: Tensor, dimensions: Dimensions, keepdim: bool) -> Tensor:
        if not a._spec.dtype.is_floating_point:
            return reduce(a, dimensions, keepdim)
        missing = a.isnan()
        found = reduce(a.masked_fill(missing, identity), dimensions, keepdim)
        return found.masked_fill(missing.all(dimensions, keepdim), math.nan)

    return reduce_numbers


def _method(name: str) -> Mapped:
    return lambda a, *args, **kwargs: getattr(a, name)(*args, **kwargs)


total = _accumulating(np.sum, _method("sum"))
product = _accumulating(np.prod, _product)
largest = _selecting(_method("amax"))
smallest = _selecting(_method("amin"))

MAPPED: dict[Callable[..., Any], Mapped] = {
    np.all: _selecting(lambda a, *rest: a.bool().all(*rest)),
    np.amax: largest,
    np.amin: smallest,
    np.any: _selecting(lambda a, *rest: a.bool().any(*rest)),
    np.argmax: _locating(_method("argmax")),
    np.argmin: _locating(_method("argmin")),
    np.cumprod: _scanning(np.cumprod, _method("cumprod")),
    np.cumsum: _scanning(np.cumsum, _method("cumsum")),
    np.max: largest,
    np.mean: _accumulating(np.mean, _method("mean")),
    np.min: smallest,
    np.nanmax: _selecting(_ignoring_nan(_method("amax"), -math.inf)),
    np.nanmean: _accumulating(np.nanmean, _method("nanmean")),
    np.nanmin: _selecting(_ignoring_nan(_method("amin"), math.inf)),
    np.nansum: _accumulating(np.nansum, _method("nansum")),
    np.prod: product,
    np.std: _spreading(np.std, _method("std")),
    np.sum: total,
    np.var: _spreading(np.var, _method("var")),
}

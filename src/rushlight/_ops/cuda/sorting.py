"""CuPy's stable sorts along the last dimension, of tensors that have elements."""

from __future__ import annotations

import math

from ..._core import gpus
from ..._devices.cuda.library_calls import with_array
from ..._prims import Tensor


def _through(name: str, tensor: Tensor) -> Tensor:
    return with_array(lambda array: [getattr(gpus.module("cupy"), name)(array)], tensor)[0]


def sorted_on_gpu(rows: Tensor) -> Tensor:
    """NaN comes last. CuPy sorts a single row by its bits, which puts a negative NaN first."""
    if rows._spec.dtype.is_floating_point:
        rows = rows.masked_fill(rows.isnan(), math.nan)
    return _through("sort", rows)


def order_on_gpu(keys: Tensor) -> Tensor:
    """Return the positions that sort each row of integers."""
    return _through("argsort", keys)


def column_order_on_gpu(matrix: Tensor) -> Tensor:
    """Return the positions that sort the columns of integers, by the last row first."""
    return _through("lexsort", matrix)

"""CuPy's stable sorts along the last dimension, of tensors that have elements. NaN comes last."""

from __future__ import annotations

from ..._core import gpus
from ..._graph import Tensor
from ..._graph.library_calls import with_array


def _through(name: str, tensor: Tensor) -> Tensor:
    return with_array(lambda array: [getattr(gpus.module("cupy"), name)(array)], tensor)[0]


def sorted_on_gpu(rows: Tensor) -> Tensor:
    return _through("sort", rows)


def order_on_gpu(rows: Tensor) -> Tensor:
    return _through("argsort", rows)


def column_order_on_gpu(matrix: Tensor) -> Tensor:
    """Return the positions that sort the columns, by the last row first."""
    return _through("lexsort", matrix)

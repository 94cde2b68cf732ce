"""What `map_batches` does on an executor: from Arrow to a tensor, through a function, and back."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._controls.controls import set_num_threads
from .._core import dtypes
from .._core.dtypes import Array, DType
from .._core.extras import require
from .._ops.creation.data import tensor as new_tensor
from .._tensor import Tensor

ELEMENT_TYPES = {
    "boolean": dtypes.bool_,
    "tinyint": dtypes.int8,
    "smallint": dtypes.int16,
    "int": dtypes.int32,
    "bigint": dtypes.int64,
    "float": dtypes.float32,
    "double": dtypes.float64,
}
_WIDER = {dtypes.uint8: dtypes.int16, dtypes.uint16: dtypes.int32, dtypes.uint32: dtypes.int64}


@dataclass(frozen=True)
class Job:
    """A function over a column. A size that `row_shape` leaves open is that of the first row."""

    function: Callable[[Tensor], Tensor]
    column: str
    dtype: DType
    row_shape: tuple[int | None, ...]

    def run(self, batches: Iterator[Any], dtype: np.dtype[Any], ndim: int) -> Iterator[Any]:
        """Map a task's batches to results of the type and rank that Spark was promised."""
        if not os.environ.get("RUSHLIGHT_NUM_THREADS"):
            # The executor's other cores are running other tasks.
            set_num_threads(require("pyspark", "spark").TaskContext.get().cpus())
        for batch in batches:
            results = self.compute(self.unpack(batch))
            if (results.dtype, results.ndim) != (dtype, ndim):
                raise ValueError(
                    f"map_batches: the function first returned {ndim}-d {dtype}, and now "
                    f"{results.ndim}-d {results.dtype}, but a column has one type"
                )
            yield _packed(results)

    def unpack(self, values: Any) -> Array:
        """Return nested Arrow lists as an array."""
        shape = [len(values)]
        for size in self.row_shape:
            self._refuse_nulls(values, is_row=len(shape) == 1)
            lengths = values.value_lengths().to_numpy()
            expected = int(lengths[:1].sum()) if size is None else size
            if (others := lengths[lengths != expected]).size:
                raise ValueError(
                    f"map_batches: column {self.column!r} is ragged: it has a length of "
                    f"{others[0]} where {expected} was expected; pad or filter the rows first"
                )
            shape.append(expected)
            values = values.flatten()
        self._refuse_nulls(values, is_row=False)
        return np.reshape(values.to_numpy(zero_copy_only=False), shape)

    def _refuse_nulls(self, values: Any, *, is_row: bool) -> None:
        if values.null_count:
            raise ValueError(
                f"map_batches: column {self.column!r} has a null "
                f"{'row' if is_row else 'inside a row'}, which a tensor cannot hold; drop or fill "
                "the nulls first"
            )

    def compute(self, rows: Array) -> Array:
        """Return the function's result, in a type that Spark has."""
        result: object = self.function(new_tensor(rows, self.dtype))
        if not isinstance(result, Tensor):
            raise TypeError(
                f"map_batches: the function must return a tensor, not {type(result).__name__}"
            )
        if result.shape[:1] != rows.shape[:1]:
            raise ValueError(
                f"map_batches: the function must return one result for each of the {len(rows)} "
                f"rows that it is given, but it returned shape {list(result.shape)}"
            )
        dtype = _WIDER.get(result.dtype) or dtypes.widened(result.dtype)
        if dtype not in ELEMENT_TYPES.values():
            raise TypeError(
                f"map_batches: the function returned {result.dtype}, for which Spark has no type"
            )
        # A copy, since the function may reuse its result's memory while Spark still reads it.
        return np.array(result.to(dtype).cpu().numpy(), order="C")


def _packed(results: Array) -> Any:
    arrow = require("pyarrow", "spark")
    values = arrow.array(results.reshape(-1))
    for dim in range(results.ndim - 1, 0, -1):
        offsets = np.arange(math.prod(results.shape[:dim]) + 1) * results.shape[dim]
        values = arrow.ListArray.from_arrays(arrow.array(offsets, arrow.int32()), values)
    return values

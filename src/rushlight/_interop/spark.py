"""Tensors as MLlib's vectors and matrices, and tensor functions over a DataFrame's column."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

from .._core import dtypes
from .._core.dtypes import Array, DType
from .._core.extras import require
from .._dispatch import op
from .._ops.creation.data import tensor as new_tensor
from .._tensor import Tensor
from .spark_batches import ELEMENT_TYPES, Job

__all__ = ["from_mllib", "map_batches", "to_mllib"]

_PACKAGES = ("ml", "mllib")
_SAMPLE_ROWS = 4


def _classes(name: str) -> Any:
    """Return the class of this name from each of MLlib's two packages."""
    return tuple(getattr(require(f"pyspark.{each}.linalg", "spark"), name) for each in _PACKAGES)


@op
def to_mllib(tensor: Tensor, package: Literal["ml", "mllib"] = "ml") -> Any:
    """Return a copy of a 1-d tensor as a `DenseVector`, or of a 2-d one as a `DenseMatrix`.

    `package` chooses between `pyspark.ml`, which DataFrames use, and `pyspark.mllib`, which RDDs
    and `RowMatrix` use. Both hold only float64.

    >>> rushlight.interop.to_mllib(rushlight.tensor([1, 2]))  # doctest: +SKIP
    DenseVector([1.0, 2.0])
    """
    if package not in _PACKAGES:
        raise ValueError(f"package must be 'ml' or 'mllib', not {package!r}")
    if len(tensor._spec.shape) not in (1, 2):
        raise ValueError(
            f"MLlib has only vectors and matrices, so the tensor must have 1 or 2 dimensions, but "
            f"its shape is {list(tensor.shape)}"
        )
    if tensor.is_complex():
        raise TypeError(f"MLlib holds only real numbers, but the tensor is {tensor.dtype}")
    linalg = require(f"pyspark.{package}.linalg", "spark")
    by_columns = tensor.to(dtypes.float64).cpu().numpy().flatten("F")
    if tensor.ndim == 1:
        return linalg.DenseVector(by_columns)
    return linalg.DenseMatrix(*tensor.shape, by_columns)


@op
def from_mllib(value: Any, *, dtype: DType | None = None) -> Tensor:
    """Return a contiguous copy of a dense or sparse vector or matrix, as float64 by default.

    It may be from `pyspark.ml` or from `pyspark.mllib`.

    >>> from pyspark.ml.linalg import Vectors  # doctest: +SKIP
    >>> rushlight.interop.from_mllib(Vectors.sparse(3, {1: 5.0}))  # doctest: +SKIP
    tensor([0., 5., 0.], dtype=torch.float64)
    """
    if not isinstance(value, _classes("Vector") + _classes("Matrix")):
        raise TypeError(
            "expected a local vector or matrix from pyspark.ml.linalg or pyspark.mllib.linalg, "
            f"but got {type(value).__name__}"
        )
    return new_tensor(np.ascontiguousarray(_densified(value), np.float64), dtype)


def _densified(value: Any) -> Array:
    if not isinstance(value, _classes("SparseMatrix")):
        return np.asarray(value.toArray())
    # Its own `toArray` loops over the columns in Python.
    dense = np.zeros((value.numRows, value.numCols))
    lines = dense if value.isTransposed else dense.T
    lines[np.repeat(np.arange(len(lines)), np.diff(value.colPtrs)), value.rowIndices] = value.values
    return dense


def map_batches(
    dataframe: Any,
    function: Callable[[Tensor], Tensor],
    column: str = "features",
    output: str = "output",
    *,
    dtype: DType | None = None,
    row_shape: int | Sequence[int] | None = None,
    as_vector: bool = False,
) -> Any:
    """Return the DataFrame with a column `output`, which is `function` of `column`.

    The column holds vectors, or arrays nested to any depth. The function gets an Arrow batch as one
    tensor, rows first, in `dtype` or else the column's own type, and returns one result for each
    row: a number, an array or, with `as_vector`, a `pyspark.ml` vector. Nulls and rows of unequal
    length raise.

    Spark needs the result's type beforehand, so the function first runs here, on the first few
    rows. If you give `row_shape`, it runs on ones instead, and no Spark job starts.

    >>> frame = spark.createDataFrame([([3.0, 4.0],)], ["features"])  # doctest: +SKIP
    >>> rushlight.interop.map_batches(frame, lambda x: x.norm(dim=1)).first()  # doctest: +SKIP
    Row(features=[3.0, 4.0], output=5.0)
    """
    sql, functions = require("pyspark.sql", "spark"), require("pyspark.sql.functions", "spark")
    arrow = require("pyarrow", "spark")
    if not isinstance(dataframe, sql.DataFrame):
        raise TypeError(
            f"map_batches: expected a Spark DataFrame, but got {type(dataframe).__name__}"
        )
    rows, own_dtype, depth = _as_arrays(dataframe, column)
    job = functools.partial(Job, function, column, dtype or own_dtype)
    if row_shape is not None:
        shape = _checked_shape(row_shape, depth)
        sample = np.ones((_SAMPLE_ROWS, *shape), own_dtype._numpy)
    elif dataframe.isStreaming:
        raise ValueError("map_batches: a stream has no first rows to look at, so give row_shape")
    elif len(first := dataframe.select(rows).limit(_SAMPLE_ROWS).toArrow()):
        sample = job((None,) * depth).unpack(first[0].combine_chunks())
    else:
        # With no rows there is no telling the type, and Spark casts its null type to any other.
        return dataframe.withColumn(output, functions.lit(None))
    checked = job(sample.shape[1:])
    trial = checked.compute(sample)
    if as_vector and trial.ndim != 2:
        raise ValueError(
            f"map_batches: as_vector needs a result with 2 dimensions, but its shape is "
            f"{list(trial.shape)}"
        )

    def map_batches(batches: Iterator[Any]) -> Iterator[Any]:
        return checked.run(batches, trial.dtype, trial.ndim)

    # Spark tells the kind of a function from these, and Arrow cannot be imported at the top.
    batches = Iterator[arrow.Array]  # type: ignore[name-defined]
    map_batches.__annotations__ = {"batches": batches, "return": batches}
    element = next(name for name, each in ELEMENT_TYPES.items() if each._numpy == trial.dtype)
    nesting = trial.ndim - 1
    results = functions.arrow_udf(map_batches, "array<" * nesting + element + ">" * nesting)(rows)
    if as_vector:
        results = require("pyspark.ml.functions", "spark").array_to_vector(results)
    return dataframe.withColumn(output, results)


def _as_arrays(dataframe: Any, column: str) -> tuple[Any, DType, int]:
    """Return a column as arrays, with the type of their elements and how deeply they nest."""
    rows = dataframe[column]
    kind = element = dataframe.select(rows).schema[0].dataType
    if isinstance(kind, _classes("VectorUDT")):
        arrays = require("pyspark.ml.functions", "spark").vector_to_array(rows)
        # Nulls go around the conversion, which would fail without naming the column.
        when = require("pyspark.sql.functions", "spark").when
        return when(rows.isNotNull(), arrays), dtypes.float64, 1
    depth = 0
    while element.typeName() == "array":
        element, depth = element.elementType, depth + 1
    if not depth or element.simpleString() not in ELEMENT_TYPES:
        raise TypeError(
            f"map_batches: column {column!r} is {kind.simpleString()}, but it must hold vectors, "
            f"or arrays of {', '.join(ELEMENT_TYPES)}"
        )
    return rows, ELEMENT_TYPES[element.simpleString()], depth


def _checked_shape(row_shape: int | Sequence[int], depth: int) -> tuple[int, ...]:
    sizes = row_shape if isinstance(row_shape, Sequence) else [row_shape]
    shape = tuple(map(operator.index, sizes))
    if len(shape) != depth or min(shape) < 0:
        raise ValueError(
            f"map_batches: row_shape is {list(shape)}, but it needs a size of 0 or more for each "
            f"of the column's {depth} level{'s' * (depth > 1)} of arrays"
        )
    return shape

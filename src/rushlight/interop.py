"""Tensors on Dask and Spark."""

from ._interop.dask import from_dask, open_dask, to_dask
from ._interop.spark import from_mllib, map_batches, to_mllib

__all__ = ["from_dask", "from_mllib", "map_batches", "open_dask", "to_dask", "to_mllib"]

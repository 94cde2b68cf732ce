"""Dask and Spark."""

from .dask_chunks import watch_for_arrays
from .dask_workers import watch_for_workers

# Tensors also reach Dask without the help of `to_dask`. Neither call imports it.
watch_for_arrays()
watch_for_workers()

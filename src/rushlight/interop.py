"""Tensors on Dask and Spark."""

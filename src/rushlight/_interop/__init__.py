"""Dask and Spark."""

__all__: list[str] = []

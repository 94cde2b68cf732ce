"""Exchanges tensors with other libraries."""

__all__: list[str] = []

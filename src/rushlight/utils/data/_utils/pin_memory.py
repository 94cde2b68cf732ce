"""Pinning a batch."""

from ...._data.collation import pin_memory

__all__ = ["pin_memory"]

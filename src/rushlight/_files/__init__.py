"""Reads and writes files of tensors."""

__all__: list[str] = []

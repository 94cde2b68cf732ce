"""Reads and writes files of tensors."""

from .api import load

__all__ = ["load"]

"""Reads and writes files of tensors."""

from .api import load, save

__all__ = ["load", "save"]

"""Conversions between types, memory formats, and Python's and NumPy's own values."""

from .formats import clone
from .overwrite import fill, fill_, zero_
from .python import is_nonzero

__all__ = ["clone", "fill", "fill_", "is_nonzero", "zero_"]

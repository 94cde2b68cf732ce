"""Iterable DataPipes."""

from . import combinatorics

__all__ = ["combinatorics"]

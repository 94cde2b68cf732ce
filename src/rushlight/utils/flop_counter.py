"""Counting a model's floating-point operations."""

from .._profiler.flops import FlopCounterMode

__all__ = ["FlopCounterMode"]

"""NVIDIA's GPUs. The modules that plan for one are imported on first use."""

from .interface import Interface

__all__ = ["Interface"]

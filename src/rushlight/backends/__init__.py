"""Switches that programs set whatever their device. They govern libraries that are not used."""

from . import cuda, cudnn, mkldnn, mps

__all__ = ["cuda", "cudnn", "mkldnn", "mps"]

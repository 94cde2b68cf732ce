"""Tensors as text."""

from .options import set_printoptions

__all__ = ["set_printoptions"]

"""The base class of layers and models."""

from ..._modules.module import Module

__all__ = ["Module"]

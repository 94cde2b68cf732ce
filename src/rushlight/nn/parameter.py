"""The class of a module's weights."""

from .._modules.parameter import Parameter

__all__ = ["Parameter"]

"""Early Torch's wrapper for a tensor that needs gradients."""

from .._autograd.variable import Variable

__all__ = ["Variable"]

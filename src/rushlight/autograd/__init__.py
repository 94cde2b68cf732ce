"""Gradients."""

from .._autograd.backward import Variable, backward, grad
from .._autograd.function import Function
from .._autograd.modes import enable_grad, inference_mode, no_grad, set_grad_enabled
from . import function, graph

__all__ = [
    "Function",
    "Variable",
    "backward",
    "enable_grad",
    "function",
    "grad",
    "graph",
    "inference_mode",
    "no_grad",
    "set_grad_enabled",
]

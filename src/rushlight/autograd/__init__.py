"""Gradients."""

from .._autograd.backward import Variable, backward, grad
from .._autograd.function import Function
from .._autograd.modes import enable_grad, inference_mode, no_grad, set_grad_enabled
from . import forward_ad, function, functional, graph
from .gradcheck import gradcheck, gradgradcheck

__all__ = [
    "Function",
    "Variable",
    "backward",
    "enable_grad",
    "forward_ad",
    "function",
    "functional",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "graph",
    "inference_mode",
    "no_grad",
    "set_grad_enabled",
]

"""What goes with `Function`."""

from .._autograd.function import Function, FunctionCtx, InplaceFunction, once_differentiable
from .._autograd.function import FunctionCtx as BackwardCFunction

__all__ = ["BackwardCFunction", "Function", "FunctionCtx", "InplaceFunction", "once_differentiable"]

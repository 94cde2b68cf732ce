"""Enough of `torch.autograd` for programs that only compute forwards."""

from .._ops.traits import enable_grad, no_grad, set_grad_enabled
from .._stand_in.gradients import Function, Variable, grad
from . import function

__all__ = ["Function", "Variable", "enable_grad", "function", "grad", "no_grad", "set_grad_enabled"]

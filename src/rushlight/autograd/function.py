"""What goes with `Function`."""

from .._stand_in.gradients import Function, FunctionCtx
from .._stand_in.scripting import mark as once_differentiable

__all__ = ["Function", "FunctionCtx", "once_differentiable"]

"""Transforms of functions, as in `torch.func`."""

from ._func.forward import jvp, linearize
from ._func.jacobians import hessian, jacfwd, jacrev
from ._func.mapping import functionalize, vmap
from ._func.modules import functional_call, replace_all_batch_norm_modules_, stack_module_state
from ._func.reverse import grad, grad_and_value, vjp

__all__ = [
    "functional_call",
    "functionalize",
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "linearize",
    "replace_all_batch_norm_modules_",
    "stack_module_state",
    "vjp",
    "vmap",
]

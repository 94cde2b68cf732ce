"""The base class of optimisers, and what other libraries' subclasses import from beside it."""

from .._training.optimizers.base import Optimizer, ParamsT, StateDict, required
from .._training.optimizers.hooks import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)
from .._training.optimizers.internals import (
    _default_to_fused_or_foreach,
    _get_value,
    _use_grad_for_differentiable,
    _view_as_real,
)

__all__ = [
    "Optimizer",
    "ParamsT",
    "StateDict",
    "_default_to_fused_or_foreach",
    "_get_value",
    "_use_grad_for_differentiable",
    "_view_as_real",
    "register_optimizer_step_post_hook",
    "register_optimizer_step_pre_hook",
    "required",
]

"""Helpers for modules, as in `torch.nn.utils`."""

from ..._modules.gradients import clip_grad_norm_, clip_grad_value_
from ..._modules.weight_norms import _WeightNorm as _WeightNorm  # Pickles name it here.
from ..._modules.weight_norms import remove_weight_norm, weight_norm
from . import parametrizations, parametrize, rnn

__all__ = [
    "clip_grad_norm_",
    "clip_grad_value_",
    "parametrizations",
    "parametrize",
    "remove_weight_norm",
    "rnn",
    "weight_norm",
]

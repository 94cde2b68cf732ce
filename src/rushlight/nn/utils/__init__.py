"""Helpers for modules, as in `torch.nn.utils`."""

from ..._modules.converting import skip_init
from ..._modules.weight_norms import _WeightNorm as _WeightNorm  # Pickles name it here.
from ..._modules.weight_norms import remove_weight_norm, weight_norm
from . import parametrizations, parametrize, rnn, stateless

__all__ = [
    "parametrizations",
    "parametrize",
    "remove_weight_norm",
    "rnn",
    "skip_init",
    "stateless",
    "weight_norm",
]

"""Helpers for modules, as in `torch.nn.utils`."""

from ..._modules.weight_norms import remove_weight_norm, weight_norm
from . import rnn

__all__ = ["remove_weight_norm", "rnn", "weight_norm"]

"""The older weight norm, with its hook."""

from ..._modules.utilities.weight_norms import WeightNorm, remove_weight_norm, weight_norm

__all__ = ["WeightNorm", "remove_weight_norm", "weight_norm"]

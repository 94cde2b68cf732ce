"""Weights that are worked out from other parameters."""

from ..._modules.weight_norms import parametrized_weight_norm as weight_norm

__all__ = ["weight_norm"]

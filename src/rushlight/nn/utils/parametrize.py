"""Turning a weight that is worked out back into a parameter."""

from ..._modules.weight_norms import remove_parametrizations

__all__ = ["remove_parametrizations"]

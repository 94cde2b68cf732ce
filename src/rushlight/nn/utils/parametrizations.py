"""Weights that are worked out from other parameters."""

# Pickles name the private two here.
from ..._modules.weight_norms import _Parametrization as _Parametrization
from ..._modules.weight_norms import _rename_older_keys as _rename_older_keys
from ..._modules.weight_norms import parametrized_weight_norm as weight_norm

__all__ = ["weight_norm"]

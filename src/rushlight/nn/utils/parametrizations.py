"""Weights that are worked out from other parameters. Pickles name the private ones here."""

from ..._modules.utilities.orthogonality import _Orthogonal, orthogonal
from ..._modules.utilities.spectral_norms import _SpectralNorm
from ..._modules.utilities.spectral_norms import parametrized_spectral_norm as spectral_norm
from ..._modules.utilities.weight_norms import (
    _Parametrization,
    _rename_older_keys,
    _WeightNorm,
)
from ..._modules.utilities.weight_norms import parametrized_weight_norm as weight_norm

__all__ = [
    "_Orthogonal",
    "_Parametrization",
    "_SpectralNorm",
    "_WeightNorm",
    "_rename_older_keys",
    "orthogonal",
    "spectral_norm",
    "weight_norm",
]

"""The older spectral norm, with its hook."""

from ..._modules.utilities.spectral_norms import SpectralNorm, remove_spectral_norm, spectral_norm

__all__ = ["SpectralNorm", "remove_spectral_norm", "spectral_norm"]

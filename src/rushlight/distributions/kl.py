"""Kullback-Leibler divergences."""

from .._distributions.divergences import kl_divergence, register_kl
from .._distributions.divergences.registry import _KL_MEMOIZE, _KL_REGISTRY, _dispatch_kl

__all__ = ["kl_divergence", "register_kl"]

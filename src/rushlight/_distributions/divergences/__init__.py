"""Kullback-Leibler divergences. Importing the formulas registers them."""

from . import across, within
from .registry import kl_divergence, register_kl

__all__ = ["across", "kl_divergence", "register_kl", "within"]

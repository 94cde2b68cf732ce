"""`Adam`, and its step as a function."""

from .._training.optimizers.adam import Adam
from .._training.optimizers.functional import adam

__all__ = ["Adam", "adam"]

"""`Adamax`, and its step as a function."""

from .._training.optimizers.adam import Adamax
from .._training.optimizers.functional import adamax

__all__ = ["Adamax", "adamax"]

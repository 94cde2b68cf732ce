"""`RMSprop`, and its step as a function."""

from .._training.optimizers.adaptive import RMSprop
from .._training.optimizers.functional import rmsprop

__all__ = ["RMSprop", "rmsprop"]

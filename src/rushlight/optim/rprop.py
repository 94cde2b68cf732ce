"""`Rprop`, and its step as a function."""

from .._training.optimizers.descent import Rprop
from .._training.optimizers.functional import rprop

__all__ = ["Rprop", "rprop"]

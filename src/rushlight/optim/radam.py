"""`RAdam`, and its step as a function."""

from .._training.optimizers.adam import RAdam
from .._training.optimizers.functional import radam

__all__ = ["RAdam", "radam"]

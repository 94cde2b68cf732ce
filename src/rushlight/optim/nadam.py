"""`NAdam`, and its step as a function."""

from .._training.optimizers.adam import NAdam
from .._training.optimizers.functional import nadam

__all__ = ["NAdam", "nadam"]

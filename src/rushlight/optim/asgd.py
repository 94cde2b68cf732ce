"""`ASGD`, and its step as a function."""

from .._training.optimizers.descent import ASGD
from .._training.optimizers.functional import asgd

__all__ = ["ASGD", "asgd"]

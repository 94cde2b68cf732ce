"""`SGD`, and its step as a function."""

from .._training.optimizers.descent import SGD
from .._training.optimizers.functional import sgd

__all__ = ["SGD", "sgd"]

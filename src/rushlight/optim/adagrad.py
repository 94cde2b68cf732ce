"""`Adagrad`, and its step as a function."""

from .._training.optimizers.adaptive import Adagrad
from .._training.optimizers.functional import adagrad

__all__ = ["Adagrad", "adagrad"]

"""`Adadelta`, and its step as a function."""

from .._training.optimizers.adaptive import Adadelta
from .._training.optimizers.functional import adadelta

__all__ = ["Adadelta", "adadelta"]

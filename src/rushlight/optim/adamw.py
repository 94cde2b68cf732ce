"""`AdamW`, and its step as a function."""

from .._training.optimizers.adam import AdamW
from .._training.optimizers.functional import adamw

__all__ = ["AdamW", "adamw"]

"""Apple's GPUs, where tensors cannot live."""

from .._stand_in.accelerators import is_available
from .._stand_in.accelerators import is_available as is_built

__all__ = ["is_available", "is_built"]

"""oneDNN, which Rushlight does not use."""

from .._stand_in.accelerators import is_available

__all__ = ["enabled", "is_available"]

enabled = False

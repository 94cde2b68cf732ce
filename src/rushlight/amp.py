"""Mixed precision, which Rushlight accepts but does not take up."""

from ._stand_in.mixed_precision import autocast

__all__ = ["autocast"]

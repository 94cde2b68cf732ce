"""The older spelling of `autocast("cuda")`."""

from .._stand_in.mixed_precision import cuda_autocast as autocast

__all__ = ["autocast"]

"""cuDNN's switches, which have no effect on the CPU."""

from .._stand_in.accelerators import is_available

__all__ = ["allow_tf32", "benchmark", "deterministic", "enabled", "is_available"]

allow_tf32 = enabled = True
benchmark = deterministic = False

"""What code says to PyTorch's symbolic tracer."""

from ._stand_in.scripting import script as wrap

__all__ = ["wrap"]

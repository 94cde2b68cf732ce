"""What code asks of PyTorch's compiler."""

from ._stand_in.scripting import disable
from ._stand_in.scripting import is_capturing as is_compiling

__all__ = ["disable", "is_compiling"]

"""DataPipes, which libraries test for. None can be made."""

from . import iter

__all__ = ["iter"]

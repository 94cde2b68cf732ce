"""The handle of a module's hook."""

from .._autograd.handles import RemovableHandle

__all__ = ["RemovableHandle"]

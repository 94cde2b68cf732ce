"""The handle of a module's hook."""

from .._modules.hooks import RemovableHandle

__all__ = ["RemovableHandle"]

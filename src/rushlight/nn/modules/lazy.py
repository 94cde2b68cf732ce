"""The base class of lazy layers."""

from ..._modules.lazy import LazyModuleMixin

__all__ = ["LazyModuleMixin"]

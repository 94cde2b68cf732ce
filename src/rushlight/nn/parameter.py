"""The class of a module's weights."""

from .._modules.parameter import Buffer, Parameter

__all__ = [
    "Buffer",
    "Parameter",
]

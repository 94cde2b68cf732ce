"""The methods of the shaping ops."""

from .._graph.base import TensorBase


class ShapingMethods(TensorBase):
    __slots__ = ()

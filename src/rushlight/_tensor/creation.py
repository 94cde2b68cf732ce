"""The methods of the creation ops."""

from .._graph.base import TensorBase


class CreationMethods(TensorBase):
    __slots__ = ()

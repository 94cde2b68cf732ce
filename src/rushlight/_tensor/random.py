"""The methods of the random ops."""

from .._graph.base import TensorBase


class RandomMethods(TensorBase):
    __slots__ = ()

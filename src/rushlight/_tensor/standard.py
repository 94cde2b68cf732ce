"""The methods that the Array API standard adds."""

from .._graph.base import TensorBase


class StandardMethods(TensorBase):
    __slots__ = ()

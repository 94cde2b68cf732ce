"""The methods of the elementwise ops."""

from .._graph.base import TensorBase


class ElementwiseMethods(TensorBase):
    __slots__ = ()

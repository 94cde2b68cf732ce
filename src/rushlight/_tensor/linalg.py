"""The methods of the linalg ops."""

from .._graph.base import TensorBase


class LinalgMethods(TensorBase):
    __slots__ = ()

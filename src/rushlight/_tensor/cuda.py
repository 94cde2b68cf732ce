"""The methods that concern devices and streams."""

from .._graph.base import TensorBase


class CudaMethods(TensorBase):
    __slots__ = ()

"""The methods of quantized tensors."""

from .._graph.base import TensorBase


class QuantizedMethods(TensorBase):
    __slots__ = ()

"""The methods of the signal ops."""

from .._graph.base import TensorBase


class SignalMethods(TensorBase):
    __slots__ = ()

"""The methods through which other libraries take a tensor."""

from .._graph.base import TensorBase


class ExchangeMethods(TensorBase):
    __slots__ = ()

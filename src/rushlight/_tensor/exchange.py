"""The methods through which other libraries take a tensor."""

from .._graph.base import TensorBase
from .._ops.exchange import dlpack


class ExchangeMethods(TensorBase):
    __slots__ = ()

    __dlpack__ = dlpack.__dlpack__
    __dlpack_device__ = dlpack.__dlpack_device__

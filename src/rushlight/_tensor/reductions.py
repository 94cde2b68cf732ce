"""The methods of the reductions ops."""

from .._graph.base import TensorBase


class ReductionMethods(TensorBase):
    __slots__ = ()

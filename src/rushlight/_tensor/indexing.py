"""The methods of the indexing ops."""

from .._graph.base import TensorBase


class IndexingMethods(TensorBase):
    __slots__ = ()

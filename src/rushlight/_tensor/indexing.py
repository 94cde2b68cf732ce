"""The methods of the indexing ops."""

from .._graph.base import TensorBase
from .._ops.indexing import subscripts


class IndexingMethods(TensorBase):
    __slots__ = ()

    __getitem__ = subscripts.getitem
    __setitem__ = subscripts.setitem

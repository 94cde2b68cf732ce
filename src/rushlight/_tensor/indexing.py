"""The methods of the indexing ops."""

from .._lazy.base import Methods
from .._ops.indexing import elements, masks, slices, subscripts


class IndexingMethods(Methods):
    __slots__ = ()

    __getitem__ = subscripts.getitem
    __setitem__ = subscripts.setitem
    __contains__ = subscripts.contains

    i = subscripts.i
    index = subscripts.index
    index_put = subscripts.index_put
    index_put_ = subscripts.index_put_

    gather = elements.gather
    put = elements.put
    put_ = elements.put_
    scatter = elements.scatter
    scatter_ = elements.scatter_
    scatter_add = elements.scatter_add
    scatter_add_ = elements.scatter_add_
    scatter_reduce = elements.scatter_reduce
    scatter_reduce_ = elements.scatter_reduce_
    take = elements.take
    take_along_dim = elements.take_along_dim

    index_add = slices.index_add
    index_add_ = slices.index_add_
    index_copy = slices.index_copy
    index_copy_ = slices.index_copy_
    index_fill = slices.index_fill
    index_fill_ = slices.index_fill_
    index_reduce = slices.index_reduce
    index_reduce_ = slices.index_reduce_
    index_select = slices.index_select
    repeat_interleave = slices.repeat_interleave

    argwhere = masks.argwhere
    masked_fill = masks.masked_fill
    masked_fill_ = masks.masked_fill_
    masked_scatter = masks.masked_scatter
    masked_scatter_ = masks.masked_scatter_
    masked_select = masks.masked_select
    nonzero = masks.nonzero
    nonzero_static = masks.nonzero_static

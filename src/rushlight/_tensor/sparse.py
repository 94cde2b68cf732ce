"""The methods of sparse tensors, and those that make them."""

from .._lazy.base import Methods
from .._ops.sparse import access, conversion, products


class SparseMethods(Methods):
    __slots__ = ()

    is_sparse = property(access.is_coo)
    is_sparse_csr = property(access.is_csr)

    _coalesced_ = access.set_coalesced
    _dimI = access.sparse_dim
    _dimV = access.dense_dim
    _indices = access.raw_indices
    _nnz = access.nnz
    _values = access.raw_values
    ccol_indices = access.ccol_indices
    col_indices = access.col_indices
    crow_indices = access.crow_indices
    dense_dim = access.dense_dim
    indices = access.indices
    is_coalesced = access.is_coalesced
    resize_as_sparse_ = access.resize_as_sparse_
    row_indices = access.row_indices
    sparse_dim = access.sparse_dim
    sparse_resize_ = access.sparse_resize_
    sparse_resize_and_clear_ = access.sparse_resize_and_clear_
    values = access.values

    coalesce = conversion.coalesce
    sparse_mask = conversion.sparse_mask
    to_dense = conversion.to_dense
    to_sparse = conversion.to_sparse
    to_sparse_bsc = to_sparse_bsr = conversion.to_sparse_bsr
    to_sparse_coo = conversion.to_sparse_coo
    to_sparse_csc = conversion.to_sparse_csc
    to_sparse_csr = conversion.to_sparse_csr

    smm = products.smm
    sspaddmm = products.sspaddmm

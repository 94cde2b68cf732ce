"""Sparse tensors, as dense indices and values. `table.py` lists the ops that take them."""

from ..linalg.products import mm as dsmm
from ..linalg.products import mm as spmm
from .access import resize_as_sparse_
from .factories import (
    sparse_compressed_tensor,
    sparse_coo_tensor,
    sparse_csc_tensor,
    sparse_csr_tensor,
)
from .layouts import sparse_bsc, sparse_bsr, sparse_coo, sparse_csc, sparse_csr
from .products import hspmm, smm, sspaddmm
from .products import hspmm as hsmm

__all__ = [
    "dsmm",
    "hsmm",
    "hspmm",
    "resize_as_sparse_",
    "smm",
    "sparse_bsc",
    "sparse_bsr",
    "sparse_compressed_tensor",
    "sparse_coo",
    "sparse_coo_tensor",
    "sparse_csc",
    "sparse_csc_tensor",
    "sparse_csr",
    "sparse_csr_tensor",
    "spmm",
    "sspaddmm",
]

"""The sparse layouts."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..._core.dtypes import DType, int64
from ..._dispatch.signatures import sparse_classes
from ..creation.options import Layout


class SparseLayout(Layout):
    __slots__ = ()


sparse_classes.add(SparseLayout)

sparse_coo = SparseLayout("sparse_coo")
sparse_csr = SparseLayout("sparse_csr")
sparse_csc = SparseLayout("sparse_csc")
sparse_bsr = SparseLayout("sparse_bsr")
sparse_bsc = SparseLayout("sparse_bsc")

# The names of each layout's tensors of indices.
INDEX_NAMES: dict[Layout, tuple[str, ...]] = {
    sparse_coo: ("indices",),
    sparse_csr: ("crow_indices", "col_indices"),
    sparse_csc: ("ccol_indices", "row_indices"),
}


class Form(NamedTuple):
    """How a sparse tensor shows its indices."""

    layout: Layout
    index_type: DType = int64

    @property
    def is_compressed(self) -> bool:
        return self.layout is not sparse_coo

    def transposed(self) -> Form:
        other: dict[Layout, Layout] = {sparse_csr: sparse_csc, sparse_csc: sparse_csr}
        return Form(other.get(self.layout, self.layout), self.index_type)


COO = Form(sparse_coo)


def check_layout(layout: Any) -> None:
    if layout is sparse_bsr or layout is sparse_bsc:
        raise NotImplementedError(
            f"Rushlight has no block layouts, BSR or BSC; use {sparse_csr} or {sparse_csc}"
        )
    if layout not in INDEX_NAMES:
        raise RuntimeError(f"expected a sparse layout, but got {layout!r}")

"""A sparse tensor's parts, and what it says about them."""

from __future__ import annotations

from collections.abc import Sequence

from ..._core import layout
from ..._history.edges import count_write
from ..._prims import Tensor, rebind
from ..creation.options import Layout
from .contents import Contents, contents_of, is_sparse, layout_of
from .history import entries, is_followed
from .layouts import sparse_coo, sparse_csc, sparse_csr


def _contents_in(tensor: Tensor, wanted: Layout, name: str) -> Contents:
    if (found := layout_of(tensor)) is not wanted:
        raise RuntimeError(f"{name}: expected a {wanted} tensor, but got a {found} one")
    return contents_of(tensor)


def _check_coalesced(contents: Contents, name: str) -> None:
    if not contents.is_coalesced:
        raise RuntimeError(
            f"Cannot get {name} on an uncoalesced tensor, please call .coalesce() first"
        )


def is_coo(self: Tensor) -> bool:
    """Whether the layout is `sparse_coo`.

    >>> rushlight.eye(2).to_sparse().is_sparse
    True
    """
    return layout_of(self) is sparse_coo


def is_csr(self: Tensor) -> bool:
    """Whether the layout is `sparse_csr`.

    >>> rushlight.eye(2).to_sparse_csr().is_sparse_csr
    True
    """
    return layout_of(self) is sparse_csr


def is_coalesced(self: Tensor) -> bool:
    """Say whether a COO tensor's entries are known to be sorted and distinct.

    >>> rushlight.sparse_coo_tensor([[1, 0]], [3, 4]).is_coalesced()
    False
    """
    return _contents_in(self, sparse_coo, "is_coalesced").is_coalesced


def set_coalesced(self: Tensor, coalesced: bool) -> Tensor:
    _contents_in(self, sparse_coo, "_coalesced_").is_coalesced = bool(coalesced)
    return self


def dense_dim(self: Tensor) -> int:
    """Return how many dimensions each entry's value has. A strided tensor's are all dense.

    >>> rushlight.ones(2, 3, 4).to_sparse(1).dense_dim()
    2
    """
    return len(contents_of(self).dense_shape) if is_sparse(self) else self.ndim


def sparse_dim(self: Tensor) -> int:
    """Return how many dimensions are sparse.

    >>> rushlight.ones(2, 3, 4).to_sparse(1).sparse_dim()
    1
    """
    return len(contents_of(self).sizes) - len(contents_of(self).batch) if is_sparse(self) else 0


def nnz(self: Tensor) -> int:
    return contents_of(self).nnz


def raw_indices(self: Tensor) -> Tensor:
    return _contents_in(self, sparse_coo, "_indices").indices[0].detach()


def raw_values(self: Tensor) -> Tensor:
    return _contents_in(self, sparse_coo, "_values").values.detach()


def indices(self: Tensor) -> Tensor:
    """Return a view of a coalesced COO tensor's coordinates, with a column for each entry.

    >>> rushlight.tensor([[0, 5], [6, 0]]).to_sparse().indices()
    tensor([[0, 1],
            [1, 0]])
    """
    _check_coalesced(_contents_in(self, sparse_coo, "indices"), "indices")
    return raw_indices(self)


def values(self: Tensor) -> Tensor:
    """Return a view of the entries' values. A COO tensor must be coalesced.

    >>> rushlight.tensor([[0, 5], [6, 0]]).to_sparse().values()
    tensor([5, 6])
    """
    _check_coalesced(contents := contents_of(self), "values")
    if not is_followed(self):
        return contents.values.detach()
    found = entries(self).values
    return found.view(contents.values.shape) if contents.batch else found


def crow_indices(self: Tensor) -> Tensor:
    """Return where each row of a CSR tensor starts among the entries, and where the last ends.

    >>> rushlight.tensor([[0, 5], [6, 7]]).to_sparse_csr().crow_indices()
    tensor([0, 1, 3])
    """
    return _contents_in(self, sparse_csr, "crow_indices").indices[0].detach()


def col_indices(self: Tensor) -> Tensor:
    """Return the column of each of a CSR tensor's entries.

    >>> rushlight.tensor([[0, 5], [6, 7]]).to_sparse_csr().col_indices()
    tensor([1, 0, 1])
    """
    return _contents_in(self, sparse_csr, "col_indices").indices[1].detach()


def ccol_indices(self: Tensor) -> Tensor:
    """Return where each column of a CSC tensor starts among the entries, and where the last ends.

    >>> rushlight.tensor([[0, 5], [6, 7]]).to_sparse_csc().ccol_indices()
    tensor([0, 1, 3])
    """
    return _contents_in(self, sparse_csc, "ccol_indices").indices[0].detach()


def row_indices(self: Tensor) -> Tensor:
    """Return the row of each of a CSC tensor's entries.

    >>> rushlight.tensor([[0, 5], [6, 7]]).to_sparse_csc().row_indices()
    tensor([1, 0, 1])
    """
    return _contents_in(self, sparse_csc, "row_indices").indices[1].detach()


def _resized(self: Tensor, size: Sequence[int], sparse: int, dense: int, keeps: bool) -> Tensor:
    old, shape = _contents_in(self, sparse_coo, "sparse_resize_"), layout.integers(size)
    if min(sparse, dense) < 0 or sparse + dense != len(shape):
        raise RuntimeError(
            f"{sparse} sparse and {dense} dense dimensions do not suit shape {list(shape)}"
        )
    if self.requires_grad:
        raise RuntimeError("cannot resize a sparse tensor that requires grad")
    keeps = keeps and old.nnz > 0
    if keeps and (
        (sparse, dense) != (len(old.sizes), len(old.dense_shape))
        or any(new < was for new, was in zip(shape, self.shape, strict=True))
    ):
        raise RuntimeError(
            f"a sparse tensor that has entries can only grow, so shape {list(self.shape)} cannot "
            f"become {list(shape)} with {sparse} sparse dimensions; use sparse_resize_and_clear_"
        )
    coordinates = old.indices[0] if keeps else old.indices[0].new_zeros(sparse, 0)
    values = old.values.new_zeros(old.nnz * keeps, *shape[sparse:])
    if keeps:
        values[tuple(map(slice, old.values.shape))] = old.values
    new = Contents(old.form, shape[:sparse], values, (coordinates,), old.is_coalesced or not keeps)
    count_write(rebind(self, new.whole()))
    return self


def sparse_resize_(self: Tensor, size: Sequence[int], sparse_dim: int, dense_dim: int) -> Tensor:
    """Give a COO tensor another shape. If it has entries, that can only grow.

    >>> rushlight.ones(1).to_sparse().sparse_resize_((3,), 1, 0).to_dense()
    tensor([1., 0., 0.])
    """
    return _resized(self, size, sparse_dim, dense_dim, True)


def sparse_resize_and_clear_(
    self: Tensor, size: Sequence[int], sparse_dim: int, dense_dim: int
) -> Tensor:
    """Give a COO tensor any shape, and no entries.

    >>> rushlight.ones(3).to_sparse().sparse_resize_and_clear_((2,), 1, 0).to_dense()
    tensor([0., 0.])
    """
    return _resized(self, size, sparse_dim, dense_dim, False)


def resize_as_sparse_(self: Tensor, the_template: Tensor) -> Tensor:
    """Do `sparse_resize_` to another COO tensor's shape.

    >>> x, y = rushlight.ones(1).to_sparse(), rushlight.ones(2).to_sparse()
    >>> x.resize_as_sparse_(y).to_dense()
    tensor([1., 0.])
    """
    ranks = len(contents_of(the_template).sizes), dense_dim(the_template)
    return sparse_resize_(self, the_template.shape, *ranks)

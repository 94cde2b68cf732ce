"""Conversions between layouts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._core.dtypes import DType
from ..._core.layout import Shape
from ..._prims import Tensor
from ..creation.options import Layout, strided
from .contents import contents_of, is_sparse, layout_of
from .history import Entries, at, built, entries, is_masked, linked, ordered
from .layouts import COO, Form, check_layout, sparse_bsr, sparse_coo, sparse_csc, sparse_csr
from .pattern import Pattern


def add_into(dense: Tensor, parts: Entries) -> Tensor:
    pattern, values = parts
    if len(pattern.sizes) == 1:
        return dense.index_add_(0, pattern.coordinates[0], values)
    dense[None].index_put_(pattern.index(), values, accumulate=True)
    return dense


def to_dense(
    self: Tensor, dtype: DType | None = None, *, masked_grad: bool | None = None
) -> Tensor:
    """Return the tensor in the strided layout, or itself if it is.

    Its gradient is only for the entries that it has, unless `masked_grad` is False.

    >>> rushlight.sparse_coo_tensor([[0, 2, 2]], [1, 2, 3]).to_dense()
    tensor([1, 0, 5])
    """
    if not is_sparse(self):
        return self if dtype is None else self.to(dtype)
    if masked_grad is False and not is_masked(self):
        return linked("to_dense", to_dense(self.detach(), dtype), (self, lambda grad: grad))
    parts = entries(self)
    return to_dense(add_into(parts.values.new_zeros(self.shape), parts), dtype)


def fitter(tensor: Tensor) -> Callable[[Tensor], Tensor]:
    """Return what gives a gradient a tensor's shape and, unless that fills it in, its layout."""
    shape, layout, is_real = tensor._spec.shape, layout_of(tensor), not tensor.is_complex()

    def fit(grad: Tensor) -> Tensor:
        if grad._spec.shape != shape:
            grad = _summed_to(grad, shape)
        if is_sparse(grad) and layout_of(grad) is not layout:
            grad = grad.to_dense() if layout is strided else to_sparse(grad, layout=layout)
        return grad.real if is_real and grad.is_complex() else grad

    return fit


def _summed_to(grad: Tensor, shape: Shape) -> Tensor:
    added = grad.ndim - len(shape)
    if dims := [added + dim for dim, size in enumerate(shape) if size != grad.size(added + dim)]:
        grad = grad.sum(dims, True)
    return grad.sum([*range(added)]) if added else grad


def _nonzero_entries(dense: Tensor, rank: int) -> Entries:
    is_kept = dense != 0
    if rank < dense.ndim:
        is_kept = is_kept.flatten(rank).any(-1)
    coordinates = is_kept[None].nonzero().t()[1:].contiguous()
    pattern = Pattern(dense.shape[:rank], coordinates, True)
    return Entries(pattern, at(dense, pattern))


def _rank_for(tensor: Tensor, form: Form, sparse_dim: int | None, dense_dim: int | None) -> int:
    """Return how many of a result's dimensions are not dense ones."""
    own = len(contents_of(tensor).sizes) if is_sparse(tensor) else None
    rank = sparse_dim if dense_dim is None else tensor.ndim - dense_dim
    if rank is None:
        rank = tensor.ndim if own is None else own
    least = 2 if form.is_compressed else min(tensor.ndim, 1)
    if rank != own and own is not None:
        raise RuntimeError(f"the tensor is sparse in {own} dimensions, and cannot be in {rank}")
    if not least <= rank <= tensor.ndim and (own is None or form.is_compressed):
        raise RuntimeError(
            f"a {form.layout} tensor of shape {list(tensor.shape)} needs from {least} to "
            f"{tensor.ndim} dimensions that are not dense, but would have {rank}"
        )
    return rank


def to_sparse(
    self: Tensor,
    sparse_dim: int | None = None,
    *,
    layout: Layout | None = None,
    blocksize: Any = None,
    dense_dim: int | None = None,
) -> Tensor:
    """Return the elements that are not zero in a sparse layout, by default COO.

    All but the first `sparse_dim` dimensions stay dense, or else the last `dense_dim` do.

    >>> rushlight.tensor([0, 7, 0]).to_sparse()
    tensor(indices=tensor([[1]]),
           values=tensor([7]),
           size=(3,), nnz=1, layout=torch.sparse_coo)
    """
    check_layout(layout := layout or sparse_coo)
    if blocksize is not None:
        raise RuntimeError(f"to_sparse: {layout} has no blocks, so it takes no blocksize")
    form = Form(layout)
    rank = _rank_for(self, form, sparse_dim, dense_dim)
    if layout_of(self) is layout:
        return self
    if is_sparse(self):
        contents = contents_of(self)
        form = form._replace(index_type=contents.form.index_type) if form.is_compressed else COO
        parts = Entries(contents.pattern, contents.flat_values.clone())
    else:
        parts = _nonzero_entries(self.detach(), rank)
    if form is COO and layout_of(self) is sparse_csc:
        result = built(COO, parts)
    else:
        result = ordered(form, parts)
    return linked(
        "to_sparse", result, (self, fitter(self)), masks=None if is_sparse(self) else False
    )


def to_sparse_coo(self: Tensor) -> Tensor:
    """Do `to_sparse`.

    >>> rushlight.eye(2).to_sparse_coo().layout
    torch.sparse_coo
    """
    return to_sparse(self)


def to_sparse_csr(self: Tensor, dense_dim: int | None = None) -> Tensor:
    """Do `to_sparse`, with compressed rows.

    >>> rushlight.tensor([[0, 1], [2, 3]]).to_sparse_csr().crow_indices()
    tensor([0, 1, 3])
    """
    return to_sparse(self, layout=sparse_csr, dense_dim=dense_dim)


def to_sparse_csc(self: Tensor, dense_dim: int | None = None) -> Tensor:
    """Do `to_sparse`, with compressed columns.

    >>> rushlight.tensor([[0, 1], [2, 3]]).to_sparse_csc().values()
    tensor([2, 1, 3])
    """
    return to_sparse(self, layout=sparse_csc, dense_dim=dense_dim)


def to_sparse_bsr(self: Tensor, blocksize: Any, dense_dim: int | None = None) -> Tensor:
    """Raise, since Rushlight has no block layouts.

    >>> rushlight.eye(2).to_sparse_bsr((1, 1))
    Traceback (most recent call last):
    NotImplementedError: Rushlight has no block layouts, ...
    """
    return to_sparse(self, layout=sparse_bsr, blocksize=blocksize, dense_dim=dense_dim)


def coalesce(self: Tensor) -> Tensor:
    """Return a COO tensor with its entries sorted, and those in one place added up.

    >>> rushlight.sparse_coo_tensor([[2, 0, 2]], [1, 2, 3]).coalesce().values()
    tensor([2, 4])
    """
    if self.is_coalesced():
        return self
    contents = contents_of(self)
    pattern, values = Entries(contents.pattern, contents.values).merged()
    result = built(COO, (pattern, values.clone() if values is contents.values else values), True)
    return linked("coalesce", result, (self, lambda grad: grad))


def sparse_mask(self: Tensor, mask: Tensor) -> Tensor:
    """Return a tensor's elements where a sparse one has entries, in that one's layout.

    >>> rushlight.tensor([5, 6, 7]).sparse_mask(rushlight.tensor([1, 0, 1]).to_sparse()).values()
    tensor([5, 7])
    """
    like = contents_of(mask)
    if self.shape != mask.shape:
        raise RuntimeError(
            f"sparse_mask: the tensor has shape {list(self.shape)}, but the mask {list(mask.shape)}"
        )
    return built(like.form, (like.pattern, at(self, like.pattern).clone()), like.is_coalesced)

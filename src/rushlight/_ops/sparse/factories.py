"""Sparse tensors from their parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

from ..._core import layout as shapes
from ..._core.device import DeviceLike
from ..._core.dtypes import DType, int32, int64
from ..._core.layout import Shape
from ..._dispatch import overridable
from ..._prims import Tensor
from ..creation import as_tensor, empty
from ..creation.options import Layout
from .contents import Contents, contents_of
from .history import at, is_followed, linked
from .indices import pattern_of
from .invariants import check_invariants, check_sparse_tensor_invariants
from .layouts import COO, INDEX_NAMES, Form, check_layout, sparse_csc, sparse_csr


class Options(TypedDict, total=False):
    dtype: DType | None
    device: DeviceLike
    pin_memory: bool | None
    requires_grad: bool
    check_invariants: bool | None


def from_parts(
    layout: Layout, indices: tuple[Tensor, ...], values: Tensor, shape: Shape, is_coalesced: bool
) -> Tensor:
    """Return a tensor that shares these, with no history. Only their shapes and types are read."""
    form, first = Form(layout, indices[0].dtype), indices[0].shape
    allowed = (int32, int64) if form.is_compressed else (int64,)
    if {each.dtype for each in indices} not in [{dtype} for dtype in allowed]:
        types = " and ".join(str(each.dtype) for each in indices)
        raise RuntimeError(f"the indices are {types}, but must all be one of {list(allowed)}")
    if len({each.device for each in (*indices, values)}) > 1:
        raise RuntimeError("the indices and the values must be on one device")
    if form.is_compressed:
        rank, count = len(first) + 1, indices[1].shape[-1:]
        batch, rows = shape[: rank - 2], shape[rank - 2 + (layout is sparse_csc) :][:1]
        wanted = [(*batch, *[size + 1 for size in rows]), (*batch, *count)]
        fits = bool(first and count) and rank <= len(shape)
    else:
        rank, batch, count = first[0] if first else 0, (), first[1:2]
        wanted, fits = [(rank, *count)], len(first) == 2 and rank <= len(shape)
    found = [each._spec.shape for each in (*indices, values)]
    if not fits or found != [*wanted, (*batch, *count, *shape[rank:])]:
        names = zip((*INDEX_NAMES[layout], "values"), found, strict=True)
        parts = ", ".join(f"{name} of shape {list(own)}" for name, own in names)
        raise RuntimeError(f"a {layout} tensor of shape {list(shape)} cannot have {parts}")
    is_coalesced = is_coalesced or form.is_compressed or count[0] < 2
    return Contents(form, shape[:rank], values, indices, is_coalesced).whole()


def blank(layout: Layout, sizes: Shape, values: Tensor, index_type: DType = int64) -> Tensor:
    """Return a tensor with no entries, given its empty values."""
    check_layout(layout)
    if (form := Form(layout, index_type)).is_compressed:
        if len(sizes) < 2:
            raise RuntimeError(f"a {layout} tensor needs 2 dimensions, but got {list(sizes)}")
        rows = sizes[-1 if layout is sparse_csc else -2]
        shapes = [(*sizes[:-2], rows + 1), (*sizes[:-2], 0)]
        values = values.new_empty(*sizes[:-2], *values.shape)
    else:
        shapes = [(len(sizes), 0)]
    indices = tuple([values.new_zeros(shape, dtype=index_type) for shape in shapes])
    return Contents(form, sizes, values, indices, True).whole()


def _values_from(values: Any, options: Options) -> Tensor:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {unknown.pop()!r}")
    tensor = as_tensor(values, options.get("dtype"), options.get("device"))
    return tensor.resolve_conj().resolve_neg()


def _finished(result: Tensor, values: Tensor, options: Options) -> Tensor:
    contents, checks = contents_of(result), options.get("check_invariants")
    if check_sparse_tensor_invariants.is_enabled() if checks is None else checks:
        check_invariants(contents)
    if is_followed(values):
        pattern, shape = contents.pattern, values.shape
        link = values, lambda grad: at(grad, pattern).reshape(shape)
        result = linked("sparse_tensor", result, link, masks=True)
    result = result.pin_memory() if options.get("pin_memory") else result
    return result.requires_grad_() if options.get("requires_grad") else result


def _extents(indices: Tensor) -> list[int]:
    """Return the least size that holds each row of some indices."""
    if not indices.numel():
        return [0] * len(indices)
    return [max(greatest + 1, 0) for greatest in indices.amax(1).tolist()]


@overridable
def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Sequence[int] | None = None,
    *,
    is_coalesced: bool | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return a tensor with each of `values` at a column of `indices`. Those that meet add up.

    By default its size just fits. With only a size, it has no entries.

    >>> rushlight.sparse_coo_tensor([[0, 1], [2, 0]], [3, 4], (2, 3)).to_dense()
    tensor([[0, 0, 3],
            [4, 0, 0]])
    """
    if values is None:
        if (indices is None) == (size is None):
            raise TypeError("sparse_coo_tensor: expected indices and values, or only a size")
        size, values = shapes.integers(indices if size is None else size), []
        indices = empty(len(size), 0, dtype=int64, device=options.get("device"))
    values = _values_from(values, options)
    values = values if values.ndim else values[None]
    indices = as_tensor(indices, int64, values.device)
    if size is None:
        size = (*_extents(indices), *values.shape[1:]) if indices.ndim == 2 else ()
    parts = (indices.detach(),), values.detach(), shapes.integers(size), bool(is_coalesced)
    return _finished(from_parts(COO.layout, *parts), values, options)


@overridable
def sparse_compressed_tensor(
    compressed_indices: Any,
    plain_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    layout: Layout | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Do `sparse_csr_tensor` or `sparse_csc_tensor`, as `layout` says.

    >>> rushlight.sparse_compressed_tensor([0, 1], [1], [5], layout=rushlight.sparse_csr).to_dense()
    tensor([[0, 5]])
    """
    check_layout(layout)
    if layout is None or layout is COO.layout:
        raise RuntimeError(f"expected a compressed layout, but got {layout}")
    values = _values_from(values, options)
    compressed, plain = (
        as_tensor(each, None if hasattr(each, "dtype") else int64, values.device).detach()
        for each in (compressed_indices, plain_indices)
    )
    if size is None and compressed.ndim:
        *batch, rows = compressed.shape
        matrix = [rows - 1, *_extents(plain.flatten()[None])]
        size = *batch, *matrix[:: -1 if layout is sparse_csc else 1], *values.shape[plain.ndim :]
    shape = shapes.integers(size or ())
    result = from_parts(layout, (compressed, plain), values.detach(), shape, True)
    return _finished(result, values, options)


def _in_layout(own: Layout, layout: Layout | None) -> Layout:
    if layout not in (None, own):
        raise RuntimeError(f"the layout must be {own}, not {layout}")
    return own


@overridable
def sparse_csr_tensor(
    crow_indices: Any,
    col_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    layout: Layout | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return a matrix whose row `i` has the entries from `crow_indices[i]` up to the next row's.

    >>> rushlight.sparse_csr_tensor([0, 1, 3], [1, 0, 1], [5, 6, 7]).to_dense()
    tensor([[0, 5],
            [6, 7]])
    """
    layout = _in_layout(sparse_csr, layout)
    return sparse_compressed_tensor(
        crow_indices, col_indices, values, size, layout=layout, **options
    )


@overridable
def sparse_csc_tensor(
    ccol_indices: Any,
    row_indices: Any,
    values: Any,
    size: Sequence[int] | None = None,
    *,
    layout: Layout | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Do `sparse_csr_tensor`, by columns.

    >>> rushlight.sparse_csc_tensor([0, 1, 3], [1, 0, 1], [5, 6, 7]).to_dense()
    tensor([[0, 6],
            [5, 7]])
    """
    layout = _in_layout(sparse_csc, layout)
    return sparse_compressed_tensor(
        ccol_indices, row_indices, values, size, layout=layout, **options
    )


def _convert_indices_from_coo_to_csr(
    input: Tensor, size: int, *, out_int32: bool = False
) -> Tensor:
    """Return `crow_indices`, given each entry's row."""
    pattern = pattern_of((input.to(int64).reshape(1, -1),), COO, (int(size),))
    return pattern.starts((0,)).to(int32 if out_int32 else int64)


def _convert_indices_from_csr_to_coo(
    crow_indices: Tensor, col_indices: Tensor, *, out_int32: bool = False, transpose: bool = False
) -> Tensor:
    """Return the entries' coordinates."""
    layout = sparse_csc if transpose else sparse_csr
    values = crow_indices.new_zeros(()).expand(col_indices.shape)
    parts = crow_indices.to(int64), col_indices.to(int64), values
    pattern = contents_of(sparse_compressed_tensor(*parts, layout=layout)).pattern
    return pattern.coordinates.to(int32 if out_int32 else int64)

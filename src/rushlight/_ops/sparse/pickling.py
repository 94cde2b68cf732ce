"""A sparse tensor as a few dense ones, for `pickle` and `save`."""

from __future__ import annotations

from typing import Any

from ..._prims import Tensor, alias
from ..creation.options import Layout
from .contents import contents_of
from .factories import from_parts
from .layouts import INDEX_NAMES, check_layout


def taken_apart(tensor: Tensor) -> tuple[Layout, tuple[Any, ...]]:
    """Return the layout, and the parts in the order that PyTorch's files have them."""
    contents = contents_of(tensor)
    flags = () if contents.form.is_compressed else (contents.is_coalesced,)
    return contents.form.layout, (*contents.indices, contents.values, tensor._spec.size(), *flags)


def put_together(layout: Layout, parts: tuple[Any, ...]) -> Tensor:
    """Undo `taken_apart`. It reads no element, since a file may fill those in later."""
    check_layout(layout)
    count = len(INDEX_NAMES[layout]) + 1
    tensors, rest = parts[:count], parts[count:]
    if not (
        all(isinstance(each, Tensor) and each._storage.value.packed is None for each in tensors)
        and len(rest) in (1, 2)
        and isinstance(rest[0], tuple)
        and all(type(size) is int for size in rest[0])
    ):
        raise RuntimeError(f"a {layout} tensor needs {count} dense tensors, and then its shape")
    *indices, values = [each.detach() for each in tensors]
    return from_parts(layout, tuple(indices), values, tuple(rest[0]), rest[-1] is True)


def _rebuild_sparse(cls: type[Tensor], layout: Layout, parts: Any, requires_grad: bool) -> Tensor:
    """Unpickle a sparse tensor. Pickles name this as `rushlight._rebuild_sparse`, for good."""
    tensor: Tensor = alias(put_together(layout, parts), cls)
    return tensor.requires_grad_(requires_grad)

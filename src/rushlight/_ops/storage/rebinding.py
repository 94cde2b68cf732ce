"""Ops that change which storage a tensor views, or how much of it."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from ..._core.spec import Spec, spec_of
from ..._dispatch import op
from ..._dispatch.signs import with_signs
from ..._prims import Tensor, empty, grow, is_followed, over, resize
from ..._prims import rebind as rebind
from ..conversion.formats import suggested_format
from ..creation.fills import Sizes, strided_spec
from ..creation.options import MemoryFormat, preserve_format, shape_of, spec_in
from .storages import TypedStorage, UntypedStorage


def _is_same_view(first: Tensor, second: Tensor) -> bool:
    own, other = ((t._storage, t._offset, t._spec.shape, t._spec.strides) for t in (first, second))
    return own == other


def check_start(spec: Spec, offset: int) -> None:
    if offset + spec.low < 0:
        raise RuntimeError(
            f"storage offset {offset} with stride {list(spec.strides)} reaches before the start "
            "of the storage"
        )


@op(writes=True, sees_signs=True)
def set_(
    self: Tensor,
    source: Tensor | TypedStorage | UntypedStorage | None = None,
    storage_offset: int = 0,
    size: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
) -> Tensor:
    """Make the tensor a view of a storage or of another tensor, or else empty it.

    The storage grows if `size` and `stride` need more of it.

    >>> rushlight.zeros(1).set_(rushlight.arange(6.0).storage(), 1, (2, 2), (3, 1))
    tensor([[1., 2.],
            [4., 5.]])
    """
    dtype = self._spec.dtype
    if source is None:
        source = empty(spec_of(dtype, (0,)))
    elif isinstance(source, TypedStorage | UntypedStorage):
        source = source._elements(dtype)
    elif source._spec.dtype is not dtype:
        raise RuntimeError(f"expected a tensor of {dtype}, but got one of {source._spec.dtype}")
    if size is None:
        if storage_offset or stride is not None:
            raise TypeError("storage_offset and stride need a size too")
        return rebind(self, source)
    if not source._spec.is_contiguous:
        raise RuntimeError("a source tensor that comes with a size must be contiguous")
    spec = strided_spec(dtype, size, stride or None)
    offset = source._offset + operator.index(storage_offset)
    check_start(spec, offset)
    if spec.numel:
        grow(source._storage, (offset + spec.high) * dtype.itemsize)
    return rebind(self, with_signs(over(source._storage, spec, offset), source._signs))


@op(mixes_devices=True, sees_signs=True)
def is_set_to(self: Tensor, tensor: Tensor) -> bool:
    """Say whether two tensors have the same storage, offset, shape and strides.

    >>> x = rushlight.zeros(2)
    >>> x.is_set_to(x[:]), x.is_set_to(x.clone())
    (True, False)
    """
    return _is_same_view(self, tensor)


@op(writes=True, aliases=True)
def resize_(
    self: Tensor,
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """Give the tensor a new dense shape over the same storage, which grows if it must.

    Existing elements keep their place in memory, and new ones are uninitialised.

    >>> rushlight.arange(6).resize_(2, 2)
    tensor([[0, 1],
            [2, 3]])
    """
    if is_followed(self):
        raise RuntimeError("cannot resize variables that require grad; use reshape()")
    shape = shape_of(sizes, size)
    if shape != self._spec.shape or memory_format is not None:
        resize(self, spec_in(self._spec.dtype, shape, memory_format))
    return self


@op(writes=True, aliases=True)
def resize_as_(
    input: Tensor, the_template: Tensor, *, memory_format: MemoryFormat | None = None
) -> Tensor:
    """Do `resize_` to another tensor's shape.

    >>> rushlight.arange(4).resize_as_(rushlight.zeros(1, 3))
    tensor([[0, 1, 2]])
    """
    if memory_format is preserve_format:
        memory_format = suggested_format(the_template._spec)
    return resize_(input, the_template._spec.shape, memory_format=memory_format)

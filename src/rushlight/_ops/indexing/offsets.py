"""Checks indices, and turns them into the layouts and offsets that `gather` and `scatter` trust."""

from __future__ import annotations

from collections.abc import Sequence

from ..._core.dtypes import DType, int32, int64
from ..._core.layout import Shape
from ..._core.spec import Spec, spec_of
from ..._kernel import reductions
from ..._prims import (
    Tensor,
    array_of,
    cast,
    copy,
    gather,
    make_ready,
    offset_of,
    positions,
    reduce,
    view,
)
from ..._prims.indexing import Bounds, index_offsets
from ..._prims.indexing import added as added
from ..._prims.indexing import scaled as scaled
from .keys import index_type

Place = tuple[Spec, Tensor]  # A layout and its offsets.


def check_type(
    index: Tensor, allowed: Sequence[DType] = (int64, int32), error: type[Exception] = RuntimeError
) -> None:
    if index_type(index) not in allowed:
        names = " or ".join(dtype._name for dtype in allowed)
        raise error(f"the index must be of type {names}, not {index._spec.dtype}")


def unexpanded(tensor: Tensor) -> Tensor:
    """Return a view with size 1 wherever the elements only repeat. It broadcasts to the tensor."""
    spec = tensor._spec
    if 0 not in spec.strides:
        return tensor
    pairs = zip(spec.shape, spec.strides, strict=True)
    return view(tensor, tuple([n if step else min(n, 1) for n, step in pairs]), spec.strides)


def extremes(index: Tensor) -> tuple[int, int]:
    """Return the least and the greatest of some integers."""
    dims = tuple(range(len(index._spec.shape)))
    low, high = (reduce(each, index, dims, False) for each in (reductions.MIN, reductions.MAX))
    make_ready(low, high)
    return int(array_of(low)), int(array_of(high))


def checked(
    index: Tensor,
    dim: int,
    size: int,
    stride: int = 1,
    *,
    wraps: bool = False,
    error: type[Exception] = IndexError,
) -> Tensor:
    """Return the offsets of indices below `size`. With `wraps`, negatives count from the end."""
    spec = index._spec
    if not spec.numel:
        return cast(index, int64)
    bounds = Bounds(dim, -size if wraps and spec.dtype.is_signed else 0, size, error)
    return index_offsets(index, bounds=bounds, stride=stride)


def anywhere(tensor: Tensor, shape: Shape) -> Spec:
    """Return a layout of this shape in which offsets alone choose the element."""
    return spec_of(tensor._spec.dtype, shape, (0,) * len(shape))


def with_dimension(tensor: Tensor) -> Tensor:
    """View a 0-d tensor as one with a single element in a single dimension."""
    return tensor if tensor._spec.shape else view(tensor, (1,), None)


def flattened(tensor: Tensor) -> Tensor:
    """Return the elements in row-major order, as a view if that is simple."""
    spec = tensor._spec
    if len(spec.shape) == 1:
        return tensor
    return view(tensor if spec.is_contiguous else dense_copy(tensor), (spec.numel,), None)


def dense_copy(tensor: Tensor) -> Tensor:
    return copy(tensor, spec_of(tensor._spec.dtype, tensor._spec.shape))


def padded(tensor: Tensor, count: int) -> Tensor:
    """Return a view with this many more dimensions of size 1 at the end."""
    if not count:
        return tensor
    return view(tensor, tensor._spec.shape + (1,) * count, tensor._spec.strides + (1,) * count)


def _in_place_of(spec: Spec, dim: int, offsets: Tensor) -> Place:
    """Let the dimensions of some offsets take the place of one."""
    own, after = offsets._spec.shape, dim + 1
    shape = spec.shape[:dim] + own + spec.shape[after:]
    strides = spec.strides[:dim] + (0,) * len(own) + spec.strides[after:]
    return spec_of(spec.dtype, shape, strides), padded(offsets, len(spec.shape) - after)


def slices_at(
    tensor: Tensor,
    dim: int,
    index: Tensor,
    *,
    wraps: bool = False,
    error: type[Exception] = IndexError,
) -> Place:
    """Check some indices, and return where their slices are. A 0-d tensor is one slice."""
    spec = with_dimension(tensor)._spec
    offsets = checked(index, dim, spec.shape[dim], spec.strides[dim], wraps=wraps, error=error)
    return _in_place_of(spec, dim, offsets)


def read_slices(tensor: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return a contiguous copy of the slices at some int64 indices, which are known to be valid."""
    spec = tensor._spec
    return gather(tensor, *_in_place_of(spec, dim, scaled(index, spec.strides[dim])))


def element_offsets(layout: Spec, offsets: Tensor) -> Tensor:
    """Return what broadcasts to how far each element of a place is from its tensor's first."""
    for dim, (size, stride) in enumerate(zip(layout.shape, layout.strides, strict=True)):
        if stride and size > 1:
            steps = padded(scaled(positions(size), stride), len(layout.shape) - dim - 1)
            offsets = added([offsets, steps])
    return offsets


def storage_positions(target: Tensor, offsets: Tensor | None) -> Tensor:
    """Return which of its storage's elements each of a view's is, after any offsets."""
    first = copy(offset_of(target), spec_of(int64, ()))
    return element_offsets(target._spec, first if offsets is None else added([first, offsets]))

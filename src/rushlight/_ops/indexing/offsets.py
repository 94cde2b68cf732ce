"""Checks indices, and turns them into the offsets that `gather` and `scatter` trust."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._core.dtypes import Array, DType, int32, int64
from ..._core.layout import Shape
from ..._core.settings import settings
from ..._core.spec import spec_of
from ..._kernel import arithmetic, builder, reductions
from ..._kernel.primitives import ADD, INTEGERS, MUL, Primitive
from ..._prims import (
    Tensor,
    apply,
    array_of,
    cast,
    copy,
    make_ready,
    offset_of,
    positions,
    reduce,
    view,
)
from ..._prims import may_alias as may_alias
from ..._prims.legacy import gather
from .keys import index_type, out_of_bounds

_MOST_LISTED = 48  # Up to here, Python's `min` and `max` are quicker than NumPy's.

# For operands known to be positive or zero, so that no divisor needs evaluating and checking.
_QUOTIENT = Primitive(
    "quotient", arithmetic.truncated_quotient, np.floor_divide, kinds=INTEGERS, cost=8
)
_FROM_FRONT = Primitive(
    "from_front",
    lambda index, size: builder.where(index < 0, index + size, index),
    lambda index, size, out: np.add(index, (index < 0) * size, out),
    kinds=INTEGERS,
    cost=2,
)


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


def _extremes_of(array: Array) -> tuple[int, int]:
    if array.size > _MOST_LISTED:
        return array.item(array.argmin()), array.item(array.argmax())  # Quicker than `min`.
    listed = array.ravel().tolist()
    return min(listed), max(listed)


def extremes(index: Tensor) -> tuple[int, int]:
    """Return the least and the greatest of some integers."""
    spec = index._spec
    if spec.numel < settings.small:
        return _extremes_of(array_of(index))
    dims = tuple(range(len(spec.shape)))
    low, high = (reduce(each, index, dims, False) for each in (reductions.MIN, reductions.MAX))
    make_ready(low, high)
    return int(array_of(low)), int(array_of(high))


def checked(
    index: Tensor, dim: int, size: int, *, wraps: bool = False, error: type[Exception] = IndexError
) -> Tensor:
    """Return int64 indices from 0 to `size - 1`. With `wraps`, negatives count from the end."""
    if not index._spec.numel:
        return cast(index, int64)
    lowest = -size if wraps else 0

    def check(low: int, high: int) -> None:
        if low < lowest or high >= size:
            raise error(out_of_bounds(low if low < lowest else high, dim, size))

    low, high = extremes(index)
    check(low, high)
    return apply(_FROM_FRONT, cast(index, int64), size) if low < 0 else cast(index, int64)


def scaled(index: Tensor, stride: int) -> Tensor:
    return index if stride == 1 else apply(MUL, index, stride)


def added(offsets: Sequence[Tensor]) -> Tensor:
    result = offsets[0]
    for each in offsets[1:]:
        result = apply(ADD, result, each)
    return result


def coordinates(flat: Tensor, shape: Sequence[int], numel: int) -> list[Tensor]:
    """Split row-major positions, from 0 to `numel - 1`, into one int64 tensor per dimension."""
    if len(shape) > 1 and numel <= int32._highest and flat._spec.numel >= settings.small:
        flat = cast(flat, int32)  # Only narrow division uses vectors.
    found = []
    for size in reversed(shape[1:]):
        quotient = apply(_QUOTIENT, flat, max(size, 1))
        found.append(apply(ADD, flat, apply(MUL, quotient, -size)))
        flat = quotient
    return [cast(each, int64) for each in (flat, *reversed(found))]


def flat_offsets(flat: Tensor, shape: Shape, strides: Sequence[int]) -> Tensor:
    """Return where the elements at these row-major positions lie."""
    sizes, steps, numel = [1], [1], 1
    for size, stride in zip(shape, strides, strict=True):
        if sizes[-1] == 1 or steps[-1] == size * stride:
            sizes[-1], steps[-1] = sizes[-1] * size, stride
        elif size != 1:
            sizes.append(size)
            steps.append(stride)
        numel *= size
    return added(list(map(scaled, coordinates(flat, sizes, numel), steps)))


def anywhere(tensor: Tensor, shape: Shape) -> Tensor:
    """Return a view of this shape in which offsets alone choose the element."""
    return view(tensor, shape, (0,) * len(shape))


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


def slices_at(tensor: Tensor, dim: int, index: Tensor) -> tuple[Tensor, Tensor]:
    """Return the view and the offsets with which checked indices take the place of a dimension."""
    spec, own = tensor._spec, index._spec
    shape = spec.shape[:dim] + own.shape + spec.shape[dim + 1 :]
    strides = spec.strides[:dim] + (0,) * len(own.shape) + spec.strides[dim + 1 :]
    offsets = padded(scaled(index, spec.strides[dim]), len(spec.shape) - dim - 1)
    return view(tensor, shape, strides), offsets


def padded(tensor: Tensor, count: int) -> Tensor:
    """Return a view with this many more dimensions of size 1 at the end."""
    if not count:
        return tensor
    return view(tensor, tensor._spec.shape + (1,) * count, tensor._spec.strides + (1,) * count)


def storage_positions(target: Tensor, offsets: Tensor | None) -> Tensor:
    """Return which of its storage's elements each of a view's is, after any offsets."""
    spec = target._spec
    numbers = copy(offset_of(target), spec_of(int64, ()))
    for dim, (size, stride) in enumerate(zip(spec.shape, spec.strides, strict=True)):
        if stride:
            numbers = numbers + padded(positions(size) * stride, len(spec.shape) - dim - 1)
    return numbers if offsets is None else numbers + offsets


def read_slices(tensor: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return a contiguous copy of the slices at some checked indices."""
    return gather(*slices_at(tensor, dim, index))

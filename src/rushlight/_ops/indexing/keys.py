"""Reads what stands between the brackets: a view, and the index tensors that pick from it."""

from __future__ import annotations

import operator
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core import layout
from ..._core.dtypes import Array, DType, bool_, int32, int64, uint8, uint32, uint64
from ..._lazy.base import Tensor
from ..._prims import array_of, from_array, is_batched, views
from ..._prims.indexing import out_of_bounds
from ..creation.nested import leading_shape
from ..shaping.windows import as_position

# An index tensor or a mask; the view's dimensions that it stands for, as a start and a stop; and
# the number that the first of them had, for errors.
Pick = tuple[Tensor, int, int, int]

MASK_TYPES = (bool_, uint8)
_INDEX_TYPES = (int64, int32, *MASK_TYPES)
_PLAIN: frozenset[type] = frozenset((int, slice, type(None), type(Ellipsis)))
_BOOLS, SEQUENCES = (bool, np.bool_), (list, tuple, range, np.ndarray)
_COMPOUND = (Tensor, slice, *SEQUENCES)
_SIGNED_TWINS = {uint32: int32, uint64: int64}
_LONGEST_TUPLE_LIKE = 31
_LONGEST_STEP = 1 << 31


def index_type(index: Tensor) -> DType:
    """Return the type to judge indices by: uint32 and uint64 serve wherever int32 and int64 do."""
    dtype = index._spec.dtype
    return _SIGNED_TWINS.get(dtype, dtype)


def _as_items(key: Any) -> tuple[Any, ...]:
    """Return a key's items. As in PyTorch, a short list of lists or slices stands for a tuple."""
    if isinstance(key, tuple):
        return tuple(key)
    if isinstance(key, list) and len(key) <= _LONGEST_TUPLE_LIKE:
        for item in key:
            if item is None or item is ... or isinstance(item, _COMPOUND):
                return tuple(key)
    return (key,)


def split(input: Tensor, key: Any) -> tuple[Tensor, list[Pick]]:
    """Apply the integers, slices, `None` and `...`, and return the items that are left."""
    items, spec = _as_items(key), input._spec
    sizes, steps, offset = spec.shape, spec.strides, 0
    rank, dim = len(sizes), 0
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    picks: list[Pick] = []
    for item in items:
        kind: type = type(item)
        if kind is not int and kind not in _PLAIN:
            item = _normalised(item)
            kind = type(item)
        if item is None or kind is bool:
            if item is not None:
                picks.append((from_array([item]), len(shape), len(shape) + 1, dim))
            shape += (1,)
            strides += (sizes[dim] * steps[dim] if dim < rank else 1,)
            if len(shape) > layout.MAX_RANK:
                raise IndexError(f"the result has more than {layout.MAX_RANK} dimensions")
        elif item is ...:
            end = dim + max(rank - _dims_used(items), 0)
            shape += sizes[dim:end]
            strides += steps[dim:end]
            dim = end
        elif dim >= rank:
            raise _too_many(items, rank)
        elif kind is slice:
            size, stride = sizes[dim], steps[dim]
            start, stop, step = item.indices(size)
            if step == 1:
                size = stop - start if stop > start else 0
            else:
                size = len(range(start, stop, step))
                start = max(start, 0)
                # A step that is never taken must not overflow the stride.
                stride *= step if size > 1 or abs(step) < _LONGEST_STEP else 1
            offset += start * steps[dim]
            shape += (size,)
            strides += (stride,)
            dim += 1
        elif kind is int:
            size = sizes[dim]
            if not -size <= item < size:
                raise IndexError(out_of_bounds(item, dim, size))
            offset += item % size * steps[dim]
            dim += 1
        else:
            end = dim + _width(item)
            if end > rank:
                raise _too_many(items, rank)
            picks.append((item, len(shape), len(shape) + end - dim, dim))
            shape += sizes[dim:end]
            strides += steps[dim:end]
            dim = end
    if dim < rank:
        shape += sizes[dim:]
        strides += steps[dim:]
    return views.view(input, shape, strides, offset), picks


def _is_called_by_dask() -> bool:
    """Dask picks from a chunk with the narrowest NumPy type, and its uint8 is not a mask."""
    frame, package = sys._getframe(), "rushlight"
    while package == "rushlight" and frame.f_back:
        frame = frame.f_back
        package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package == "dask"


def _normalised(item: Any) -> Any:
    """Turn an unusual item into an integer, a bool, or an index tensor that has dimensions."""
    if isinstance(item, Tensor):
        dtype = item._spec.dtype
        if not item._spec.shape and (dtype._is_integer or dtype is bool_) and not is_batched(item):
            return bool(array_of(item)) if dtype in MASK_TYPES else as_position(item)
        check_index_type(item)
        return item
    if isinstance(item, _BOOLS):
        return bool(item)
    if isinstance(item, SEQUENCES):
        return _normalised(_tensor_of(item))
    try:
        return operator.index(item)
    except TypeError:
        raise IndexError(
            f"an index must be an integer, a slice, ..., None, a bool, or a list, array or tensor "
            f"of integers or bools, but got {type(item).__name__}"
        ) from None


def check_index_type(index: Tensor) -> None:
    if index_type(index) not in _INDEX_TYPES:
        raise IndexError(
            f"an index tensor must be of type int64, int32, uint8 or bool, not {index._spec.dtype}"
        )


def _tensor_of(item: Any) -> Tensor:
    if isinstance(item, range):
        array = np.arange(item.start, item.stop, item.step)
    else:
        leading_shape(item)  # NumPy would follow a list that holds itself for ever.
        array = np.asarray(item)
    if array.dtype.kind not in "biuf":
        raise IndexError(f"an index list or array must hold integers or bools, not {array.dtype}")
    if array.dtype.char == "?" or (array.dtype.char == "B" and not _is_called_by_dask()):
        return from_array(array)
    if array.dtype.kind == "u" and array.size and array.max() > int64._highest:
        raise IndexError(f"index {array.max()} does not fit in int64")
    return from_array(array, int64, _dense_strides(array) if array.ndim > 1 else None)


def _dense_strides(array: Array) -> tuple[int, ...]:
    return layout.preserved_strides(
        array.shape, tuple([s // array.itemsize for s in array.strides])
    )


def _width(index: Tensor) -> int:
    """Return how many dimensions an index tensor or a mask stands for."""
    return len(index._spec.shape) if index._spec.dtype in MASK_TYPES else 1


def _dims_used(items: Sequence[Any]) -> int:
    count = 0
    for item in items:
        if item is not None and item is not ...:
            kind = type(item)
            if kind is not int and kind is not slice:
                item = _normalised(item)
                count += _width(item) if isinstance(item, Tensor) else type(item) is int
            else:
                count += 1
    return count


def _too_many(items: Sequence[Any], rank: int) -> IndexError:
    if sum(item is ... for item in items) > 1:
        return IndexError("the first ... took every spare dimension, so an index can have only one")
    return IndexError(f"too many indices for tensor of dimension {rank}: got {_dims_used(items)}")

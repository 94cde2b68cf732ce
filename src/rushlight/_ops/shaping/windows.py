"""Views of some of a tensor's elements."""

from __future__ import annotations

from collections.abc import Sequence
from operator import index
from typing import Any

from ..._core.device import NoDataError
from ..._core.layout import integers, wrap_dim, wrap_dims
from ..._core.spec import Spec, spec_of
from ..._dispatch import op
from ..._prims import Tensor, copy, offset_of, storage_of, view, view_with
from .common import remembered, replaced

__all__ = ["as_strided", "diagonal", "narrow", "narrow_copy", "select"]

Window = tuple[Spec, int]  # The view's spec, and how far it starts after the input does.

_LONGEST_STRIDE = 1 << 59  # In bytes, it must fit a kernel's 64-bit argument.


@remembered
def narrowed(spec: Spec, dim: int, length: int) -> tuple[Spec, int, int]:
    """Return the spec of `length` slices along `dim`, how many there are, and how far apart."""
    if not spec.shape:
        raise RuntimeError("a 0-d tensor has no dimension to take a part of")
    if length < 0:
        raise RuntimeError(f"length must not be negative, but is {length}")
    dim = wrap_dim(dim, len(spec.shape))
    part = spec_of(spec.dtype, replaced(spec.shape, dim, length), spec.strides)
    return part, spec.shape[dim], spec.strides[dim]


def as_position(given: Any) -> int:
    """Read where a view starts. If that is a tensor with no data, any position will do."""
    try:
        return index(given)
    except NoDataError:
        return 0


@op(aliases=True, integers_vary=True)
def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """Return a view of `length` slices along `dim`, from `start` on.

    >>> rushlight.arange(6).narrow(0, 2, 3)
    tensor([2, 3, 4])
    """
    if isinstance(start, Tensor) and (start._spec.shape or not start._spec.dtype._is_integer):
        raise RuntimeError(f"start must be an integer or a 0-d integer tensor, not {start._spec}")
    start = start if type(start) is int else as_position(start)
    spec, size, stride = narrowed(input._spec, index(dim), index(length))
    if not -size <= start <= size:
        raise IndexError(
            f"start {start} is out of range for dimension {dim}, which allows {-size} to {size}"
        )
    first = start + size if start < 0 else start
    if first + length > size:
        raise RuntimeError(
            f"start {start} plus length {length} is past the end of dimension {dim}, "
            f"which has size {size}"
        )
    return view_with(input, spec, first * stride)


@remembered
def slices_of(spec: Spec, dim: int) -> tuple[Spec, int, int]:
    """Return the spec of one slice along `dim`, how many there are, and how far apart."""
    if not spec.shape:
        raise IndexError("a 0-d tensor has no dimension to take a slice of")
    dim = wrap_dim(dim, len(spec.shape))
    single = spec_of(spec.dtype, replaced(spec.shape, dim), replaced(spec.strides, dim))
    return single, spec.shape[dim], spec.strides[dim]


_as_int = index  # `select` has a parameter of that name.


@op(aliases=True, integers_vary=True)
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """Return a view of one slice, without the dimension `dim`.

    >>> rushlight.tensor([[1, 2], [3, 4]]).select(1, -1)
    tensor([2, 4])
    """
    spec, size, stride = slices_of(input._spec, _as_int(dim))
    position = index if type(index) is int else as_position(index)
    if not -size <= position < size:
        raise IndexError(f"index {position} is out of range for dimension {dim}, of size {size}")
    return view_with(input, spec, position % size * stride)


@remembered
def _diagonal(spec: Spec, offset: int, dim1: int, dim2: int) -> Window:
    shape, strides = spec.shape, spec.strides
    rows, columns = wrap_dims((dim1, dim2), len(shape))
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(shape[rows] - row, shape[columns] - column), 0)
    others = [dim for dim in range(len(shape)) if dim not in (rows, columns)]
    line = spec_of(
        spec.dtype,
        (*[shape[dim] for dim in others], length),
        (*[strides[dim] for dim in others], strides[rows] + strides[columns]),
    )
    return line, row * strides[rows] + column * strides[columns] if length else 0


@op(aliases=True)
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """Return a view whose last dimension runs along a diagonal, `offset` above the main one.

    >>> rushlight.arange(9).view(3, 3).diagonal(1)
    tensor([1, 5])
    """
    spec, shift = _diagonal(input._spec, index(offset), index(dim1), index(dim2))
    return view_with(input, spec, shift)


@op(aliases=True)
def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Return a view of the windows of `size` elements that start every `step` along a dimension.

    >>> rushlight.arange(5).unfold(0, 3, 2)
    tensor([[0, 1, 2],
            [2, 3, 4]])
    """
    shape, strides = input._spec.shape, input._spec.strides
    dim, size, step = wrap_dim(dimension, len(shape)), index(size), index(step)
    length = shape[dim] if shape else 1
    if not 0 <= size <= length:
        raise RuntimeError(f"size must be from 0 to {length} for dimension {dim}, but is {size}")
    if step <= 0:
        raise RuntimeError(f"step must be positive, but is {step}")
    if not shape:
        return view(input, (size,), (1,))
    count, jump = (length - size) // step + 1, step * strides[dim]
    jump = jump if abs(jump) < _LONGEST_STRIDE else 0  # Such a step leaves one window.
    return view(
        input, (*replaced(shape, dim, count), size), (*replaced(strides, dim, jump), strides[dim])
    )


@op(aliases=True, goes_by_memory=True)
def as_strided(
    input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """Return any view that stays inside the input's storage. Strides may be negative.

    >>> rushlight.arange(4).as_strided((2, 3), (1, -1), 2)
    tensor([[2, 1, 0],
            [3, 2, 1]])
    """
    shape, strides = integers(size), integers(stride)
    if len(shape) != len(strides):
        raise RuntimeError(f"size {list(shape)} and stride {list(strides)} must be equally long")
    if max(map(abs, strides), default=0) >= _LONGEST_STRIDE:
        raise RuntimeError(f"stride {list(strides)} is too long to count in 64 bits")
    spec = spec_of(input._spec.dtype, shape, strides)
    if storage_offset is None and input._spec.low <= spec.low < spec.high <= input._spec.high:
        return view_with(input, spec)  # Without a look at the storage, it can be traced.
    start = offset_of(input)
    offset = start if storage_offset is None else index(storage_offset)
    available = storage_of(input).value.nbytes // spec.dtype.itemsize
    if offset + spec.low < 0 or (spec.numel and offset + spec.high > available):
        raise RuntimeError(
            f"size {list(shape)}, stride {list(strides)} and offset {offset} reach elements "
            f"{offset + spec.low} to {offset + spec.high - 1}, which is out of bounds for a "
            f"storage of {available}"
        )
    return view_with(input, spec, offset - start)


@op
def narrow_copy(
    input: Tensor, dim: int, start: int, length: int, *, out: Tensor | None = None
) -> Tensor:
    """Return a contiguous copy of `narrow`.

    >>> rushlight.arange(5).narrow_copy(0, 1, 2)
    tensor([1, 2])
    """
    if dim >= input.ndim:  # PyTorch's `narrow` has an IndexError here.
        raise RuntimeError(f"dimension {dim} is out of range for a {input.ndim}-d tensor")
    part = narrow(input, dim, start, length)
    return copy(part, spec_of(part._spec.dtype, part._spec.shape))

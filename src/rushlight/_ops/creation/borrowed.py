"""Tensors over memory that something else owns."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core import dtypes, layout
from ..._core.device import CPU, DeviceLike, available_device
from ..._core.dtypes import Array, DType
from ..._core.native import address_of
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, borrow, from_array
from .fills import strided_spec


def copy_of_array(array: Array, dtype: DType | None = None) -> Tensor:
    """Return a dense copy of any numeric array, in the same memory order, cast as NumPy casts."""
    dtype = dtype or dtypes.from_numpy(array.dtype)
    if array.flags.c_contiguous:
        return from_array(array, dtype)
    order = layout.memory_order(array.shape, [array.strides])
    return from_array(array, dtype, layout.strides_in_order(array.shape, order))


def obstacle_to_sharing(array: Array) -> str | None:
    """Say why no tensor could describe an array's memory, if none could."""
    if not array.dtype.isnative:
        return f"the array's type {array.dtype.str!r} is not in this machine's byte order"
    for stride in array.strides:
        if stride % array.itemsize:
            return (
                f"the array's strides {array.strides} are not multiples of its "
                f"{array.itemsize}-byte elements"
            )
    return None


def share_array(array: Array) -> Tensor:
    """Return a tensor over an array's memory. If that is read-only, so is the tensor."""
    dtype = dtypes.from_numpy(array.dtype)
    if obstacle := obstacle_to_sharing(array):
        raise ValueError(f"{obstacle}; tensor(array) makes a copy instead")
    strides = tuple([stride // dtype.itemsize for stride in array.strides])
    spec = spec_of(dtype, array.shape, strides)
    return borrow(address_of(array), spec, array, CPU, not array.flags.writeable)


@op(is_differentiable=False)
def from_numpy(ndarray: Array | Tensor) -> Tensor:
    """Return a tensor that shares an array's memory. If that is read-only, writing to it raises.

    >>> array = numpy.array([1, 2, 3])
    >>> x = rushlight.from_numpy(array)
    >>> array[0] = 9
    >>> x
    tensor([9, 2, 3])
    """
    if isinstance(ndarray, Tensor):  # As in `from_numpy(np.stack(tensors))`.
        return ndarray.detach()
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected a NumPy array, but got {type(ndarray).__name__}")
    return share_array(ndarray)


def array_in_buffer(buffer: Any, dtype: DType, count: int = -1, offset: int = 0) -> Array:
    raw = np.frombuffer(buffer, np.uint8)
    if not raw.size or not count:
        raise ValueError(f"neither the buffer's length, {raw.size}, nor count, {count}, may be 0")
    if not 0 <= offset < raw.size:
        raise ValueError(f"offset {offset} is outside the buffer, which has {raw.size} bytes")
    available, spare = divmod(raw.size - offset, spec_of(dtype, ()).nbytes)
    if count > available or (count < 0 and spare):
        wanted = "a whole number of" if count < 0 else count
        raise ValueError(
            f"the {raw.size - offset} bytes from offset {offset} do not hold {wanted} "
            f"elements of {dtype}"
        )
    return np.frombuffer(raw, dtypes.to_numpy(dtype), max(count, -1), offset)


@op
def frombuffer(
    buffer: Any, *, dtype: DType, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor:
    """Return a 1-d tensor that shares a buffer's memory, from `offset` bytes in.

    If the buffer is read-only, writing to the tensor raises.

    >>> rushlight.frombuffer(bytearray([1, 2, 3]), dtype=rushlight.uint8, offset=1)
    tensor([2, 3], dtype=torch.uint8)
    """
    return share_array(array_in_buffer(buffer, dtype, count, offset))


@op
def from_pointer(
    address: int,
    size: Sequence[int],
    stride: Sequence[int] | None = None,
    *,
    dtype: DType,
    device: DeviceLike = "cpu",
    owner: object = None,
) -> Tensor:
    """Return a tensor over writable memory that someone else allocated, and keep `owner` alive.

    Nothing can check the address: it must stay valid for as long as the tensor or a view lives.

    >>> array = numpy.arange(4)
    >>> rushlight.from_pointer(array.ctypes.data, (2,), (2,), dtype=rushlight.int64, owner=array)
    tensor([0, 2])
    """
    spec, address = strided_spec(dtype, size, stride), operator.index(address)
    start, stop = (address + reach * dtype.itemsize for reach in (spec.low, spec.high))
    if spec.numel and not 0 < start < stop <= 1 << 63:
        raise ValueError(f"{address:#x} cannot be the address of a tensor of {spec}")
    return borrow(address, spec, owner, available_device(device))

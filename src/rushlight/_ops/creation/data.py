"""Tensors made from data: numbers, sequences, arrays and other tensors."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np

from ..._core import dtypes
from ..._core.device import DeviceLike, available_device
from ..._core.dtypes import Array, DType
from ..._core.settings import settings
from ..._graph import Tensor, cast, clone, op
from .borrowed import array_in_buffer, copy_of_array, obstacle_to_sharing, share_array
from .nested import from_nested
from .options import Options, as_dtype, check_options


def _array_in(data: Any) -> Array | None:
    """Return the array that an object is or offers, if any."""
    return np.asarray(data) if hasattr(data, "__array__") else None


def _optional_dtype(dtype: Any) -> DType | None:
    return None if dtype is None else as_dtype(dtype)


def _converted_array(array: Array, dtype: DType | None) -> Tensor:
    """Return a copy, made in one pass where NumPy's conversion is the same as a kernel's."""
    own = dtypes.from_numpy(array.dtype)
    if dtype in (dtypes.float32, dtypes.float64) and not own.is_complex:
        return copy_of_array(array, dtype)
    return cast(copy_of_array(array), dtype or own)


@op
def tensor(data: Any, dtype: DType | None = None, **options: Unpack[Options]) -> Tensor:
    """Return a copy of a number, nested sequences, an array or a tensor.

    Python's floats become the default float type, and its integers int64.

    >>> rushlight.tensor([[1, 2.5], [3, 4]])
    tensor([[1.0000, 2.5000],
            [3.0000, 4.0000]])
    """
    check_options(options)
    dtype = _optional_dtype(dtype)
    if isinstance(data, Tensor):
        return clone(data, dtype)
    array = _array_in(data)
    return from_nested(data, dtype) if array is None else _converted_array(array, dtype)


@op
def new_tensor(
    self: Tensor, data: Any, dtype: DType | None = None, **options: Unpack[Options]
) -> Tensor:
    """Return a copy of some data, in this tensor's type.

    >>> rushlight.zeros(1).new_tensor([1, 2])
    tensor([1., 2.])
    """
    return tensor(data, dtype or self._spec.dtype, **options)


def _can_share(array: Array, dtype: DType | None) -> bool:
    is_same_type = dtypes.from_numpy(array.dtype) is dtype or dtype is None
    return is_same_type and array.flags.writeable and not obstacle_to_sharing(array)


@op
def as_tensor(data: Any, dtype: DType | None = None, device: DeviceLike = None) -> Tensor:
    """Return data as a tensor, sharing a tensor's or an array's memory where that is possible.

    >>> array = numpy.array([1, 2])
    >>> rushlight.as_tensor(array)[0] = 9
    >>> array
    array([9, 2])
    """
    available_device(device)
    dtype = _optional_dtype(dtype)
    if isinstance(data, Tensor):
        return cast(data, dtype or data._spec.dtype)
    if isinstance(data, np.ndarray) and _can_share(data, dtype):
        return share_array(data)
    return tensor(data, dtype)


@op
def asarray(
    obj: Any,
    *,
    dtype: DType | None = None,
    device: DeviceLike = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """Do `as_tensor`, and read a buffer as raw elements. `copy` demands or forbids a copy.

    >>> rushlight.asarray(bytearray([1, 2]), dtype=rushlight.uint8)
    tensor([1, 2], dtype=torch.uint8)
    """
    check_options({"device": device, "requires_grad": bool(requires_grad)})
    dtype = _optional_dtype(dtype)
    if isinstance(obj, Tensor):
        can_share = dtype in (None, obj._spec.dtype)
    else:
        if _array_in(obj) is None and is_buffer(obj):
            obj = array_in_buffer(obj, dtype or settings.default_dtype)
        can_share = isinstance(obj, np.ndarray) and _can_share(obj, dtype)
    if copy is False and not can_share:
        raise ValueError(
            f"copy is False, but this {type(obj).__name__} cannot be shared: only a tensor or "
            "writable memory of the requested type can"
        )
    return tensor(obj, dtype) if copy else as_tensor(obj, dtype)


def is_buffer(thing: Any) -> bool:
    try:
        memoryview(thing)
    except TypeError:
        return False
    return True

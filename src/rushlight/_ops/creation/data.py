"""Tensors made from data: numbers, sequences, arrays and other tensors."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np

from ..._core import dtypes
from ..._core.device import CPU, Device, DeviceLike, available_device
from ..._core.dtypes import Array, DType
from ..._core.settings import settings
from ..._dispatch import op
from ..._prims import Tensor, call_user, cast, clone, detached, device_of, is_followed, op_device
from ..cuda_arrays import from_cuda_array
from .borrowed import array_in_buffer, copy_of_array, obstacle_to_sharing, share_array
from .nested import from_nested, from_plain
from .options import Options, as_dtype, check_options


def _array_in(data: Any) -> Array | None:
    """Return the array that an object is or offers, if any."""
    if isinstance(data, np.ndarray):
        return np.asarray(data)
    return call_user(np.asarray, data) if hasattr(data, "__array__") else None


def _is_foreign_cuda_array(data: Any) -> bool:
    return not isinstance(data, Tensor) and hasattr(data, "__cuda_array_interface__")


def _destination(data: Any, device: DeviceLike) -> Device:
    """Return the device that is named, or else a tensor's own, or else the op's."""
    if device is not None:
        return available_device(device)
    return device_of(data) if isinstance(data, Tensor) else op_device()


def _optional_dtype(dtype: Any) -> DType | None:
    return None if dtype is None else as_dtype(dtype)


def _converted_array(array: Array, dtype: DType | None) -> Tensor:
    """Return a copy, made in one pass where NumPy's conversion is the same as a kernel's."""
    own = dtypes.from_numpy(array.dtype)
    if dtype in (dtypes.float32, dtypes.float64) and not own.is_complex:
        return copy_of_array(array, dtype)
    return cast(copy_of_array(array), dtype or own)


@op(mixes_devices=True, takes_data=True, is_differentiable=False)
def tensor(data: Any, dtype: DType | None = None, **options: Unpack[Options]) -> Tensor:
    """Return a copy of a number, nested sequences, an array or a tensor.

    Python's floats become the default float type, and its integers int64.

    >>> rushlight.tensor([[1, 2.5], [3, 4]])
    tensor([[1.0000, 2.5000],
            [3.0000, 4.0000]])
    """
    check_options(options)
    dtype = _optional_dtype(dtype)
    if (result := from_plain(data, dtype)) is not None:
        return result
    if _is_foreign_cuda_array(data):
        data = from_cuda_array(data)
    if isinstance(data, Tensor):
        device = _destination(data, options.get("device"))
        return clone(data, dtype) if device is device_of(data) else data.to(device, dtype)
    array = _array_in(data)
    return from_nested(data, dtype) if array is None else _converted_array(array, dtype)


@op(mixes_devices=True, is_differentiable=False)
def new_tensor(
    self: Tensor, data: Any, dtype: DType | None = None, **options: Unpack[Options]
) -> Tensor:
    """Return a copy of some data, in this tensor's type.

    >>> rushlight.zeros(1).new_tensor([1, 2])
    tensor([1., 2.])
    """
    if isinstance(data, Tensor) or _is_foreign_cuda_array(data):
        options["device"] = _destination(self, options.get("device"))
    return tensor(data, dtype or self._spec.dtype, **options)


def _can_share(array: Array, dtype: DType | None) -> bool:
    is_same_type = dtypes.from_numpy(array.dtype) is dtype or dtype is None
    return is_same_type and not obstacle_to_sharing(array)


@op(mixes_devices=True, takes_data=True)
def as_tensor(data: Any, dtype: DType | None = None, device: DeviceLike = None) -> Tensor:
    """Return data as a tensor, sharing a tensor's or an array's memory where that is possible.

    >>> array = numpy.array([1, 2])
    >>> rushlight.as_tensor(array)[0] = 9
    >>> array
    array([9, 2])
    """
    dtype = _optional_dtype(dtype)
    if _is_foreign_cuda_array(data):
        data = from_cuda_array(data)
    device = _destination(data, device)
    if isinstance(data, Tensor):
        return (
            cast(data, dtype or data._spec.dtype)
            if device is device_of(data)
            else data.to(device, dtype)
        )
    if device is CPU and isinstance(data, np.ndarray) and _can_share(data, dtype):
        return share_array(data)
    return tensor(data, dtype, device=device)


@op(mixes_devices=True, takes_data=True)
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
    if hasattr(type(obj), "_elements"):  # A storage, whose class is defined over this module.
        obj = obj._elements(dtype or obj._dtype)
    obj = from_cuda_array(obj) if _is_foreign_cuda_array(obj) else obj
    device = _destination(obj, device)
    if isinstance(obj, Tensor):
        can_share = dtype in (None, obj._spec.dtype) and device is device_of(obj)
    else:
        if _array_in(obj) is None and is_buffer(obj):
            obj = array_in_buffer(obj, dtype or settings.default_dtype)
        can_share = device is CPU and isinstance(obj, np.ndarray) and _can_share(obj, dtype)
    if copy is False and not can_share:
        raise ValueError(
            f"copy is False, but this {type(obj).__name__} cannot be shared: only a tensor or "
            "memory of the requested type and device can"
        )
    if requires_grad is False and is_followed(obj):
        obj = detached(obj)
    return tensor(obj, dtype, device=device) if copy else as_tensor(obj, dtype, device)


def is_buffer(thing: Any) -> bool:
    try:
        memoryview(thing)
    except TypeError:
        return False
    return True

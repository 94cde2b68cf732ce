"""DLPack's C structures, and the capsules that carry them. Nothing here touches the elements."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._core.device import CPU, Device
from ..._core.dtypes import DType
from ..._core.layout import MAX_RANK, Shape, Strides

VERSION = (1, 0)
_READ_ONLY, _IS_COPY = 1, 2
_DEVICE_CODES = {"cpu": 1, "cuda": 2}
_PINNED_HOST = 3
_KIND_CODES = {"signed": 0, "unsigned": 1, "float": 2, "complex": 5, "bool": 6}
_TYPE_CODES = {dtype: _KIND_CODES[dtype._kind] for dtype in dtypes.BY_NAME.values()}
_TYPE_CODES[dtypes.bfloat16] = 4
_TYPE_CODES |= dict(zip(dtypes.FLOAT8, range(10, 15), strict=True))
_TYPES = {(code, dtype._bits, 1): dtype for dtype, code in _TYPE_CODES.items()}


@dataclass(frozen=True)
class Memory:
    """Strided elements on some device, which stay valid while `owner` lives."""

    device: Device
    address: int  # Of the first element.
    dtype: DType
    shape: Shape
    strides: Strides | None  # In elements. None means contiguous.
    owner: object
    is_read_only: bool = False  # Only a producer's can be.
    is_copy: bool = False


class _Description(ctypes.Structure):
    """`DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_index", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_Deleter = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)


class _Legacy(ctypes.Structure):
    """`DLManagedTensor`."""

    _fields_ = (("description", _Description), ("context", ctypes.c_void_p), ("deleter", _Deleter))


class _Versioned(ctypes.Structure):
    """`DLManagedTensorVersioned`."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", _Deleter),
        ("flags", ctypes.c_uint64),
        ("description", _Description),
    )


def _capsule_function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, ctypes.py_object, *parameters)((name, ctypes.pythonapi))


_is_named = _capsule_function("PyCapsule_IsValid", ctypes.c_int, ctypes.c_char_p)
_pointer_in = _capsule_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.c_char_p)
_rename = _capsule_function("PyCapsule_SetName", ctypes.c_int, ctypes.c_char_p)

_NAMES: dict[type[_Legacy | _Versioned], bytes] = {
    _Legacy: b"dltensor",
    _Versioned: b"dltensor_versioned",
}
_USED_NAMES = {kind: b"used_" + name for kind, name in _NAMES.items()}
# A capsule keeps only a pointer to its name, and may outlive this module.
_capsule_function("Py_IncRef", None)(tuple(_USED_NAMES.values()))


def device_code(device: Device) -> tuple[int, int]:
    return _DEVICE_CODES[device.type], device.index or 0


def device_of_code(code: int, index: int) -> Device:
    if code in (_DEVICE_CODES["cpu"], _PINNED_HOST):
        return CPU
    if code == _DEVICE_CODES["cuda"]:
        return Device("cuda", index)
    raise BufferError(f"DLPack's device type {int(code)} is neither the CPU nor CUDA")


def _contents(capsule: object) -> _Legacy | _Versioned:
    for kind, name in _NAMES.items():
        if _is_named(capsule, name):
            return kind.from_address(_pointer_in(capsule, name))
    if type(capsule).__name__ == "PyCapsule":
        raise RuntimeError("the capsule is not DLPack's, or is used up: each can be taken once")
    raise TypeError(
        f"expected an object with __dlpack__, or a DLPack capsule, but got {type(capsule).__name__}"
    )


def pack(memory: Memory, *, is_versioned: bool) -> Any:
    """Return a capsule that keeps the memory's owner alive until the consumer lets go.

    NumPy makes it, from an array that is never read, and the type and the device are then put
    right. That way the deleter is C code. A ctypes callback would lose an exception that is being
    raised, and crash once the interpreter has begun to exit.
    """
    dtype = memory.dtype
    interface = {
        "data": (memory.address, False),
        "shape": memory.shape,
        "strides": memory.strides and tuple([step * dtype.itemsize for step in memory.strides]),
        "typestr": dtype._numpy.str,
        "version": 3,
    }
    array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=memory.owner))
    capsule = array.__dlpack__(max_version=VERSION if is_versioned else None)
    contents = _contents(capsule)
    description = contents.description
    description.type_code = _TYPE_CODES[dtype]
    description.device_type, description.device_index = device_code(memory.device)
    if is_versioned and memory.is_copy:
        contents.flags |= _IS_COPY
    return capsule


class _Lease:
    """Tells the producer when the last tensor over its memory is gone."""

    def __init__(self, contents: _Legacy | _Versioned) -> None:
        self._address = ctypes.addressof(contents)
        self._deleter = contents.deleter

    def __del__(self) -> None:
        if self._deleter:
            self._deleter(self._address)


def unpack(capsule: object) -> Memory:
    """Take over the memory in a capsule. One that is refused stays as it was."""
    contents, flags = _contents(capsule), 0
    if isinstance(contents, _Versioned):
        if contents.major != VERSION[0]:
            raise BufferError(f"the capsule has DLPack {contents.major}, not {VERSION[0]}")
        flags = contents.flags
    found = contents.description
    device = device_of_code(found.device_type, found.device_index)
    dtype = _TYPES.get((found.type_code, found.bits, found.lanes))
    if dtype is None:
        raise BufferError(
            f"DLPack's type {found.type_code}, with {found.lanes} of {found.bits} bits, is not a "
            f"tensor type; those are {', '.join(dtypes.BY_NAME)}"
        )
    if not 0 <= found.rank <= MAX_RANK:
        raise BufferError(f"a tensor has at most {MAX_RANK} dimensions, not {found.rank}")
    _rename(capsule, _USED_NAMES[type(contents)])
    return Memory(
        device,
        found.data + found.byte_offset,
        dtype,
        tuple(found.shape[: found.rank]),
        tuple(found.strides[: found.rank]) if found.strides else None,
        _Lease(contents),
        is_read_only=bool(flags & _READ_ONLY),
        is_copy=bool(flags & _IS_COPY),
    )

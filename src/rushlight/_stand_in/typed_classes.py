"""The classes that older programs name for one type, as `cuda.FloatTensor` and `ByteStorage`."""

from __future__ import annotations

from typing import Any

from .._core.dtypes import DType
from .._ops.creation import frombuffer
from .._ops.creation.classic import TYPE_NAMES, TensorType
from .._ops.storage import TypedStorage
from .._tensor import Tensor


class _GpuTensorType(TensorType):
    is_cuda = True

    def __call__(cls, *arguments: Any, device: Any = None, **unknown: Any) -> Tensor:
        return super().__call__(*arguments, device="cuda" if device is None else device, **unknown)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and instance.dtype is cls.dtype and instance.is_cuda


class _StorageType(type):
    dtype: DType

    def __call__(cls, contents: Any = 0) -> TypedStorage:
        return TypedStorage(contents, dtype=cls.dtype)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, TypedStorage) and instance.dtype is cls.dtype

    def from_buffer(cls, buffer: Any, byte_order: str = "native") -> TypedStorage:
        if byte_order == "big" and cls.dtype.itemsize > 1:
            raise NotImplementedError("from_buffer: swap big-endian bytes first, as NumPy can")
        return frombuffer(bytearray(buffer), dtype=cls.dtype).storage()

    _from_buffer = from_buffer


def _classes(kind: type, module: str, suffix: str) -> dict[str, type]:
    names = {
        dtype: name[len("torch.") : -len("Tensor")] + suffix for dtype, name in TYPE_NAMES.items()
    }
    return {x: kind(x, (), {"dtype": dtype, "__module__": module}) for dtype, x in names.items()}


GPU_TENSORS = _classes(_GpuTensorType, "rushlight.cuda", "Tensor")
STORAGES = _classes(_StorageType, "rushlight", "Storage")

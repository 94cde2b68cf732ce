"""Conversions between types and devices."""

from __future__ import annotations

from typing import Any, Protocol, Self, cast, overload

from ... import _prims
from ..._core.device import CPU, Device, DeviceLike, available_device
from ..._core.dtypes import DType
from ..._core.foreign import COMPLEX32, ForeignType
from ..._core.settings import settings
from ..._dispatch import op
from ..._lazy.base import TensorBase
from ..._prims import Tensor, device_of, moved, worker_of
from ..creation.classic import TYPE_NAMES, TensorType
from ..creation.options import (
    MemoryFormat,
    as_dtype,
    check_memory_format,
    preserve_format,
    spec_like,
)
from ..naming import method_named
from ..quantized.names import QuantizedType
from .formats import suggested_format

_CUDA = "torch.cuda."
_NAMED_TYPES = {name: dtype for dtype, name in TYPE_NAMES.items()}


def _converted(
    tensor: Tensor, dtype: DType, memory_format: MemoryFormat | None, must_copy: bool = False
) -> Tensor:
    keeps_order = memory_format is None or memory_format is preserve_format
    if not keeps_order:
        check_memory_format(memory_format)
        keeps_order = memory_format is suggested_format(tensor._spec)
    if keeps_order and dtype is tensor._spec.dtype and not must_copy:
        return tensor
    return _prims.copy(tensor, spec_like(tensor, dtype, memory_format))


_converted_there = op(_converted)  # On the tensor's device, which need not be the calling op's.


@overload
def to(
    self: Tensor,
    dtype: DType,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: MemoryFormat | None = None,
) -> Tensor: ...
@overload
def to(
    self: Tensor,
    device: DeviceLike = None,
    dtype: DType | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: MemoryFormat | None = None,
) -> Tensor: ...
@overload
def to(
    self: Tensor,
    other: Tensor,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: MemoryFormat | None = None,
) -> Tensor: ...
@op(mixes_devices=True)
def to(
    self: Tensor, *args: Any, memory_format: MemoryFormat | None = None, **kwargs: Any
) -> Tensor:
    """Return the tensor in another type, device or memory format, or itself if it already is.

    >>> rushlight.tensor([1.5, 2.5]).to("cpu", rushlight.int32)
    tensor([1, 2], dtype=torch.int32)
    """
    args = device_first(args, kwargs)
    return _to(self, memory_format, *args, **kwargs)


def device_first(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    """Bring each form of `to`'s arguments to the one that starts with a device and a type."""
    if "other" in kwargs or "tensor" in kwargs:
        args = (kwargs.pop("other" if "other" in kwargs else "tensor"), *args)
    if args and isinstance(args[0], Tensor):
        args = (args[0].device, args[0]._spec.dtype, *args[1:])
    elif args and isinstance(args[0], DType | QuantizedType | ForeignType | type):
        args = (None, *args)
    return args


@method_named("to")
def _to(
    tensor: Tensor,
    memory_format: MemoryFormat | None,
    /,
    device: DeviceLike = None,
    dtype: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Tensor:
    if device is not None:
        if not isinstance(device, Device | str | int):
            raise TypeError(f"expected a dtype, a device or a tensor, but got {device!r}")
        device = available_device(device)
    if isinstance(dtype, QuantizedType) and dtype._name == tensor.scheme:
        dtype = None
    must_decode = dtype is not None and tensor._storage.value.packed is not None
    dtype = as_dtype(dtype, tensor._spec.dtype)
    if device is None or device is device_of(tensor):
        return _converted(tensor, dtype, memory_format, copy or must_decode)
    near = moved(tensor, worker_of(device_of(tensor), device), non_blocking)
    return moved(_converted_there(near, dtype, memory_format, must_decode), device, non_blocking)


@overload
def type_(self: Tensor, dtype: None = None, non_blocking: bool = False) -> str: ...
@overload
def type_(self: Tensor, dtype: DType | str | type, non_blocking: bool = False) -> Tensor: ...
@method_named("type")
def type_(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Tensor | str:
    """Return the classic name of the tensor's type, or convert to a dtype, class or such a name.

    >>> rushlight.tensor([1.5]).type(rushlight.LongTensor).type()
    'torch.LongTensor'
    """
    if dtype is None:
        home = (_CUDA if self.is_cuda else "torch.") + "sparse." * self.is_sparse
        return TYPE_NAMES[self._spec.dtype].replace("torch.", home)
    if self.is_sparse and isinstance(dtype, str | type):  # As `sparse.FloatTensor`, or its name.
        dtype = (
            dtype.replace("sparse.", "")
            if isinstance(dtype, str)
            else getattr(dtype, "dtype", dtype)
        )
    if isinstance(dtype, str) and dtype.startswith(_CUDA):
        wanted = dtype_of_class(dtype.replace(_CUDA, "torch."))
        return to(self, self.device if self.is_cuda else "cuda", wanted, non_blocking)
    if isinstance(dtype, TensorType) and dtype.is_cuda:
        return type_(self, _CUDA + dtype.__name__, non_blocking)
    is_for_host = isinstance(dtype, TensorType | str)  # A classic type names its device too.
    return to(self, CPU if is_for_host else None, dtype_of_class(dtype), non_blocking)


def dtype_of_class(kind: Any) -> DType:
    """Return the dtype for a class such as `FloatTensor`, for its name, or for a dtype."""
    if isinstance(kind, TensorType):
        return kind.dtype
    if kind == "torch.Tensor" or (isinstance(kind, type) and issubclass(kind, TensorBase)):
        return settings.default_dtype
    if not isinstance(kind, str):
        return as_dtype(kind)
    if kind not in _NAMED_TYPES:
        raise ValueError(f"the tensor type {kind!r} is not one of {', '.join(_NAMED_TYPES)}")
    return _NAMED_TYPES[kind]


@op(mixes_devices=True)
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """Return the tensor in another's type, on that one's device.

    >>> rushlight.tensor([1, 2]).type_as(rushlight.zeros(1))
    tensor([1., 2.])
    """
    return _to(
        self,
        None,
        device_of(other),
        None if self._spec.dtype is other._spec.dtype else other._spec.dtype,
    )


@op
def cpu(self: Tensor, memory_format: MemoryFormat | None = None) -> Tensor:
    """Return the tensor in the host's memory.

    >>> rushlight.zeros(2).cpu()
    tensor([0., 0.])
    """
    return _to(self, memory_format, CPU)


@op
def cuda(
    self: Tensor,
    device: DeviceLike = None,
    non_blocking: bool = False,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """Return the tensor on a GPU, by default the current one, or itself if it is there.

    >>> if rushlight.cuda.is_available():
    ...     assert rushlight.zeros(2).cuda().is_cuda
    """
    if device is not None and Device(device).type != "cuda":
        raise RuntimeError(f"expected a CUDA device, but got '{device}'")
    return _to(self, memory_format, "cuda" if device is None else device, None, non_blocking)


@op
def chalf(self: Tensor, memory_format: MemoryFormat | None = None) -> Tensor:
    """Refuse to convert to complex32, which only a name stands for.

    >>> rushlight.zeros(2).chalf()
    Traceback (most recent call last):
    NotImplementedError: chalf: Rushlight has no tensors of torch.complex32
    """
    return _converted(self, as_dtype(COMPLEX32), memory_format)


class _Caster(Protocol):
    """Shows type checkers the signature of a method that `caster` made."""

    def __get__(self, tensor: object, owner: object) -> Self: ...
    def __call__(self, memory_format: MemoryFormat | None = None) -> Tensor: ...


def caster(name: str, dtype: DType) -> _Caster:
    """Derive a method such as `float`, which converts to one type."""

    def method(self: Tensor, memory_format: MemoryFormat | None = None) -> Tensor:
        return _converted(self, dtype, memory_format, self._storage.value.packed is not None)

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"""Return the tensor as {dtype._name}, or itself if it already is.

    >>> rushlight.tensor([1, 0]).{name}().dtype
    {dtype}
    """
    return cast(_Caster, op(method))

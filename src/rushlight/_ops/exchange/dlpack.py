"""Shares tensors with other libraries through DLPack."""

from __future__ import annotations

from typing import Any

from ..._core.device import Device, DeviceLike, available_device
from ..._dispatch import op
from ..._dispatch.signs import resolved
from ..._lazy.base import public_class
from ..._lazy.device import interface_of
from ..._prims import (
    Tensor,
    alias,
    align,
    borrow,
    clone,
    lend,
    make_ready,
    storage_of,
)
from ..creation.fills import strided_spec
from . import capsules
from .capsules import Memory

_DEFAULT_STREAM = 1
_ALIGNMENT = 64  # JAX copies memory that has less.


def _obstacle_to_sharing(tensor: Tensor, device: Device) -> str | None:
    spec = tensor._spec
    if capsules.device_code(device) != capsules.device_code(tensor.device):
        return f"it is on {tensor.device}, not on {device}"
    if tensor.is_quantized:
        return "DLPack has no quantized types"
    if tensor._signs:
        return "DLPack cannot show elements conjugated or negated"
    if storage_of(tensor).value.is_read_only:
        return "its memory is read-only, which not every consumer heeds"
    # Nothing says who the consumer is, and PyTorch aborts the process on a negative stride.
    if spec.numel and spec.low < 0:
        return f"its strides {list(spec.strides)} are reversed, which not every consumer can take"
    return None


def _check_stream(stream: object, device: Device) -> None:
    if device.type == "cpu" and stream not in (None, -1):
        raise ValueError(f"stream must be None for memory on the CPU, not {stream!r}")
    if stream is not None and (type(stream) is not int or stream == 0 or stream < -1):
        raise ValueError(
            f"stream must be None, -1, or a CUDA stream's handle, with 1 for the default stream, "
            f"not {stream!r}"
        )


@op(sees_signs=True)
def __dlpack__(
    self: Tensor,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """Return a capsule that shares the tensor's memory, until the consumer lets go.

    A reversed, conjugated or quantized tensor is copied, or refused if `copy` is False.

    >>> x = rushlight.tensor([1, 2])
    >>> numpy.from_dlpack(x)[0] = 9
    >>> x
    tensor([9, 2])
    """
    device = self.device if dl_device is None else capsules.device_of_code(*dl_device)
    try:
        device = available_device(device)
    except RuntimeError as error:
        raise BufferError(str(error)) from None
    _check_stream(stream, device)
    obstacle = _obstacle_to_sharing(self, device)
    if obstacle and copy is False:
        raise BufferError(f"copy is False, but the tensor cannot be shared: {obstacle}")
    is_copy = bool(copy or obstacle)
    tensor = self
    if is_copy:
        tensor = clone(self.dequantize() if self.is_quantized else resolved(self)).to(device)
    spec = tensor._spec
    align(tensor, _ALIGNMENT)
    address, owner = lend(tensor, None if stream == -1 else stream or _DEFAULT_STREAM)
    strides = tuple(map(abs, spec.strides))  # Any that are still negative are never stepped along.
    memory = Memory(device, address, spec.dtype, spec.shape, strides, owner, is_copy=is_copy)
    is_versioned = max_version is not None and max_version[0] >= capsules.VERSION[0]
    return capsules.pack(memory, is_versioned=is_versioned)


def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    """Return DLPack's code for the kind of device, and the device's number.

    >>> rushlight.zeros(2).__dlpack_device__()
    (1, 0)
    """
    return capsules.device_code(self.device)


def to_dlpack(tensor: Tensor) -> Any:
    """Return a DLPack capsule over a tensor's memory, for a consumer that wants a bare capsule.

    >>> rushlight.from_dlpack(rushlight.to_dlpack(rushlight.arange(3)))
    tensor([0, 1, 2])
    """
    if not isinstance(tensor, Tensor):
        raise TypeError(f"to_dlpack: expected a tensor, but got {type(tensor).__name__}")
    return __dlpack__(tensor)


def _capsule_from(producer: Any, device: Device | None, copy: bool | None) -> object:
    """Ask for a capsule. Copies are made here, unless the producer must leave its device."""
    options: dict[str, Any] = {} if copy is not False else {"copy": False}
    code, index = getattr(producer, "__dlpack_device__", lambda: (1, 0))()
    if device is not None and device.type == "cpu" and code != 1:
        options["dl_device"] = capsules.device_code(device)
    elif code == capsules.device_code(Device("cuda"))[0]:
        # PyTorch exports only from the current GPU, and CuPy would order another GPU's stream.
        gpu: Any = interface_of(available_device(int(index)))
        with gpu.selected():
            return _ask(producer, options, stream=gpu.stream().handle)
    return _ask(producer, options)


def _ask(producer: Any, options: dict[str, Any], **ordering: int) -> object:
    try:
        return producer.__dlpack__(max_version=capsules.VERSION, **options, **ordering)
    except TypeError:  # It predates DLPack 1.
        return producer.__dlpack__(**ordering)


@op
def _tensor_over(memory: Memory, must_copy: bool) -> Tensor:
    device = available_device(memory.device)
    spec = strided_spec(memory.dtype, memory.shape, memory.strides)
    tensor = borrow(memory.address, spec, memory.owner, device, memory.is_read_only)
    if must_copy:
        tensor = clone(tensor)
        make_ready(tensor)  # Even inside `fuse`, so that the producer has its memory back now.
    return tensor


def from_dlpack(ext_tensor: Any, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """Return a tensor that shares the memory of another library's array, or of a DLPack capsule.

    If that is read-only, writing to the tensor raises. `copy` demands or forbids a copy.

    >>> array = numpy.array([1, 2])
    >>> rushlight.from_dlpack(array)[0] = 9
    >>> array
    array([9, 2])
    """
    target = None if device is None else available_device(device)
    if isinstance(ext_tensor, Tensor):
        tensor = ext_tensor.clone() if copy else ext_tensor.detach()
        if type(tensor) is not public_class():
            tensor = alias(tensor, public_class())
    else:
        is_producer = hasattr(ext_tensor, "__dlpack__")
        capsule = _capsule_from(ext_tensor, target, copy) if is_producer else ext_tensor
        memory = capsules.unpack(capsule)
        tensor = _tensor_over(memory, bool(copy))
    if copy is False and target is not None and target != tensor.device:
        raise ValueError(f"from_dlpack: copy is False, but the memory is not on {target}")
    return tensor if target is None else tensor.to(target)

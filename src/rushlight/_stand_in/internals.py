"""The private functions of PyTorch's that libraries call in ordinary code."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .._backends.cpu import machine
from .._controls.autocast import get_autocast_dtype, is_autocast_enabled
from .._controls.cuda.devices import is_available
from .._core.device import Device
from .._core.dtypes import DType
from .._lazy.state import current
from .._ops.conversion.casts import device_first
from .._ops.creation import tensor
from .._ops.shaping import cat
from .._ops.traits import get_default_device
from .._tensor import Tensor

Message = Callable[[], object] | None


def _assert(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _check_with(error_type: type[Exception], cond: object, message: Message = None) -> None:
    if not cond:
        raise error_type(str(message()) if message else "Expected cond to be True, but got False.")


_check, _check_index, _check_type, _check_value = (
    functools.partial(_check_with, kind)
    for kind in (RuntimeError, IndexError, TypeError, ValueError)
)


def _check_tensor_all_with(kind: type[Exception], cond: Tensor, message: Message = None) -> None:
    _check_with(kind, cond.all(), message)


_check_tensor_all = functools.partial(_check_tensor_all_with, RuntimeError)


def _assert_async(input: Tensor, assert_msg: str = "Assertion is failed") -> None:
    _check(input.is_meta or input, lambda: assert_msg)


def _shape_as_tensor(input: Tensor) -> Tensor:
    return tensor(input.shape, device="cpu").long()


def _parse_to(*args: Any, **kwargs: Any) -> tuple[Device | None, DType | None, bool, Any]:
    """Return the device, type, `non_blocking` and memory format of the arguments of `to`."""
    args = device_first(args, kwargs)

    def to(
        device: Any = None, dtype: Any = None, non_blocking: bool = False, memory_format: Any = None
    ) -> tuple[Device | None, DType | None, bool, Any]:
        return None if device is None else Device(device), dtype, non_blocking, memory_format

    return to(*args, **kwargs)


def _element_size(dtype: DType) -> int:
    return dtype.itemsize


def _flatten_dense_tensors(tensors: Sequence[Tensor]) -> Tensor:
    return cat([each.reshape(-1) for each in tensors])


def _unflatten_dense_tensors(flat: Tensor, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    parts = flat.split([each.numel() for each in tensors])
    return tuple(part.view_as(each) for part, each in zip(parts, tensors, strict=True))


def _are_functorch_transforms_active() -> bool:
    return bool(current().batches)


def _get_accelerator(check: bool = False) -> Device:
    return Device("cuda" if is_available() else "cpu")


def _get_available_device_type() -> str | None:
    return "cuda" if is_available() else None


def _get_default_device() -> str:
    return get_default_device().type


get_autocast_cpu_dtype = functools.partial(get_autocast_dtype, "cpu")
is_autocast_cpu_enabled = functools.partial(is_autocast_enabled, "cpu")


def get_cpu_capability() -> str:
    """Name the vector instructions that kernels use. torchvision resizes bytes by the answer."""
    return {64: "AVX512", 32: "AVX2"}.get(machine.host().target.vector_bytes, "DEFAULT")


def typename(obj: Any, /) -> str:
    """Return a tensor's classic type, or the full name of anything else, or of its class."""
    if isinstance(obj, Tensor):
        return obj.type()
    module = getattr(obj, "__module__", None) or "builtins"
    name = getattr(obj, "__qualname__", type(obj).__qualname__)
    return f"{module}.{name}".removeprefix("builtins.")


def keep_parameters(value: bool) -> None:
    if value:
        raise NotImplementedError("in Rushlight, converting a module always keeps its parameters")


def _softmax_backward_data(grad: Tensor, output: Tensor, dim: int, input_dtype: DType) -> Tensor:
    return (output * (grad - (grad * output).sum(dim, keepdim=True))).to(input_dtype)

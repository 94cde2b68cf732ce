"""`autocast`, and each thread's choices for it."""

from __future__ import annotations

import threading
from contextlib import ContextDecorator
from typing import Self

from .._core import gpus
from .._core.device import Device
from .._core.dtypes import DType, bfloat16, float16
from .._lazy.state import current, warn
from .autocast_lists import rules_for

__all__ = [
    "autocast",
    "get_autocast_dtype",
    "get_autocast_gpu_dtype",
    "is_autocast_enabled",
    "set_autocast_dtype",
    "set_autocast_enabled",
]

_USUAL_TYPES = {"cpu": bfloat16, "cuda": float16, "mps": float16, "xpu": float16}


class _Choices(threading.local):
    def __init__(self) -> None:
        self.types = _USUAL_TYPES.copy()
        self.is_on = dict.fromkeys(_USUAL_TYPES, False)
        self.outer: list[tuple[bool, DType]] = []

    def change(self, kind: str, is_on: bool, dtype: DType) -> None:
        self.is_on[kind], self.types[kind] = is_on, dtype
        current().autocast = rules_for(tuple([e for e in self.types.items() if self.is_on[e[0]]]))


_choices = _Choices()


def _kind_of(device_type: str) -> str:
    if not isinstance(device_type, str):
        raise ValueError(
            f"autocast: device_type must be a string such as 'cpu', not {device_type!r}"
        )
    if (kind := Device(device_type).type) not in _USUAL_TYPES:
        raise RuntimeError(f"autocast: device_type must be one of {[*_USUAL_TYPES]}, not {kind!r}")
    return kind


class autocast(ContextDecorator):
    """A block or function in which this thread's products and convolutions use a half type.

    That is bfloat16 on the CPU and float16 on a GPU, unless `dtype` or an outer block says
    otherwise. Ops that need the range use float32. Float64, in-place ops and `out=` are left alone.
    Nothing is cached, whatever `cache_enabled` says.

    >>> with rushlight.autocast("cpu"):
    ...     rushlight.ones(1, 2) @ rushlight.ones(2)
    tensor([2.], dtype=torch.bfloat16)
    """

    def __init__(
        self,
        device_type: str,
        dtype: DType | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        self._kind = _kind_of(device_type)
        self._dtype = _choices.types[self._kind] if dtype is None else _checked(dtype)
        obstacle = _obstacle(self._kind, self._dtype) if enabled else None
        if obstacle:
            warn(f"autocast is off, since {obstacle}")
        self._is_on = bool(enabled) and not obstacle

    def __enter__(self) -> Self:
        _choices.outer.append((_choices.is_on[self._kind], _choices.types[self._kind]))
        _choices.change(self._kind, self._is_on, self._dtype)
        return self

    def __exit__(self, *error: object) -> None:
        _choices.change(self._kind, *_choices.outer.pop())


def _checked(dtype: object) -> DType:
    if not (isinstance(dtype, DType) and dtype.is_floating_point):
        raise TypeError(f"autocast: dtype must be a floating-point type, not {dtype!r}")
    return dtype


def _obstacle(kind: str, dtype: DType) -> str | None:
    if kind == "cuda":
        return None if gpus.survey()[0] else "there is no GPU"
    return (
        None
        if dtype in (bfloat16, float16)
        else f"on {kind} it needs bfloat16 or float16, not {dtype}"
    )


class CpuAutocast(autocast):
    """The older spelling of `autocast("cpu")`.

    >>> with rushlight.cpu.amp.autocast():
    ...     rushlight.is_autocast_enabled("cpu")
    True
    """

    def __init__(
        self, enabled: bool = True, dtype: DType = bfloat16, cache_enabled: bool = True
    ) -> None:
        super().__init__("cpu", dtype, enabled, cache_enabled)


class CudaAutocast(autocast):
    """The older spelling of `autocast("cuda")`.

    >>> with rushlight.cuda.amp.autocast(enabled=False):
    ...     rushlight.is_autocast_enabled("cuda")
    False
    """

    def __init__(
        self, enabled: bool = True, dtype: DType = float16, cache_enabled: bool = True
    ) -> None:
        super().__init__("cuda", dtype, enabled, cache_enabled)


def is_autocast_available(device_type: str) -> bool:
    """Say whether `autocast` takes this kind of device.

    >>> rushlight.amp.is_autocast_available("cpu"), rushlight.amp.is_autocast_available("meta")
    (True, False)
    """
    return Device(device_type).type in _USUAL_TYPES


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Say whether this thread is inside `autocast` for a kind of device.

    >>> rushlight.is_autocast_enabled("cpu")
    False
    """
    return _choices.is_on[_kind_of(device_type)]


def get_autocast_dtype(device_type: str) -> DType:
    """Return the type that `autocast` has, or would have, on a kind of device.

    >>> rushlight.get_autocast_dtype("cpu")
    torch.bfloat16
    """
    return _choices.types[_kind_of(device_type)]


def get_autocast_gpu_dtype() -> DType:
    """Return `get_autocast_dtype("cuda")`.

    >>> rushlight.get_autocast_gpu_dtype()
    torch.float16
    """
    return get_autocast_dtype("cuda")


def set_autocast_enabled(device_type: str, enabled: bool) -> None:
    """Turn `autocast` on or off for this thread, with no block.

    >>> rushlight.set_autocast_enabled("cpu", False)
    """
    _choices.change(_kind_of(device_type), bool(enabled), get_autocast_dtype(device_type))


def set_autocast_dtype(device_type: str, dtype: DType) -> None:
    """Choose this thread's type for `autocast`, with no block.

    >>> rushlight.set_autocast_dtype("cpu", rushlight.bfloat16)
    """
    _choices.change(_kind_of(device_type), is_autocast_enabled(device_type), _checked(dtype))

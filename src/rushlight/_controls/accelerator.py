"""Questions about devices, in words that do not name CUDA."""

from __future__ import annotations

import importlib
from types import ModuleType

from .._core.device import Device, DeviceLike
from .cuda.devices import is_available


def current_accelerator(check_available: bool = False) -> Device | None:
    """Return `device("cuda")` if a GPU can be used, or else None.

    >>> device = rushlight.accelerator.current_accelerator() or "cpu"
    """
    return Device("cuda") if is_available() else None


def get_device_module(device: DeviceLike = None) -> ModuleType:
    """Return `cpu` or `cuda`: the module for a device, or by default for the best that there is.

    >>> rushlight.get_device_module("cpu") is rushlight.cpu
    True
    """
    kind = Device(device if device is not None else current_accelerator() or "cpu").type
    if not isinstance(found := getattr(importlib.import_module("rushlight"), kind, 0), ModuleType):
        raise RuntimeError(f"get_device_module: the device '{kind}' has no module")
    return found

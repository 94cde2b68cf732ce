"""Where a tensor's memory lives."""

from __future__ import annotations

import re
import threading
from functools import cache
from typing import Any

from . import gpus

_TYPES = ("cpu", "cuda", "mps", "xpu", "meta")


class Device:
    """A kind of device and, optionally, its number. In `with device:`, factories use it.

    >>> rushlight.device("cuda:1").index
    1
    """

    __slots__ = ("index", "type")

    def __init__(self, type: str | int | Device, index: int | None = None) -> None:
        text = f"cuda:{type}" if isinstance(type, int) else str(type)
        text += "" if index is None else f":{index}"
        match = re.fullmatch(r"([a-z]+)(?::(\d+))?", text)
        if match is None or match[1] not in _TYPES:
            # array-api-compat lists the devices by parsing these words of PyTorch's.
            raise RuntimeError(
                f"device: Expected one of {', '.join(_TYPES)} device type, with an optional ':N', "
                f"but got {text!r}"
            )
        self.type: str = match[1]
        self.index = None if match[2] is None else int(match[2])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and (self.type, self.index) == (other.type, other.index)

    def __reduce__(self) -> tuple[Any, ...]:
        return Device, (self.type, self.index)

    def __hash__(self) -> int:
        return hash((self.type, self.index))

    def __enter__(self) -> Device:
        chosen = available_device(self)
        defaults.outer.append(defaults.device)
        defaults.device = chosen
        return self

    def __exit__(self, *error: object) -> None:
        defaults.device = defaults.outer.pop()

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"


Device.__module__, Device.__qualname__ = "rushlight", "device"  # As pickles name it.
Device.__init__.__qualname__ = "device"  # As errors about its arguments do.
CPU, META = Device("cpu"), Device("meta")
DeviceLike = Device | str | int | None


class NoDataError(NotImplementedError):
    """An op needs the elements of a meta tensor, which has none."""


class _Defaults(threading.local):
    """Where this thread's factories put new tensors, and where they did outside `with device:`."""

    def __init__(self) -> None:
        self.device = CPU
        self.outer: list[Device] = []


defaults = _Defaults()


@cache
def _gpu(index: int) -> Device:
    return Device("cuda", index)


def available_device(device: DeviceLike) -> Device:
    """Return the one object for the device that an argument names, if tensors can live there."""
    if device is None or device is CPU or device == "cpu":
        return CPU
    wanted = device if isinstance(device, Device) else Device(device)
    if wanted.type == "cpu":
        return CPU
    if wanted.type == "meta":
        return META
    if wanted.type != "cuda":
        raise RuntimeError(
            f"device '{wanted}' is not available; tensors can live on cpu, cuda or meta"
        )
    count, reason = gpus.survey()
    if (wanted.index or 0) >= count:
        reason = reason or f"the GPUs are numbered from 0 to {count - 1}"
        raise RuntimeError(f"device '{wanted}' is not available: {reason}")
    return _gpu(gpus.runtime().getDevice() if wanted.index is None else wanted.index)

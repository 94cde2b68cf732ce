"""Where a tensor's memory lives."""

from __future__ import annotations

import re

_TYPES = ("cpu", "cuda", "mps", "xpu", "meta")


class Device:
    """A kind of device and, optionally, its number.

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

    def __hash__(self) -> int:
        return hash((self.type, self.index))

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"


CPU = Device("cpu")
DeviceLike = Device | str | int | None


def available_device(device: DeviceLike) -> Device:
    """Return the device that a `device=` argument names, if tensors can live there."""
    if device is None or device is CPU or Device(device).type == "cpu":
        return CPU
    raise RuntimeError(f"device '{Device(device)}' is not available; tensors can live on 'cpu'")

"""The type and the device that new tensors have unless told otherwise."""

from __future__ import annotations

from ..._core.device import Device, DeviceLike, available_device, defaults
from ..._core.dtypes import DType
from ..._core.settings import settings
from ..._dispatch import op
from ..conversion.casts import dtype_of_class


def get_default_dtype() -> DType:
    """Return the type that Python's floats become.

    >>> rushlight.get_default_dtype()
    torch.float32
    """
    return settings.default_dtype


@op
def set_default_dtype(d: DType) -> None:
    """Choose the type that Python's floats become, and with it that of its complex numbers.

    >>> rushlight.set_default_dtype(rushlight.float64)
    >>> rushlight.tensor(0.5).dtype
    torch.float64
    >>> rushlight.set_default_dtype(rushlight.float32)
    """
    if not (isinstance(d, DType) and d.is_floating_point and d.itemsize > 1):
        raise TypeError(f"the default must be a floating-point type of 16 bits or more, not {d!r}")
    settings.change(default_dtype=d)


@op
def set_default_tensor_type(t: type | str) -> None:
    """Do `set_default_dtype` with a class such as `DoubleTensor`, or its name.

    >>> rushlight.set_default_tensor_type("torch.FloatTensor")
    """
    set_default_dtype(dtype_of_class(t))


def get_default_device() -> Device:
    """Return the device that new tensors live on.

    >>> rushlight.get_default_device()
    device(type='cpu')
    """
    return defaults.device


@op
def set_default_device(device: DeviceLike) -> None:
    """Choose the device that new tensors live on. It holds for this thread.

    >>> rushlight.set_default_device("cpu")
    """
    defaults.device = available_device(device)

"""Names for annotations."""

from ._core import device as _devices
from ._core import dtypes as _dtypes
from ._core.device import DeviceLike as Device
from ._core.layout import Size
from ._tensor import Tensor

__all__ = ["Device", "Number", "Size", "Tensor"]

Number = int | float | bool

# Libraries annotate their subclasses with these.
_device, _dtype, _size = _devices.Device, _dtypes.DType, tuple[int, ...]

"""Names for annotations."""

from ._core.device import DeviceLike as Device
from ._core.layout import Size
from ._tensor import Tensor

__all__ = ["Device", "Number", "Size", "Tensor"]

Number = int | float | bool

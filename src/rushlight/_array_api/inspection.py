"""What the namespace says about itself."""

from __future__ import annotations

from .._controls.cuda.devices import device_count
from .._core import dtypes
from .._core.device import CPU, Device, DeviceLike, available_device, defaults
from .._core.dtypes import DType
from .._core.layout import MAX_RANK
from .._core.settings import settings
from .data_types import isdtype


class NamespaceInfo:
    """The devices, types and optional features that tensors have.

    >>> xp = rushlight.array_api
    >>> xp.__array_namespace_info__().default_dtypes()["real floating"]
    torch.float32
    """

    def capabilities(self) -> dict[str, bool | int]:
        """Return which of the standard's optional features work."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        """Return where new tensors live unless told otherwise."""
        return defaults.device

    def devices(self) -> tuple[Device, ...]:
        """Return every device that tensors can live on."""
        return CPU, *(Device("cuda", index) for index in range(device_count()))

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        """Return the default type of each kind. `set_default_dtype` changes the floating ones."""
        available_device(device)
        return {
            "real floating": settings.default_dtype,
            "complex floating": settings.default_dtype.to_complex(),
            "integral": dtypes.int64,
            "indexing": dtypes.int64,
        }

    def dtypes(
        self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """Return the standard's types, or those of some kinds, by name."""
        available_device(device)
        return {
            name: dtype
            for name, dtype in dtypes.BY_NAME.items()
            if not dtype._is_half and (kind is None or isdtype(dtype, kind))
        }

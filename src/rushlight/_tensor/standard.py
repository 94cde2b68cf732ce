"""The methods that the Array API standard adds."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any, cast

from .._core.device import DeviceLike
from .._lazy.base import Methods, Tensor
from .._ops.checks import check_choice
from .._ops.conversion.casts import to

# Each version of the standard mostly adds to the one before, so one namespace serves them all.
_VERSIONS = (None, "2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


class StandardMethods(Methods):
    __slots__ = ()

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        """Return `rushlight.array_api`, where libraries find the standard's functions.

        >>> rushlight.zeros(2).__array_namespace__().__name__
        'rushlight.array_api'
        """
        check_choice("__array_namespace__: api_version", api_version, _VERSIONS)
        return importlib.import_module("rushlight.array_api")  # It is built over this package.

    def to_device(self, device: DeviceLike, /, *, stream: Any = None) -> Tensor:
        """Return the tensor on a device, as `to` does.

        >>> rushlight.zeros(2).to_device("cpu")
        tensor([0., 0.])
        """
        if stream is not None:
            raise ValueError(f"to_device: stream must be None, not {stream!r}")
        return to(cast("Tensor", self), device=device)

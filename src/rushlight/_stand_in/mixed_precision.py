"""`autocast`, which programs wrap around their models, and switch off around delicate sums."""

from __future__ import annotations

import warnings
from contextlib import ContextDecorator
from typing import Self

from .._core.dtypes import DType

__all__ = ["autocast", "is_autocast_enabled"]


class autocast(ContextDecorator):
    """A block or function in which ops keep their own precision. Asking for less on the CPU warns.

    >>> with rushlight.autocast("cpu", enabled=False):
    ...     rushlight.ones(1, 2) @ rushlight.ones(2)
    tensor([2.])
    """

    def __init__(
        self,
        device_type: str,
        dtype: DType | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if enabled and device_type == "cpu":
            warnings.warn("autocast: Rushlight keeps each op's own precision", stacklevel=2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass


def cuda_autocast(
    enabled: bool = True, dtype: DType | None = None, cache_enabled: bool = True
) -> autocast:
    """Return `autocast("cuda")`, which leaves tensors on the CPU alone.

    >>> with rushlight.cuda.amp.autocast():
    ...     rushlight.is_autocast_enabled()
    False
    """
    return autocast("cuda", dtype, enabled, cache_enabled)


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Return False, even inside `autocast`.

    >>> rushlight.is_autocast_enabled("cpu")
    False
    """
    return False

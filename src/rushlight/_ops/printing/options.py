"""The settings that printing follows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any


@dataclass
class PrintOptions:
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


options = PrintOptions()

_PROFILES = {
    "default": PrintOptions(),
    "short": PrintOptions(precision=2, edgeitems=2),
    "full": PrintOptions(threshold=math.inf),
}


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print.

    A tensor with more than `threshold` elements shows `edgeitems` at each end of a dimension.
    `profile` is "default", "short" or "full", and the other arguments override it. Each call sets
    `sci_mode`, where None lets the numbers decide whether they have exponents.

    >>> rushlight.set_printoptions(precision=2)
    >>> rushlight.tensor([3.14159])
    tensor([3.14])
    >>> rushlight.set_printoptions(profile="default")
    """
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"set_printoptions: profile {profile!r} is not one of {list(_PROFILES)}")
    chosen: dict[str, Any] = {
        "precision": precision,
        "threshold": threshold,
        "edgeitems": edgeitems,
        "linewidth": linewidth,
    }
    given = {name: value for name, value in chosen.items() if value is not None}
    for name, value in given.items():  # A bad value would otherwise break every later `print`.
        is_count = name in ("precision", "edgeitems")
        if not isinstance(value, Integral if is_count else Real):
            wanted = "an integer" if is_count else "a number"
            raise TypeError(f"set_printoptions: {name} must be {wanted}, not {value!r}")
        if is_count and value < 0:
            raise ValueError(f"set_printoptions: {name} must not be negative, not {value}")
    vars(options).update(vars(_PROFILES[profile]) if profile else {}, **given, sci_mode=sci_mode)

"""For the settings of a program's own layers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any


def repeated(count: int) -> Callable[[Any], tuple[Any, ...]]:
    """Return a function that makes a tuple of a sequence, or of `count` copies of anything else."""
    return lambda setting: tuple(setting) if isinstance(setting, Iterable) else (setting,) * count


def factory_kwargs(kwargs: dict[str, Any] | None) -> dict[str, Any]:
    """Return the keywords for making a layer's tensors, with any under "factory_kwargs" among them.

    >>> rushlight.nn.factory_kwargs({"device": "cpu", "factory_kwargs": {"dtype": None}})
    {'dtype': None, 'device': 'cpu'}
    """
    own = dict(kwargs or {})
    nested = dict(own.pop("factory_kwargs", {}))
    if unknown := own.keys() - {"device", "dtype", "memory_format"}:
        raise TypeError(f"factory_kwargs: got the unexpected keywords {sorted(unknown)}")
    if twice := own.keys() & nested:
        raise TypeError(f"factory_kwargs: got {sorted(twice)} twice")
    return nested | own

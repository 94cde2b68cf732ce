"""For the settings of a program's own layers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any


def repeated(count: int) -> Callable[[Any], tuple[Any, ...]]:
    """Return a function that makes a tuple of a sequence, or of `count` copies of anything else."""
    return lambda setting: tuple(setting) if isinstance(setting, Iterable) else (setting,) * count

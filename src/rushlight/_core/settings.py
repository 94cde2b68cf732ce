"""The controls, read from the environment at import, and the counters behind `stats`."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from . import dtypes
from .resources import usable_cores

MAX_THREADS = 256


def _whole_number(name: str, default: int, lowest: int, highest: int | None = None) -> int:
    text = os.environ.get(name, "").strip()
    if not text:
        return default
    if text.isascii() and text.isdigit() and lowest <= int(text) <= (highest or math.inf):
        return int(text)
    allowed = f"of {lowest} or more" if highest is None else f"from {lowest} to {highest}"
    raise ValueError(f"{name} is {text!r}, but it must be a whole number {allowed}")


def _chosen_cache_dir() -> Path | None:
    chosen = os.environ.get("RUSHLIGHT_CACHE_DIR")
    return Path(os.path.expanduser(chosen)).absolute() if chosen else None


@cache
def _usual_cache_dir() -> Path | None:
    import platformdirs

    try:
        return platformdirs.user_cache_path("rushlight", appauthor=False, opinion=False)
    except RuntimeError:  # The user has no home folder, as in many containers.
        return None


class Settings:
    __slots__ = (
        "_cache_dir",
        "debug",
        "default_dtype",
        "fuse",
        "listeners",
        "small",
        "threads",
        "warm_up",
    )

    def __init__(self) -> None:
        self.fuse = bool(_whole_number("RUSHLIGHT_FUSE", 1, 0, 1))
        self.small = _whole_number("RUSHLIGHT_SMALL", 16384, 0)
        self.warm_up = True  # Whether traces and small kernels wait until they have been wanted.
        self.threads = _whole_number("RUSHLIGHT_NUM_THREADS", 0, 1, MAX_THREADS)
        self.threads = self.threads or min(usable_cores(), MAX_THREADS)
        self.debug = _whole_number("RUSHLIGHT_DEBUG", 0, 0, 3)
        self._cache_dir = _chosen_cache_dir()
        self.default_dtype = dtypes.float32
        self.listeners: list[Callable[[], None]] = []

    @property
    def cache_dir(self) -> Path | None:
        """Where kernels are kept, if there is any place for them."""
        return self._cache_dir or _usual_cache_dir()

    @cache_dir.setter
    def cache_dir(self, folder: Path | None) -> None:
        self._cache_dir = folder

    def change(self, **values: Any) -> None:
        """Set some controls, and empty the caches whose entries were worked out under them."""
        for name, value in values.items():
            setattr(self, name, value)
        for listener in self.listeners:
            listener()


class Counters:
    __slots__ = ("bytes_allocated", "kernels_compiled", "kernels_run", "peak_bytes")

    def __init__(self) -> None:
        self.kernels_run = self.kernels_compiled = self.bytes_allocated = self.peak_bytes = 0


settings = Settings()
counters = Counters()

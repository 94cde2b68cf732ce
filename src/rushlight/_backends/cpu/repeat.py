"""Calls a native function on each member of a batch, with no Python between the calls."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from ..._core import native
from .machine import host

_MOST_POINTERS = 16
_WORDS = struct.Struct(f"{4 + 2 * _MOST_POINTERS}Q")


@cache
def _loop() -> tuple[int, Callable[..., None], object]:
    """Return the function's address, the function, and the library that must outlive it."""
    machine = host()
    from .jit import Library

    library = Library(Path(__file__).with_name("repeat.ll").read_text(), machine, ["repeat"])
    return library.addresses[0], native.function(library.addresses[0]), library


def stage(
    function: int, count: int, pointers: list[Any], steps: list[int], threads: tuple[int, int]
) -> tuple[int, list[Any]]:
    """Return the address of what makes the calls, and its words. See repeat.ll."""
    unused = [0] * (_MOST_POINTERS - len(pointers))
    return _loop()[0], [function, count, *pointers, *unused, *steps, *unused, *threads]


def run(words: list[int]) -> None:
    """Make the calls, and let other threads run meanwhile."""
    _loop()[1](_WORDS.pack(*words), 0, 0, 0)

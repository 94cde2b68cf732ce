"""Calls a native function on each member of a batch, with no Python between the calls."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from ..._core import native
from .machine import host

_MOST_POINTERS = 16
_WORDS = struct.Struct(f"={2 + _MOST_POINTERS}Q{_MOST_POINTERS}q")


@cache
def _loop() -> tuple[Callable[..., None], object]:
    """Return the function, and the library that must outlive it."""
    machine = host()
    from .jit import Library

    library = Library(Path(__file__).with_name("repeat.ll").read_text(), machine, ["repeat"])
    return native.function(library.addresses[0]), library


def repeated(
    function: int, count: int, pointers: Sequence[int], steps: Sequence[int]
) -> Callable[[], None]:
    """Return what makes the calls, and moves each pointer by its step after each."""
    unused = [0] * (_MOST_POINTERS - len(pointers))
    words = _WORDS.pack(function, count, *pointers, *unused, *steps, *unused)
    return partial(_loop()[0], words, 0, 0, 0)

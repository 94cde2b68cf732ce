"""Lays out short kernels and their arguments, so that one native call runs them all.

The call keeps the interpreter's lock, so every sequence can have the same memory for temporaries.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._core import native
from .machine import host

MOST_TEMPORARY_BYTES = 1 << 20
_ALIGNMENT = 64

_code: list[Any] = []
_temporaries = np.empty(MOST_TEMPORARY_BYTES + _ALIGNMENT, np.uint8)
FIRST_TEMPORARY = (native.address_of(_temporaries) + _ALIGNMENT - 1) & -_ALIGNMENT


class Given(NamedTuple):
    """An address that is so many bytes after one of those that each call is given."""

    number: int
    offset: int


class Stage(NamedTuple):
    function: int
    words: Sequence[Given | int | float]
    tasks: int = 1
    scratch: int = 0


@cache
def _entry(addresses: int) -> native.ShortFunction:
    machine = host()
    from .jit import Library

    if not _code:
        _code.append(
            Library(Path(__file__).with_name("sequence.ll").read_text(), machine, ["sequence"])
        )
    return native.ShortFunction(_code[0].addresses[0], "Q" * (1 + addresses))


def _packed(word: Given | int | float) -> bytes:
    if isinstance(word, Given):
        return bytes(8)
    return struct.pack("d", word) if isinstance(word, float) else struct.pack("Q", word % (1 << 64))


def lay_out(stages: Sequence[Stage], addresses: int) -> tuple[native.ShortFunction, int, object]:
    """Return a function of a table's address and the given ones, that address, and its owner."""
    words = [word for stage in stages for word in stage.words]
    blocks = np.frombuffer(bytearray().join(map(_packed, words)), np.uint8)
    start = native.address_of(blocks)
    patches = [
        (start + 8 * place, 1 + word.number, word.offset)
        for place, word in enumerate(words)
        if isinstance(word, Given)
    ]
    numbers = [len(patches), len(stages), *(number for patch in patches for number in patch)]
    for stage in stages:
        numbers += stage.function, start, stage.tasks, stage.scratch
        start += 8 * len(stage.words)
    table = np.array(numbers, np.int64)
    return _entry(addresses), native.address_of(table), (table, blocks)

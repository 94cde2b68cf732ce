"""Keeps a header from costing far more time and memory than its file's size can account for."""

from __future__ import annotations

import json
import re
from typing import Any

from .._backends.cpu.memory import has_room
from .._core.resources import memory_ceiling
from .errors import MOST_NESTING, FileError, brief

MOST_HEADER_BYTES = 100_000_000
# Each value takes a hundred bytes or so in memory, however few it takes in the file.
FREE_VALUES, _BYTES_PER_VALUE = 3_000_000, 64
_VALUES_PER_TENSOR, _TENSOR_BYTES = 10, 2500
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


class NotJson(FileError):
    """Some bytes are not a JSON object."""


def most_values(file_bytes: int | None) -> int:
    return FREE_VALUES + (file_bytes or 0) // _BYTES_PER_VALUE


def check_size(nbytes: int, what: str = "the header") -> None:
    if nbytes > MOST_HEADER_BYTES:
        raise FileError(f"{what} has {nbytes:,} bytes, over the limit of {MOST_HEADER_BYTES:,}")


def check_values(count: int, file_bytes: int | None, what: str = "the header") -> None:
    if count > (most := most_values(file_bytes)):
        raise FileError(f"{what} has more values than the limit of {most:,} for a file of its size")


def values_in(text: bytes | bytearray, file_bytes: int | None) -> int:
    """Count the values in JSON, exactly enough to compare with the limit."""
    most = most_values(file_bytes)
    if (count := sum(map(text.count, b",[{"))) <= most:
        return count
    if (strings := (text.count(b'"') - text.count(b'\\"')) // 2) > most:
        return strings
    bare, strings = _STRING.subn(b"", text, most + 1)  # What is in a string does not count.
    return max(sum(map(bare.count, b",[{")), strings)


def check_written(nbytes: int, values: int, file_bytes: int) -> None:
    """Refuse to write a header that `load` would refuse."""
    if nbytes > MOST_HEADER_BYTES or values > most_values(file_bytes):
        raise ValueError(
            f"save: the header would be over the limit of {MOST_HEADER_BYTES:,} bytes or "
            f"{most_values(file_bytes):,} values; .pt has no such limit on the number of tensors"
        )


def parse_json(text: bytes | bytearray, file_bytes: int | None, what: str) -> dict[str, Any]:
    check_size(len(text), what)
    # Each real tensor's entry counts as part of the file, if there is the memory to make them all.
    tensors = text.count(b'"data_offsets"')
    if has_room(1 + tensors * _TENSOR_BYTES) and tensors * _TENSOR_BYTES < memory_ceiling():
        file_bytes = (file_bytes or 0) + tensors * _VALUES_PER_TENSOR * _BYTES_PER_VALUE
    check_values(values_in(text, file_bytes), file_bytes, what)
    try:
        found = json.loads(text, object_pairs_hook=_distinct)
    except RecursionError:
        raise FileError(f"{what} is nested deeper than the limit of {MOST_NESTING}") from None
    except FileError:
        raise
    except ValueError as error:
        raise NotJson(f"{what} is truncated or is not valid JSON: {error}") from None
    if not isinstance(found, dict):
        raise NotJson(f"{what} is {brief(found)}, not a JSON object")
    return found


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for key, value in pairs:
        if key in found:
            raise FileError(f"{brief(key)} appears twice")
        found[key] = value
    return found

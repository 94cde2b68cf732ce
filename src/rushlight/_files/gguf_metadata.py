"""GGUF's typed values.

A value is read as a Python one if writing that gives its type back, and as NumPy's if not.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from . import headers
from .errors import FileError, check_nesting
from .source import Source

_NUMBERS = dict(enumerate("BbHhIif?")) | {10: "u8", 11: "i8", 12: "f8"}
_CODES = {np.dtype(letter).name: code for code, letter in _NUMBERS.items()}
_STRING, _ARRAY = 8, 9
_LENGTH = struct.Struct("<Q")
_LARGEST_FLOAT = float(np.finfo(np.float32).max)


def _usual_type(numbers: Sequence[Any], is_list: bool) -> np.dtype[Any]:
    """Choose for Python's numbers the type that llama.cpp expects of such values."""
    kinds = set(map(type, numbers))
    if kinds == {bool}:
        return np.dtype(bool)
    if any(issubclass(kind, float) for kind in kinds):
        is_large = any(_LARGEST_FLOAT < abs(number) < np.inf for number in numbers)
        return np.dtype(np.float64 if is_large else np.float32)
    lowest, highest = min(numbers), max(numbers)
    for letter in "iIqQ" if is_list else "IiQq":
        if np.iinfo(letter).min <= lowest and highest <= np.iinfo(letter).max:
            return np.dtype(letter)
    raise ValueError("GGUF's integers have at most 64 bits")


class Reader:
    """Walks a header, in either byte order."""

    def __init__(self, source: Source, position: int, order: str) -> None:
        self._source, self._data, self.position = source, bytearray(), position
        self._order: Literal["<", ">"] = "<" if order == "little" else ">"
        self._values_seen = 0

    def expect(self, values: int, nbytes: int, what: str) -> None:
        """Check that so many values, which take at least so many bytes, can follow."""
        self._reach(self.position, nbytes, what)
        self._values_seen += values
        headers.check_values(self._values_seen, self._source.known_size)

    def _reach(self, start: int, nbytes: int, what: str) -> None:
        if (lacking := start + nbytes - len(self._data)) > 0:
            if self._source.known_size is not None:
                self._source.check_holds(start, nbytes, what)
            headers.check_size(start + nbytes)
            self._data += self._source.read_on(len(self._data), lacking, what)

    def numbers(self, letters: str) -> tuple[Any, ...]:
        size = struct.calcsize(self._order + letters)
        self._reach(self.position, size, "the header")
        self.position += size
        return struct.unpack_from(self._order + letters, self._data, self.position - size)

    def strings(self, count: int) -> list[str]:
        """Read strings in one tight loop, as a vocabulary has hundreds of thousands."""
        data, stop, found = self._data, self.position, []
        length_at = struct.Struct(self._order + "Q").unpack_from
        for _ in range(count):
            if (start := stop + 8) > len(data):
                self._reach(stop, 8, "a string")
            if (stop := start + length_at(data, stop)[0]) > len(data):
                self._reach(start, stop - start, "a string")
            found.append(data[start:stop].decode("utf-8", "surrogateescape"))
        self.position = stop
        return found

    def value(self) -> Any:
        (code,) = self.numbers("I")
        return self._values(code, 1, 1, is_list=False)[0]

    def _values(self, code: int, count: int, depth: int, is_list: bool = True) -> Any:
        if code == _STRING:
            self.expect(count, 8 * count, f"a list of {count:,} strings")
            return self.strings(count)
        if code == _ARRAY:
            check_nesting(depth)
            self.expect(count, 12 * count, f"a list of {count:,} lists")
            return [self._list(depth + 1) for _ in range(count)]
        if code not in _NUMBERS:
            raise FileError(f"the value type {code} is unknown")
        dtype = np.dtype(_NUMBERS[code])
        self.expect(count, count * dtype.itemsize, f"a list of {count:,} numbers")
        data = self._data[self.position : self.position + count * dtype.itemsize]
        array = np.frombuffer(data, dtype.newbyteorder(self._order))
        self.position += array.nbytes
        if not count:
            return np.empty(0, dtype)
        numbers = array.tolist()
        return numbers if _usual_type(numbers, is_list) == dtype else list(array)

    def _list(self, depth: int) -> Any:
        code, count = self.numbers("IQ")
        return self._values(code, count, depth)


def encode_string(text: str) -> bytes:
    data = text.encode(errors="surrogateescape")
    return _LENGTH.pack(len(data)) + data


def encode_value(value: Any) -> tuple[bytes, int]:
    """Return a value's bytes, and how many values it counts as."""
    if not isinstance(value, list | tuple | np.ndarray):
        code, data = _encode([value], is_list=False)
        return struct.pack("<I", code) + data, 1
    code, data = _encode(value)
    return struct.pack("<IIQ", _ARRAY, code, len(value)) + data, 1 + len(value)


def _encode(values: Any, is_list: bool = True) -> tuple[int, bytes]:
    """Return the type and the bytes of values that must all have one type."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.name in _CODES:
        return _CODES[values.dtype.name], values.astype(values.dtype.newbyteorder("<")).tobytes()
    kinds = set(map(type, values))
    if all(issubclass(kind, str) for kind in kinds):
        return _STRING, b"".join(map(encode_string, values))
    if any(issubclass(kind, list | tuple | np.ndarray) for kind in kinds):
        raise ValueError("ggml does not read lists within lists")
    if all(issubclass(kind, np.generic) and np.dtype(kind).name in _CODES for kind in kinds):
        return _encode(np.array(values))
    if all(issubclass(kind, int | float | np.integer | np.floating) for kind in kinds):
        numbers = [each.item() if isinstance(each, np.generic) else each for each in values]
        return _encode(np.array(numbers, _usual_type(numbers, is_list)))
    names = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise TypeError(f"GGUF holds strings, numbers and lists of one of those, not {names}")

"""The few things that the core does outside Python. When compiled, `native.pyx` does them."""

from __future__ import annotations

import ctypes
import struct
import threading
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .dtypes import Array

IS_COMPILED = False

_BYTE = np.dtype(np.uint8)
_DATA_FIELD = object.__basicsize__
_ZEROS = {"int": 0, "bool": False}
_read_pointer = ctypes.c_size_t.from_address

word: Callable[[int], Any] = ctypes.c_int64.from_param  # Prepares an integer for a `function`.
blank: Callable[[Any], Any] = object.__new__  # For a class whose base has the fields.
Lock: Any = type(threading.RLock())
weak_reference = weakref.ref


class PerThread:
    """Each thread `get`s what it has `set`, or else None."""

    def __init__(self) -> None:
        local = threading.local()
        self.get = partial(getattr, local, "value", None)
        self.set = partial(setattr, local, "value")


def start_at_zero(cls: type) -> None:
    """Let a class's annotated fields be 0, False or None until they are set, as they are in C."""
    for name, annotation in cls.__annotations__.items():
        setattr(cls, name, _ZEROS.get(annotation))


def empty_bytes(nbytes: int) -> Array:
    return np.empty(nbytes, _BYTE)


def bytes_at(owner: Any, start: int, address: int, nbytes: int) -> Array:
    """Return the part of a buffer from `start`, which is at `address`. Its views keep it alive."""
    return np.frombuffer(owner, _BYTE, nbytes, start)


def address_of(array: Array) -> int:
    """Return `array.ctypes.data` at a fifth of the cost, by reading what `PyArray_DATA` reads."""
    return _read_pointer(id(array) + _DATA_FIELD).value


def array_over(
    memory: Array, offset: int, dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...]
) -> Array:
    """Return a view of contiguous memory. The offset and the strides count bytes."""
    return np.ndarray(shape, dtype, memory, offset, strides)


def number_at(address: int, dtype: np.dtype[Any]) -> Any:
    """Return the element at an aligned address, as a Python number."""
    return np.frombuffer(ctypes.string_at(address, dtype.itemsize), dtype).item()


def function(address: int) -> Callable[..., None]:
    """Return a function of some bytes and three `word`s or bytes, which lets other threads run."""
    made: Any = ctypes.CFUNCTYPE(None)(address)
    made.argtypes = None
    return made  # type: ignore[no-any-return]


class ShortFunction:
    """A function of one block of words, too short to be worth giving up the interpreter's lock."""

    def __init__(self, address: int, codes: str) -> None:
        function: Any = ctypes.PYFUNCTYPE(None)(address)
        function.argtypes, self._function = None, function
        self._pack = struct.Struct(codes).pack

    def call(self, first: list[Any], rest: tuple[int, ...]) -> None:
        self._function(self._pack(*first, *rest))

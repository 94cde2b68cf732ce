"""Writes bytes and tensors to an open file, forwards only and in bounded pieces."""

from __future__ import annotations

import errno
import io
import os
from collections.abc import Iterator
from typing import Any

from .._dispatch import op
from .._prims import Tensor, array_of
from .memory import fetched

_PIECE = 4 << 20


class Observer:
    """Hears how a save is going."""

    def expect(self, nbytes: int) -> None:
        """Note how many bytes of tensors there are in all, and then in each shard."""

    def advance(self, nbytes: int) -> None:
        """Note that so many more have been written."""


class Sink:
    """Counts what it writes, so that pipes and files opened for appending work too."""

    def __init__(self, file: Any, observer: Observer) -> None:
        self._file, self._position, self.observer = file, 0, observer

    def write(self, data: bytes) -> int:
        written = self._file.write(data)
        # Only an unbuffered file may take less than it is given.
        while isinstance(self._file, io.RawIOBase) and written != len(data):
            if not (more := written and self._file.write(data[written:])):
                raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
            written += more
        self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        if hasattr(self._file, "flush"):
            self._file.flush()

    def pad_to(self, alignment: int) -> None:
        self.write(bytes(-self._position % alignment))

    def write_tensor(self, tensor: Tensor, through: Any = None) -> None:
        """Write a tensor's elements in row-major order, or have an archive's member do so."""
        for piece in _pieces(fetched(tensor)):
            (through or self).write(save(piece))
            self.observer.advance(piece.nbytes)


def _pieces(tensor: Tensor) -> Iterator[Tensor]:
    if tensor.nbytes <= _PIECE:
        yield tensor
        return
    rows = _PIECE // (tensor.nbytes // len(tensor))
    for start in range(0, len(tensor), rows or 1):
        yield from _pieces(tensor[start : start + rows] if rows else tensor[start])


@op
def save(piece: Tensor) -> bytes:
    """Copy the elements out, so that a slow file does not hold up other threads' ops."""
    return array_of(piece.cpu()).tobytes()

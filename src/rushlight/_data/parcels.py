"""A batch on its way from a worker: a short pickle, and the segments with its large tensors."""

from __future__ import annotations

import ctypes
import io
import math
import os
import pickle
from collections.abc import Callable
from contextvars import ContextVar
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

import numpy as np

from .._core.device import CPU
from .._core.dtypes import DType
from .._core.segments import Segment
from .._core.spec import spec_of
from .._lazy.base import Storage
from .._ops.storage import interprocess
from .._ops.storage.pickling import Span
from .._ops.storage.storages import UntypedStorage, untyped
from .._prims import borrow, bytes_of, from_array, over
from .._prims.interprocess import copy_to_segment, segment_of
from .._processes.reductions import check_sendable, is_plain, reduce_tensor
from .._tensor import Tensor
from .slots import Lender, Stock, slot_of

_SMALLEST_IN_SLOT = 32 << 10  # Less than this goes through the socket faster, and does not fill it.
_MOST_LENT = 128  # Each holds a descriptor. A process that keeps more tensors gets copies.

# The keys of slots that the loader is done with, and if each is lost.
News = list[tuple[str, bool]]


class Piece(NamedTuple):
    """The first bytes of a slot or, if it `is_shared`, of a segment that stays shared."""

    key: str
    nbytes: int
    is_shared: bool = False


class Parcel(NamedTuple):
    stream: bytes | Piece
    pieces: list[Piece]  # The storages that the stream leaves out.
    dropped: list[str]  # The slots that the worker has freed.


class _Place(NamedTuple):
    segment: Segment
    nbytes: int
    is_shared: bool


def _memory_of(segment: Segment) -> memoryview:
    return memoryview((ctypes.c_char * segment.nbytes).from_address(segment.address)).cast("B")


def _piece(number: int) -> UntypedStorage:
    """Name a piece in a stream. `_Unpickler` answers in its place."""
    raise NotImplementedError


class _Pickler(ForkingPickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.left_out: list[Tensor] = []

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, Tensor):
            if thing.is_shared():
                return reduce_tensor(thing)
            check_sendable(thing)
        elif type(thing) is Span:
            if thing.raw.device is CPU and thing.raw.nbytes >= _SMALLEST_IN_SLOT:
                return self._leave_out(thing.raw)
        elif type(thing) is not UntypedStorage:
            return NotImplemented
        elif (thing.nbytes() >= _SMALLEST_IN_SLOT or thing.is_shared()) and is_plain(thing):
            return self._leave_out(bytes_of(thing._storage))
        return thing.__reduce_ex__(pickle.DEFAULT_PROTOCOL)

    def _leave_out(self, raw: Tensor) -> tuple[Any, ...]:
        self.left_out.append(raw)
        return _piece, (len(self.left_out) - 1,)


def _pickled(make_batch: Callable[[], Any]) -> tuple[memoryview, list[Tensor]]:
    pickler = _Pickler(stream := io.BytesIO())
    pickler.dump(make_batch())
    return stream.getbuffer(), pickler.left_out


class _Unpickler(pickle.Unpickler):
    storages: list[UntypedStorage]

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _piece.__name__):
            return self.storages.__getitem__
        return super().find_class(module, name)


class Outbox:
    """A worker's end."""

    def __init__(self) -> None:
        self._stock, self._lender = Stock(), Lender()
        self._introduced: set[str] = set()  # The slots that the loader has mapped.

    def hear(self, news: News) -> None:
        for key, is_lost in news:
            self._stock.put_back(self._stock.slots[key], is_lost)

    def filled(
        self, dtype: DType, shape: tuple[int, ...], fill: Callable[[Tensor], object]
    ) -> Tensor | None:
        self._take_back()
        if len(self._lender.loans) >= _MOST_LENT:
            return None
        spec = spec_of(dtype, shape)
        slot = self._stock.take(spec.nbytes)
        made = over(self._lender.lend(slot, spec.nbytes)._storage, spec)
        fill(borrow(slot.address, spec, slot))  # A write to all of a private tensor would move it.
        return made

    def pack(self, make_batch: Callable[[], Any]) -> tuple[Parcel, list[Segment]]:
        """Return a parcel, and the segments that must go with it.

        Nothing but this may hold the batch, or the slots that it has borrowed could not be sent.
        """
        stream, left_out = _pickled(make_batch)
        places = [self._place(raw) for raw in left_out]
        left_out.clear()
        places = [place if place.is_shared else self._vacated(place) for place in places]
        if is_long := len(stream) >= _SMALLEST_IN_SLOT:
            places.append(self._copied(stream))
        pieces = [Piece(each.segment.key, each.nbytes, each.is_shared) for each in places]
        new = [each.segment for each in places if each.segment.key not in self._introduced]
        self._introduced.update([each.key for each in pieces if not each.is_shared])
        self._take_back()
        self._stock.count_batch()
        dropped, self._stock.dropped = self._stock.dropped, []
        self._introduced.difference_update(dropped)
        return Parcel(pieces.pop() if is_long else bytes(stream), pieces, dropped), new

    def _place(self, raw: Tensor) -> _Place:
        """Find a run of bytes in a segment, or put it in a slot. That counts as lent, for now."""
        if (segment := segment_of(raw._storage)) is not None:
            return _Place(segment, raw.nbytes, True)
        if (slot := slot_of(raw)) is None or slot not in self._lender.loans:
            slot = self._stock.take(raw.nbytes)
            self._lender.lend(slot, raw.nbytes)
            copy_to_segment(raw, slot)
        return _Place(slot, raw.nbytes, False)

    def _vacated(self, place: _Place) -> _Place:
        """Return a place that no tensor here uses. A dataset may have kept its batch."""
        if self._lender.recall(place.segment):
            return place
        return self._copied(_memory_of(place.segment)[: place.nbytes])

    def _copied(self, data: memoryview) -> _Place:
        slot = self._stock.take(len(data))
        _memory_of(slot)[: len(data)] = data
        return _Place(slot, len(data), False)

    def _take_back(self) -> None:
        for slot in self._lender.take_back():
            self._stock.put_back(slot, slot.is_private)


outbox: ContextVar[Outbox | None] = ContextVar("outbox", default=None)  # A worker's main thread's.

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: outbox.set(None))


def in_slot(
    dtype: DType, shape: tuple[int, ...], fill: Callable[[Tensor], object]
) -> Tensor | None:
    """In a worker, return a large tensor that a function has filled where it need not be copied."""
    box = outbox.get()
    if box is None or math.prod(shape) * dtype.itemsize < _SMALLEST_IN_SLOT:
        return None
    return box.filled(dtype, shape, fill)


class Inbox:
    """The loader's end, for one worker."""

    def __init__(self) -> None:
        self._slots: dict[str, Segment] = {}
        self._lender = Lender()
        self._free: list[Segment] = []

    def accept(self, parcel: Parcel, segments: list[Segment]) -> list[Segment]:
        """Note what came with a parcel. Return each piece's segment, and last the stream's."""
        for key in parcel.dropped:
            self._slots.pop(key, None)
        new = {segment.key: segment for segment in segments}
        pieces = parcel.pieces + ([parcel.stream] if isinstance(parcel.stream, Piece) else [])
        return [
            new[key] if is_shared else self._slots.setdefault(key, new.get(key))  # type: ignore[arg-type]
            for key, _, is_shared in pieces
        ]

    def unpack(self, parcel: Parcel, segments: list[Segment]) -> Any:
        stream: Any = parcel.stream
        if isinstance(stream, Piece):
            self._free.append(segments[-1])
            stream = bytes(_memory_of(segments[-1])[: stream.nbytes])
        if not parcel.pieces:
            return pickle.loads(stream)
        self._free += self._lender.take_back()
        unpickler = _Unpickler(io.BytesIO(stream))
        unpickler.storages = [untyped(each) for each in map(self._storage, parcel.pieces, segments)]
        return unpickler.load()

    def _storage(self, piece: Piece, segment: Segment) -> Storage:
        if piece.is_shared:
            return interprocess.storage_over(segment, piece.nbytes)
        if len(self._lender.loans) < _MOST_LENT:
            return self._lender.lend(segment, piece.nbytes)._storage
        self._free.append(segment)
        return from_array(np.frombuffer(_memory_of(segment), np.uint8, piece.nbytes))._storage

    def discard(self, segments: list[Segment]) -> None:
        self._free += [each for each in segments if each.key in self._slots]

    def news(self) -> News:
        ended, self._free = self._free + self._lender.take_back(), []
        for slot in ended:
            if slot.is_private:
                del self._slots[slot.key]
        return [(slot.key, slot.is_private) for slot in ended]

    def close(self) -> None:
        self._lender.give_away()
        self._slots, self._free = {}, []

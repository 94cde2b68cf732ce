"""Storages that are part of another, and share its memory."""

from __future__ import annotations

import bisect
import weakref

from ..._core.dtypes import Array, uint8
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._lazy.base import Storage
from ..._prims import adopt, borrow, bytes_of, device_of, export_address


class _Cuts:
    """Lets the slices of a file's contents become private once the whole is gone.

    The safetensors library makes every tensor from one, and ops on shared memory do not fuse.
    """

    def __init__(self, memory: Array, whole: Array) -> None:
        self.memory, self.whole = memory, weakref.ref(whole)
        self._spans: list[tuple[int, int]] = []
        self._have_overlapped = False

    def add(self, start: int, stop: int) -> None:
        at = bisect.bisect(self._spans, (start, stop))
        neighbours = self._spans[max(at - 1, 0) : at + 1]
        self._have_overlapped |= any(a < stop and start < b for a, b in neighbours)
        self._spans.insert(at, (start, stop))

    def exposure(self) -> object:
        return self._have_overlapped or self.whole()


_cuts: weakref.WeakKeyDictionary[Storage, _Cuts] = weakref.WeakKeyDictionary()


def storage_to_slice(memory: Array) -> Storage:
    """Take over memory that nothing else can reach."""
    whole = memory[:]  # All that shares the whole storage holds this view, and no slice does.
    cell = adopt(whole)._storage
    _cuts[cell] = _Cuts(memory, whole)
    return cell


@op
def slice_of(cell: Storage, start: int, stop: int) -> Storage:
    flat = bytes_of(cell)
    address, spec = export_address(flat) + start, spec_of(uint8, (stop - start,))
    cuts = _cuts.get(cell)
    if cuts is None or cuts.whole() is not cell.value.memory or start == stop:
        return borrow(address, spec, cell.value, device_of(flat))._storage
    cuts.add(start, stop)
    part = borrow(address, spec, cuts.memory)._storage
    part.value.exposure = cuts.exposure
    return part

"""Storages whose memory other processes can share."""

from __future__ import annotations

import weakref

from ..._core.device import CPU
from ..._core.segments import Segment
from ..._dispatch import op
from ..._lazy.base import Storage
from ..._prims import Tensor, bytes_of, device_of, warn
from ..._prims.interprocess import move_to_segment, over_segment, segment_of
from ..quantized.packed import packed_of
from ..sparse.contents import Contents

# A segment that comes back to a process gives the storage that it has there already.
_storages: weakref.WeakValueDictionary[str, Storage] = weakref.WeakValueDictionary()


@op(writes=True)
def _share(raw: Tensor) -> None:
    """It changes no element, but takes turns with in-place ops: a queue calls it from a thread."""
    move_to_segment(raw._storage)


def shared_segment(cell: Storage) -> Segment:
    """Return the segment of a plain storage on the host, moving it to one if need be."""
    while (segment := segment_of(cell)) is None:
        _share(bytes_of(cell).data)  # Gradients do not see a write through `data`.
    _storages[segment.key] = cell
    return segment


def known_storage(key: str) -> Storage | None:
    return _storages.get(key)


def storage_over(segment: Segment, nbytes: int) -> Storage:
    return _storages.setdefault(segment.key, over_segment(segment, nbytes)._storage)


def _plain_storages(cell: Storage) -> list[Storage]:
    packed = packed_of(bytes_of(cell))
    if isinstance(packed, Contents):
        return [part._storage for part in packed.stored]
    return [cell] if packed is None else [part._storage for part in packed.parts]


def share_storage(cell: Storage) -> None:
    device = device_of(bytes_of(cell))
    if device is CPU:
        for each in _plain_storages(cell):
            shared_segment(each)
    elif device.type == "meta":
        raise RuntimeError("share_memory_: the meta device has no memory to share")
    else:
        warn(f"share_memory_: memory on {device} is not shared, so other processes get copies")


def is_storage_shared(cell: Storage) -> bool:
    return segment_of(_plain_storages(cell)[0]) is not None


def share_memory_(self: Tensor) -> Tensor:
    """Move the tensor's whole storage to memory that child processes share, and return the tensor.

    The storage can then no longer grow, and parts from any array whose memory it used.

    >>> rushlight.zeros(2).share_memory_().is_shared()
    True
    """
    share_storage(self._storage)
    return self


def is_shared(self: Tensor) -> bool:
    """Say whether the tensor is in memory that other processes can share.

    >>> rushlight.zeros(2).is_shared()
    False
    """
    return is_storage_shared(self._storage)

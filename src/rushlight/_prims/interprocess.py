"""The prims that put a storage in memory which other processes can map, and find it there."""

from __future__ import annotations

from .._core.device import CPU
from .._core.dtypes import uint8
from .._core.segments import Segment, new_segment
from .._core.spec import spec_of
from .._lazy import base, sharing, writes
from .._lazy.base import Storage, Tensor
from .._lazy.device import interface_of
from .._lazy.state import graph, untraceable
from .calls import prim


def segment_of(storage: Storage) -> Segment | None:
    untraceable()
    memory = graph.write_backs.get(storage, storage.value).memory
    owner = getattr(getattr(memory, "base", None), "owner", None)
    return owner if isinstance(owner, Segment) else None


@prim(is_replayable=False)
def over_segment(segment: Segment, nbytes: int) -> Tensor:
    """Return a flat tensor over a segment's first bytes. It counts as shared for good."""
    value = interface_of(CPU).borrow(segment.address, nbytes, segment)
    sharing.expose(value)
    return base.holding(value, spec_of(uint8, (nbytes,)))


@prim(is_replayable=False)
def copy_to_segment(raw: Tensor, segment: Segment) -> Tensor:
    """Return a copy of a run of the host's bytes. A pending one is computed straight into place."""
    nbytes, value = raw._spec.nbytes, raw._storage.value
    target = over_segment(segment, nbytes)
    if nbytes:
        is_pending = value.step is not None and value.nbytes == nbytes
        dtype = value.step.spec.dtype if is_pending else uint8  # type: ignore[union-attr]
        flat = spec_of(dtype, (nbytes // dtype.itemsize,))
        source = base.over(raw._storage, flat, raw._offset)
        writes.write(base.over(target._storage, flat), source, None, None, False)
    return target


@prim(is_replayable=False)
def move_to_segment(storage: Storage) -> None:
    """Give a plain storage on the host a segment of its own, unless it has one."""
    if segment_of(storage) is None:
        sharing.write_back()
        twin = copy_to_segment(base.bytes_of(storage), new_segment(storage.value.nbytes))
        storage.point_at(twin._storage.value)

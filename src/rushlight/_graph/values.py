"""Values, and the storages that point at them."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from .._backends.cpu.memory import address_of
from .._core.device import CPU, Device
from .._core.dtypes import Array
from .._core.spec import Spec
from .._schedule.steps import Step

if TYPE_CHECKING:
    from .._backends.cuda.queues import Queue
    from .packed import Packed


def nothing() -> None:
    """Stand in for a weak reference whose object is gone."""


class Value:
    """Flat bytes: pending, as a step and its inputs, or ready, in memory.

    Whoever reads a value finds what it held when they were recorded. The defaults live on the
    class, so that making one of these for a tiny result costs little.
    """

    nbytes: int
    memory: Array  # C-contiguous. Only a ready value has it. On a GPU, it is a `Buffer`.
    device: Device = CPU
    address = 0  # Of the memory, if it is known.
    whole: Spec | None = None  # If set, `memory` is private and already is this spec's array.
    cell: Callable[[], Storage | None] | None = None  # The storage that last held it, weakly.
    pin: Callable[[], object] | None = None  # Gives None once outside code cannot reach it.
    readers: Sequence[weakref.ref[Value]] = ()  # One for each use, including some stale ones.
    is_watched = False
    is_cut = False  # Whether it was run because deferred work reached its bound.
    is_reusable = True  # Whether a result may take its memory. A file's would tie it to the file.
    packed: Packed | None = None  # If set, it has no memory and no tensor may evaluate it.

    step: Step | None = None
    queue: Queue | None = None  # The stream that a step on a GPU was recorded for.
    inputs: Sequence[tuple[Value, int]] = ()  # Each with the byte offset of the view that is read.
    scalars: Sequence[Any] = ()
    status = 0
    origin = ""  # The line that recorded it, if kernels were being observed.
    serial = 0
    evaluations = 0  # How many there had been when it was recorded.
    earliest = 0  # No pending value below it has a lower serial.
    count = 0  # The steps pending below it, and its own, weigh no more than this.

    @property
    def is_live(self) -> bool:
        storage = self.cell and self.cell()
        return storage is not None and storage.value is self

    @property
    def is_shared(self) -> bool:
        return self.pin is not None and self.pin() is not None

    @property
    def start(self) -> int:
        """The address of a ready value. CUDA keeps those of all devices apart."""
        return self.address or address_of(self.memory)

    def overlaps(self, other: Value) -> bool:
        start, other_start = self.start, other.start
        return start < other_start + other.nbytes and other_start < start + self.nbytes

    def pending_readers(self) -> list[Value]:
        """Return a reader for each use that is still to come, and forget the rest."""
        found = [r for ref in self.readers if (r := ref()) is not None and r.step is not None]
        self.readers = list(map(weakref.ref, found))
        return found

    def become_ready(self, memory: Array, address: int) -> None:
        self.memory = memory
        self.address = address
        self.step = None
        self.inputs = self.scalars = ()


class Storage:
    """A cell that tensors share. Overwriting all of it points it at a new value."""

    __slots__ = ("__weakref__", "value")
    value: Value

    def point_at(self, value: Value) -> None:
        """Take a value over. A value belongs to one storage at a time."""
        value.cell = weakref.ref(self)
        self.value = value


def ready_value(memory: Array, address: int = 0) -> Value:
    value = Value()
    value.memory, value.address, value.nbytes = memory, address, memory.nbytes
    return value


def readers_of(values: Iterable[Value]) -> list[Value]:
    return [reader for value in values for reader in value.pending_readers()]


def nearest_live(nodes: Iterable[Value]) -> list[Value]:
    """Follow pending values up through their readers, and return the first that tensors hold."""
    found, seen, stack = [], set(), list(nodes)
    while stack:
        if (node := stack.pop()) not in seen:
            seen.add(node)
            if node.is_live:
                found.append(node)
            else:
                stack += node.pending_readers()
    return sorted(found, key=lambda value: value.serial)

"""CUDA streams, and what each is known to have waited for.

Each piece of work on a stream has a ticket, counted from 1, so a wait that is implied is left out.
"""

from __future__ import annotations

import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from ..._core import gpus
from ..._core.device import Device

LEGACY_HANDLE = 1  # What the exchange protocols call the default stream.

# Guards the tickets and the buffers' notes. Nothing waits for a GPU under it, short of memory.
lock: Any = threading.RLock()


@contextmanager
def selected(device: Device) -> Iterator[None]:
    """Make a device CUDA's current one, which other libraries see too, and then put that back."""
    runtime = gpus.runtime()
    if (before := runtime.getDevice()) == device.index:
        yield
        return
    runtime.setDevice(device.index)
    try:
        yield
    finally:
        runtime.setDevice(before)


class Mark(NamedTuple):
    """An event that follows a queue's work up to a ticket."""

    queue: Queue
    ticket: int
    event: Any

    def wait(self) -> None:
        self.event.synchronize()
        self.queue.finished = max(self.queue.finished, self.ticket)


class Queue:
    def __init__(self, device: Device, stream: Any) -> None:
        self.device = device
        self.stream = stream
        self.ticket = self.finished = 0
        self.pending: list[weakref.ref[Any]] = []  # Recorded for this stream, and perhaps not run.
        self.public: Any = None  # The `Stream` that stands for it.
        self._awaited: weakref.WeakKeyDictionary[Queue, int] = weakref.WeakKeyDictionary()
        all_queues.add(self)

    @property
    def handle(self) -> int:
        return int(self.stream.ptr) or LEGACY_HANDLE

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Send CuPy's own work and allocations to this stream."""
        with selected(self.device):
            # Leaving a `with` block would forget a stream that the caller chose with `use`.
            before = gpus.module("cupy.cuda").get_current_stream()
            try:
                self.stream.use()
                yield
            finally:
                before.use()

    def next_ticket(self) -> int:
        self.ticket += 1
        return self.ticket

    def mark(self, *, is_timed: bool = False, is_blocking: bool = False) -> Mark:
        with selected(self.device):
            event = gpus.module("cupy.cuda").Event(block=is_blocking, disable_timing=not is_timed)
            event.record(self.stream)
        return Mark(self, self.ticket, event)

    def wait_for(self, mark: Mark) -> None:
        with selected(self.device):
            self.stream.wait_event(mark.event)
        self._awaited[mark.queue] = max(self._awaited.get(mark.queue, 0), mark.ticket)

    def is_after(self, other: Queue, ticket: int) -> bool:
        return other is self or ticket <= other.finished or ticket <= self._awaited.get(other, 0)

    def follow(self, other: Queue, ticket: int) -> None:
        """See that later work here runs after another queue's work with this ticket."""
        if not self.is_after(other, ticket):
            self.wait_for(other.mark())

    def follow_foreign(self, handle: int) -> None:
        """See that later work here runs after all that another library's stream has now."""
        if handle != self.handle:
            with selected(self.device):
                event = gpus.module("cupy.cuda").Event(disable_timing=True)
                gpus.runtime().eventRecord(event.ptr, handle)
                self.stream.wait_event(event)

    def lead_foreign(self, handle: int) -> None:
        """See that later work on another library's stream runs after all that this one has now."""
        if handle != self.handle:
            mark = self.mark()
            with selected(self.device):
                gpus.runtime().streamWaitEvent(handle, mark.event.ptr)

    def is_idle(self) -> bool:
        with selected(self.device):
            return bool(self.stream.done)

    def synchronize(self) -> None:
        with lock:
            ticket = self.ticket
        with selected(self.device):
            self.stream.synchronize()
        self.finished = max(self.finished, ticket)


all_queues: weakref.WeakSet[Queue] = weakref.WeakSet()


def queues_of(device: Device) -> list[Queue]:
    return [queue for queue in all_queues if queue.device is device]


_spare_streams: defaultdict[tuple[Device, int], deque[Any]] = defaultdict(deque)


def new_queue(device: Device, priority: int) -> Queue:
    """Streams are used again, never destroyed, since the pool keeps free memory by their handles.

    Only an idle one will do, so that nothing waits for work that it has no link with.
    """
    spare = _spare_streams[device, priority]
    with selected(device):
        if spare and spare[0].done:
            stream = spare.popleft()
        else:
            stream = gpus.module("cupy.cuda").Stream(non_blocking=True, priority=priority)
    queue = Queue(device, stream)
    weakref.finalize(queue, spare.append, stream)
    return queue


@cache
def default_queue(device: Device) -> Queue:
    return Queue(device, gpus.module("cupy.cuda").Stream.null)


class _Current(threading.local):
    def __init__(self) -> None:
        self.queues: dict[Device, Queue] = {}


_current = _Current()


def current_queue(device: Device) -> Queue:
    return _current.queues.get(device) or default_queue(device)


def make_current(queue: Queue) -> None:
    _current.queues[queue.device] = queue


def synchronize_device(device: Device) -> None:
    with lock:
        tickets = {queue: queue.ticket for queue in queues_of(device)}
    with selected(device):
        gpus.runtime().deviceSynchronize()
    for queue, ticket in tickets.items():
        queue.finished = max(queue.finished, ticket)

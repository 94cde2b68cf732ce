"""Device memory from CuPy's pool, and the order in which streams use it.

The pool hands freed memory straight back to the stream that allocated it. So a buffer that any
other stream has used is kept from the pool until that stream has passed an event.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from ..._core import gpus
from ..._core.device import Device
from ..._core.settings import counters
from .queues import Mark, Queue, default_queue, lock, selected, synchronize_device

Result = TypeVar("Result")

_BY_ADDRESS = 4  # cudaMemcpyDefault, with which CUDA finds the direction from the addresses.
_SHORTAGES = "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation", "_ALLOC_FAILED"


class OutOfMemoryError(RuntimeError, MemoryError):
    """A GPU has too little free memory. Every tensor is as it was.

    >>> issubclass(rushlight.cuda.OutOfMemoryError, MemoryError)
    True
    """

    __module__ = "rushlight.cuda"


@dataclass
class Usage:
    """The bytes in one device's buffers."""

    live: int = 0
    peak: int = 0


usage: defaultdict[Device, Usage] = defaultdict(Usage)
# A finalizer can run on any thread at any moment, so it only leaves a note here.
_released: list[tuple[object, dict[Queue, int], Device | None]] = []
_held: list[tuple[object, list[Mark]]] = []


class Buffer:
    """Device memory that stays valid while `owner` lives. Only the pool's has a `home`."""

    is_new = False  # If so, the next work to use it is what fills it.
    is_stray = False  # Whether a stream that is not ours may still be using it.
    _released = _released  # The module's names may be gone when the last buffers go.

    def __init__(
        self, queue: Queue, address: int, nbytes: int, owner: object, *, is_pooled: bool
    ) -> None:
        self.device, self.address, self.nbytes, self.owner = queue.device, address, nbytes, owner
        self.home = queue if is_pooled else None
        self._usage = usage[self.device] if is_pooled else Usage()
        self.note_write(queue, queue.next_ticket())
        self._usage.live += nbytes
        self._usage.peak = max(self._usage.peak, self._usage.live)
        if is_pooled:
            counters.bytes_allocated += nbytes

    def note_write(self, queue: Queue, ticket: int) -> None:
        self.writer = queue, ticket
        self.users = {queue: ticket}

    def __del__(self) -> None:
        self._usage.live -= self.nbytes
        if self.is_stray or len(self.users) > 1 or self.home not in self.users:
            others = {queue: n for queue, n in self.users.items() if queue is not self.home}
            self._released.append((self.owner, others, self.device if self.is_stray else None))


class Loan:
    """Lives for as long as outside code has a buffer, and then notes which stream that used."""

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer
        self.default = default_queue(buffer.device)
        self.is_on_default_stream = True

    def __del__(self) -> None:
        if self.is_on_default_stream:
            ticket = self.default.next_ticket()
            # New objects, since another thread may be reading the old ones.
            self.buffer.users = self.buffer.users | {self.default: ticket}
            if self.buffer.writer[0] is self.default:
                self.buffer.writer = self.default, ticket
                return
        self.buffer.is_stray = True  # The other stream may be gone, so no event can go there.


def claim(queue: Queue, reads: Sequence[Buffer], writes: Sequence[Buffer] = ()) -> None:
    """Put the next work on a queue after what it depends on. Allocate nothing in between."""
    for buffer in (*reads, *writes):
        if buffer.is_stray:
            buffer.is_stray = False
            synchronize_device(buffer.device)
    ticket = queue.next_ticket()
    for buffers, is_write in ((reads, False), (writes, True)):
        for buffer in buffers:
            if is_write or buffer.is_new:
                for user in buffer.users.items():
                    queue.follow(*user)
                buffer.is_new = False
                buffer.note_write(queue, ticket)
            else:
                queue.follow(*buffer.writer)
                buffer.users[queue] = ticket


def hold(owner: object, mark: Mark) -> None:
    """Keep something alive until a stream has passed a mark."""
    _held.append((owner, [mark]))


def collect() -> None:
    """Let go of the memory that no stream needs any more."""
    while _released:
        owner, users, stray_on = _released.pop()
        if stray_on is not None:
            synchronize_device(stray_on)
        _held.append((owner, [queue.mark() for queue, n in users.items() if n > queue.finished]))
    _held[:] = [each for each in _held if not all(mark.event.done for mark in each[1])]


def pool() -> Any:
    return gpus.module("cupy").get_default_memory_pool()


def empty_pool(device: Device) -> None:
    """Give the driver back all the memory that no tensor is using."""
    collect()
    for mark in [mark for _, marks in _held for mark in marks]:
        mark.wait()
    collect()
    with selected(device):
        gpus.module("cupy.fft").config.clear_plan_cache()  # Each plan has scratch in the pool.
        pool().free_all_blocks()


@contextmanager
def noticing_shortage() -> Iterator[None]:
    """Raise `MemoryError` if CUDA or a library cannot allocate for itself, outside the pool."""
    try:
        yield
    except RuntimeError as error:
        if not any(status in str(error) for status in _SHORTAGES):
            raise
        raise MemoryError(str(error)) from None


def with_retry(queue: Queue, work: Callable[[], Result]) -> Result:
    """Do something that allocates, on a queue. If memory runs out, empty the pool and try again."""
    if _released or _held:
        with lock:
            collect()
    with queue.entered():
        try:
            return work()
        except MemoryError:
            pass  # The exception's traceback holds the work's temporaries until this block ends.
        with lock:
            empty_pool(queue.device)
        try:
            return work()
        except MemoryError as error:
            problem = str(error)
    raise OutOfMemoryError(
        f"CUDA out of memory on {queue.device}, where tensors take "
        f"{usage[queue.device].live:,} bytes. {problem}"
    )


def allocate(queue: Queue, nbytes: int, alignment: int = 1) -> Buffer:
    """Return uninitialised memory, which is aligned to 256 bytes at least."""
    spare = alignment if alignment > 256 else 0
    pointer = with_retry(queue, lambda: pool().malloc(max(nbytes + spare, 1)))
    buffer = Buffer(queue, pointer.ptr + -pointer.ptr % alignment, nbytes, pointer, is_pooled=True)
    buffer.is_new = True
    return buffer


def allocate_pinned(nbytes: int) -> Any:
    """Return page-locked host memory, whose address is `ptr`."""
    collect()
    return gpus.module("cupy.cuda").alloc_pinned_memory(max(nbytes, 1))


def copy_bytes(queue: Queue, target: int, source: int, nbytes: int) -> None:
    """Start a copy. CUDA has read a source in pageable host memory by the time that it returns."""
    if nbytes:
        with selected(queue.device):
            gpus.runtime().memcpyAsync(target, source, nbytes, _BY_ADDRESS, queue.stream.ptr)

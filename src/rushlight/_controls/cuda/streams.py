"""Streams and events. Whatever waits for a stream first launches the work recorded for it."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

from ..._backends.cuda import checks, memory, queues
from ..._backends.cuda.queues import Mark, Queue, lock
from ..._core import gpus
from ..._core.device import Device, DeviceLike
from ..._devices.cuda.interface import bound_queues
from ..._dispatch import op
from ..._lazy.record import flush
from ..._lazy.sharing import write_back
from ..._ops.naming import method_named
from ..._prims import Tensor, device_of, storage_of
from .devices import gpu_named


@op
def launch_pending(*waiting: Queue) -> None:
    write_back()
    for queue in waiting:
        flush(queue)


class Stream:
    """A sequence of work on one GPU, which may overlap with that of other streams.

    `with stream:` does what `cuda.stream` does.

    >>> if rushlight.cuda.is_available():
    ...     with rushlight.cuda.Stream():
    ...         x = rushlight.ones(3, device="cuda")
    """

    def __init__(self, device: DeviceLike = None, priority: int = 0) -> None:
        with lock:
            self._adopt(queues.new_queue(gpu_named(device), priority))

    def _adopt(self, queue: Queue) -> Self:
        self._queue, queue.public = queue, self
        self._blocks = _Blocks()
        return self

    @property
    def device(self) -> Device:
        """The GPU that the stream belongs to.

        >>> if rushlight.cuda.is_available():
        ...     assert rushlight.cuda.Stream(0).device == rushlight.device("cuda:0")
        """
        return self._queue.device

    @property
    def cuda_stream(self) -> int:
        """CUDA's handle for the stream. Record an event before other code relies on its work.

        >>> if rushlight.cuda.is_available():
        ...     assert rushlight.cuda.default_stream().cuda_stream == 0
        """
        return int(self._queue.stream.ptr)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream

    def record_event(self, event: Event | None = None) -> Event:
        """Return an event, new or given, that follows all the stream's work so far.

        >>> if rushlight.cuda.is_available():
        ...     rushlight.cuda.Stream().record_event().synchronize()
        """
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Make the stream's later work wait for an event. Python does not wait.

        >>> if rushlight.cuda.is_available():
        ...     rushlight.cuda.Stream().wait_event(rushlight.cuda.current_stream().record_event())
        """
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:
        """Make the stream's later work wait for all of another's work so far.

        >>> if rushlight.cuda.is_available():
        ...     rushlight.cuda.Stream().wait_stream(rushlight.cuda.current_stream())
        """
        self.wait_event(stream.record_event())

    def query(self) -> bool:
        """Say whether all the stream's work has finished.

        >>> if rushlight.cuda.is_available():
        ...     assert rushlight.cuda.Stream().query()
        """
        launch_pending(self._queue)
        return self._queue.is_idle()

    def synchronize(self) -> None:
        """Wait for all the stream's work.

        >>> if rushlight.cuda.is_available():
        ...     rushlight.cuda.current_stream().synchronize()
        """
        launch_pending(self._queue)
        with lock:
            mark = self._queue.mark()
        _wait_for(mark)

    def __enter__(self) -> Self:
        self._blocks.open.append(block := ExitStack())
        block.enter_context(stream(self))
        return self

    def __exit__(self, *error: object) -> None:
        self._blocks.open.pop().close()

    def __repr__(self) -> str:
        return f"<rushlight.cuda.Stream device={self.device} cuda_stream={self.cuda_stream:#x}>"


class _Blocks(threading.local):
    def __init__(self) -> None:
        self.open: list[ExitStack] = []


def _wait_for(mark: Mark) -> None:
    mark.event.synchronize()  # Without the lock, so that other threads can go on.
    with lock:
        mark.wait()
        memory.collect()
    checks.raise_failure()


def _public(queue: Queue) -> Stream:
    with lock:
        return queue.public or Stream.__new__(Stream)._adopt(queue)


def _queue_of(stream: Stream) -> Queue:
    if not isinstance(stream, Stream):
        raise TypeError(f"expected a rushlight.cuda.Stream, but got {type(stream).__name__}")
    return stream._queue


class Event:
    """A point in a stream's work, which can be waited for and timed.

    >>> rushlight.cuda.Event(enable_timing=True).query()
    True
    """

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self._is_timed, self._is_blocking = enable_timing, blocking
        self._mark: Mark | None = None

    def record(self, stream: Stream | None = None) -> None:
        """Put the event after all the work so far of a stream, by default the current one.

        >>> if rushlight.cuda.is_available():
        ...     rushlight.cuda.Event().record()
        """
        queue = _queue_of(stream or current_stream())
        launch_pending(queue)
        with lock:
            self._mark = queue.mark(is_timed=self._is_timed, is_blocking=self._is_blocking)

    def wait(self, stream: Stream | None = None) -> None:
        """Make a stream's later work wait for the event, if it has been recorded.

        >>> rushlight.cuda.Event().wait()
        """
        if self._mark is not None:
            queue = _queue_of(stream or current_stream())
            launch_pending(queue)  # Earlier work need not wait.
            with lock:
                queue.wait_for(self._mark)

    def query(self) -> bool:
        """Say whether the work before the event has finished.

        >>> rushlight.cuda.Event().query()
        True
        """
        return self._mark is None or bool(self._mark.event.done)

    def synchronize(self) -> None:
        """Wait for the work before the event.

        >>> rushlight.cuda.Event().synchronize()
        """
        if self._mark is not None:
            _wait_for(self._mark)

    def elapsed_time(self, end_event: Event) -> float:
        """Return the milliseconds from this event to another. Both must have finished.

        >>> if rushlight.cuda.is_available():
        ...     start, end = (rushlight.cuda.Event(enable_timing=True) for _ in range(2))
        ...     start.record()
        ...     end.record()
        ...     end.synchronize()
        ...     assert start.elapsed_time(end) >= 0
        """
        if not (self._is_timed and end_event._is_timed):
            raise ValueError("elapsed_time: both events must be made with enable_timing=True")
        if self._mark is None or end_event._mark is None:
            raise ValueError("elapsed_time: both events must be recorded first")
        if not (self.query() and end_event.query()):
            raise RuntimeError("elapsed_time: both events must have finished; synchronize() first")
        elapsed = gpus.module("cupy.cuda").get_elapsed_time
        return float(elapsed(self._mark.event, end_event._mark.event))


def current_stream(device: DeviceLike = None) -> Stream:
    """Return the stream that this thread's work on a GPU goes to.

    >>> if rushlight.cuda.is_available():
    ...     assert rushlight.cuda.current_stream() == rushlight.cuda.default_stream()
    """
    return _public(queues.current_queue(gpu_named(device)))


def default_stream(device: DeviceLike = None) -> Stream:
    """Return CUDA's default stream on a GPU, which PyTorch and CuPy start with too.

    >>> if rushlight.cuda.is_available():
    ...     rushlight.cuda.default_stream().synchronize()
    """
    return _public(queues.default_queue(gpu_named(device)))


def set_stream(stream: Stream) -> None:
    """Make a stream, and its device, this thread's current ones.

    >>> if rushlight.cuda.is_available():
    ...     rushlight.cuda.set_stream(rushlight.cuda.default_stream())
    """
    queues.make_current(_queue_of(stream))
    gpus.runtime().setDevice(stream.device.index)


@contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    """Make a stream, and its device, current within a block. None changes nothing.

    Work that is recorded in the block runs on the stream, even if it runs after the block.

    >>> with rushlight.cuda.stream(None):
    ...     x = rushlight.ones(3)
    """
    if stream is None:
        yield
        return
    queue = _queue_of(stream)
    before = queues.current_queue(queue.device)
    with queues.selected(queue.device):
        try:
            queues.make_current(queue)
            yield
        finally:
            queues.make_current(before)


def synchronize(device: DeviceLike = None) -> None:
    """Wait for all the work on every stream of a GPU.

    >>> if rushlight.cuda.is_available():
    ...     rushlight.cuda.synchronize()
    """
    gpu = gpu_named(device)
    launch_pending(*queues.queues_of(gpu))
    queues.synchronize_device(gpu)
    with lock:
        memory.collect()
    checks.raise_failure()


def _checked_queue(tensor: Tensor, stream: Stream) -> Queue:
    if (queue := _queue_of(stream)).device is not device_of(tensor):
        raise RuntimeError(f"the stream is on {queue.device}, but the tensor on {tensor.device}")
    return queue


@op
@method_named("set_stream")
def bind_stream(self: Tensor, stream: Stream | None) -> Tensor:
    """Run later writes to the tensor and its views on a stream, whichever is current.

    None undoes that. The tensor is returned.

    >>> rushlight.zeros(2).set_stream(None)
    tensor([0., 0.])
    """
    if stream is None:
        bound_queues.pop(storage_of(self), None)
    else:
        bound_queues[storage_of(self)] = _checked_queue(self, stream)
    return self


def bound_stream(self: Tensor) -> Stream | None:
    """The stream that `set_stream` bound the tensor's writes to, or None.

    >>> rushlight.zeros(2).stream is None
    True
    """
    queue = bound_queues.get(storage_of(self))
    return None if queue is None else _public(queue)


@op
def record_stream(self: Tensor, stream: Stream) -> None:
    """Say that outside code uses the tensor on a stream, so that its memory is not reused early.

    >>> if rushlight.cuda.is_available():
    ...     rushlight.ones(3, device="cuda").record_stream(rushlight.cuda.Stream())
    """
    queue = _checked_queue(self, stream)
    if (value := storage_of(self).value).step is None:
        with lock:
            memory.claim(queue, [value.memory])

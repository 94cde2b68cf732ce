"""What a worker process does."""

from __future__ import annotations

import contextlib
import gc
import pickle
import queue
import random
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

import numpy.random

from .._controls.controls import set_num_threads
from .._core.segments import Segment
from .._ops.random import manual_seed
from .._processes.ctrl_c import take_ctrl_c_in_child
from .._processes.lifetimes import exit_with_parent
from .channel import Channel
from .failures import Failure
from .fetching import Fetch, Recipe
from .parcels import News, Outbox, Parcel, outbox

SECONDS_TO_FINISH = 5  # For a worker that is in the middle of a batch when it is dismissed.

Reply = Parcel | Failure | None  # None says that the worker's stream has ended.


@dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    seed: int
    dataset: Any


_info: list[WorkerInfo] = []


def get_worker_info() -> WorkerInfo | None:
    """Return this worker's `id`, `num_workers`, `seed` and copy of the `dataset`, if it is one.

    >>> print(rushlight.utils.data.get_worker_info())
    None
    """
    return _info[-1] if _info else None


class Task(NamedTuple):
    epoch: int
    keys: bytes  # Pickled apart, so that a failure to read them is the task's alone.
    news: News


class Briefing:
    """A worker's recipe and `worker_init_fn`. A forked worker simply has them.

    For any other they are pickled while it is started, as locks and the like demand, but are then
    sent as `stream`. Starting would wait for each worker to read them, and for ever if it had died.
    """

    def __init__(self, contents: tuple[Recipe, Callable[[int], object] | None] | None) -> None:
        self.contents = contents
        self.stream: bytes | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        self.stream = bytes(ForkingPickler.dumps(self.contents))
        return Briefing, (None,)


def _seed(base_seed: int, worker_id: int) -> int:
    seed = base_seed + worker_id
    random.seed(seed)
    manual_seed(seed)
    # NumPy's streams from consecutive seeds would be like those of `random`, so it gets a hash.
    entropy = [worker_id, base_seed & 0xFFFFFFFF, base_seed >> 32, 0]
    numpy.random.seed(numpy.random.SeedSequence(entropy).generate_state(4))
    return seed


class _Worker:
    def __init__(self, channel: Channel, worker_id: int) -> None:
        self._channel, self._id = channel, worker_id
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._is_dismissed = False
        self._outbox = Outbox()
        self._recipe: Recipe
        self._broken: Failure | None = None
        self._epoch = -1
        self._fetch: Fetch | None = None

    def listen(self) -> None:
        """Take each message at once, so that the loader never waits to send one. End with it."""
        with contextlib.suppress(EOFError, OSError):
            while True:
                self._messages.put(self._channel.receive()[0])
        self._is_dismissed = True
        self._messages.put(None)
        exit_with_parent(2 * SECONDS_TO_FINISH)

    def prepare(self, briefing: Briefing, base_seed: int, num_workers: int) -> None:
        try:
            self._recipe, initialise = briefing.contents or pickle.loads(self._messages.get())
            set_num_threads(1)
            seed = _seed(base_seed, self._id)
            _info.append(WorkerInfo(self._id, num_workers, seed, self._recipe.dataset))
            if initialise is not None:
                initialise(self._id)
        except Exception as error:
            self._broken = Failure(error, self._id)

    def work(self) -> None:
        outbox.set(self._outbox)
        while not self._is_dismissed and (task := self._messages.get()) is not None:
            self._channel.send(*self._reply(task))

    def _reply(self, task: Task) -> tuple[Reply, list[Segment]]:
        self._outbox.hear(task.news)
        if self._broken is not None:
            return self._broken, []
        try:
            if task.epoch != self._epoch:
                self._epoch, self._fetch = task.epoch, None
                self._fetch = self._recipe.start()
            if self._fetch is None:
                return None, []
            return self._outbox.pack(partial(self._fetch, pickle.loads(task.keys)))
        except Exception as error:
            if isinstance(error, StopIteration) and self._recipe.is_stream:
                self._fetch = None
                return None, []
            return Failure(error, self._id), []


def serve(
    connection: Connection, briefing: Briefing, base_seed: int, worker_id: int, num_workers: int
) -> None:
    gc.freeze()  # A collection would copy the pages of a fork's objects, and finalize its garbage.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # The program's handler is not meant for workers.
    channel = Channel(connection)
    worker = _Worker(channel, worker_id)
    # The loader reports Ctrl-C, and a broken connection means that it has gone.
    with contextlib.suppress(KeyboardInterrupt, ConnectionError):
        take_ctrl_c_in_child()
        threading.Thread(target=worker.listen, daemon=True).start()
        worker.prepare(briefing, base_seed, num_workers)
        worker.work()

"""Communication in progress.

Each call is a generator that yields the MPI requests that it must wait for. None of them blocks, so
a wait can time out, be interrupted, or notice that a rank has left. There is no thread: a call
moves on whenever its rank starts, waits for or asks about any.
"""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Generator
from datetime import timedelta
from typing import Any

from .errors import DistBackendError
from .futures import Future

# A wait spins, then offers its core to others, and then takes naps.
_SECONDS_TO_SPIN, _SECONDS_TO_YIELD = 0.0005, 0.02
_NAP_SECONDS = 0.0002
_yield_core = getattr(os, "sched_yield", lambda: time.sleep(0))

_lock = threading.RLock()
_running: list[Work] = []
_abandoned: list[tuple[Work, Requests]] = []  # MPI may still use the buffers of these.


class Requests(list[Any]):
    """What one step of a call waits for."""

    def is_over(self) -> bool:
        return all([request.Test() for request in self])

    def give_up(self) -> None:
        """Cancel them, if MPI can."""


class Meeting(Requests):
    """Requests that wait for another rank to arrive, so that a nap does not hold data up."""


Steps = Generator[Requests, None, None]


class Work:
    """A call that was started with `async_op=True`, or by `isend` or `irecv`.

    >>> work = dist.all_reduce(rushlight.ones(2), async_op=True)
    >>> work.wait()
    True
    """

    def __init__(
        self,
        what: str,
        steps: Steps,
        seconds: float,
        deserters: Callable[[], list[int]],
        result: list[Any],
        after: Work | None = None,
    ) -> None:
        self._what, self._steps, self._seconds = what, steps, seconds
        self._deserters, self._result, self._after = deserters, result, after
        self._requests: Requests = Meeting()
        self._future: Future[list[Any]] | None = None
        self._error: Exception | None = None
        self._source: list[int] = []  # Who sent it, for a message.
        self._is_done = self._is_abandoned = False
        with _lock:
            _running.append(self)
            _advance_all()

    def _advance(self) -> None:
        if (after := self._after) is not None:
            if not after._is_done:
                return
            if after._is_abandoned:  # The ranks are no longer in step.
                self._abandon(f"the group is unusable after this error: {after._error}")
                return
            self._after = None
        try:
            while self._requests.is_over():
                self._requests = next(self._steps)
        except StopIteration:
            self._end(None)
        except Exception as error:
            self._end(error)
        except BaseException:  # That has ended the generator, though not its work.
            self._abandon("it was interrupted")
            raise

    def _end(self, error: Exception | None) -> None:
        self._is_done, self._error, self._requests, self._after = True, error, Requests(), None
        _running.remove(self)
        if self._future is not None:
            self._future._end(self._result, error)

    def _abandon(self, reason: str) -> None:
        with _lock:
            if not self._is_done:
                _abandoned.append((self, self._requests))
                self._requests.give_up()
                self._is_abandoned = True
                self._end(DistBackendError(f"{self._what}: {reason}"))

    def _poll(self) -> bool:
        with _lock:
            _advance_all()
        if not self._is_done:
            self._check_peers()
        return self._is_done

    def _check_peers(self) -> None:
        with _lock:
            if gone := self._deserters():
                _advance_all()
                names = ", ".join(map(str, gone))
                self._abandon(f"rank {names} has ended, or was killed, without taking part")

    def _block(self, seconds: float | None = None) -> None:
        seconds = self._seconds if seconds is None else seconds
        start = last_check = time.monotonic()
        while not self._is_done:
            with _lock:
                _advance_all()
                are_meeting = all([isinstance(each._requests, Meeting) for each in _running])
            if self._is_done:
                return
            now = time.monotonic()
            if now - last_check > _SECONDS_TO_YIELD:
                last_check = now
                self._check_peers()
            if now - start > seconds:
                self._abandon(f"timed out after {seconds:g} seconds of waiting for other ranks")
            elif are_meeting and now - start > _SECONDS_TO_YIELD:
                time.sleep(_NAP_SECONDS)
            elif now - start > _SECONDS_TO_SPIN:
                _yield_core()

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Wait until it is done, for the group's timeout unless another is given, or raise.

        >>> dist.barrier(async_op=True).wait()
        True
        """
        self._block(timeout.total_seconds() if timeout else None)
        if self._error is not None:
            raise self._error
        return True

    synchronize = block_current_stream = wait

    def is_completed(self) -> bool:
        """Move it on as far as it will go, and say whether it has ended.

        >>> dist.barrier(async_op=True).is_completed()
        True
        """
        return self._poll()

    def is_success(self) -> bool:
        """Say whether it has had no error.

        >>> dist.barrier(async_op=True).is_success()
        True
        """
        return self._error is None

    def exception(self) -> Exception | None:
        """Return its error, if it has had one.

        >>> dist.barrier(async_op=True).exception()
        """
        return self._error

    def result(self) -> list[Any]:
        """Wait, and return the tensors that it wrote to.

        >>> dist.all_reduce(rushlight.ones(2), async_op=True).result()
        [tensor([1., 1.])]
        """
        self.wait()
        return self._result

    def get_future(self) -> Future[list[Any]]:
        """Return a future of its `result`.

        >>> dist.all_reduce(rushlight.ones(2), async_op=True).get_future().wait()
        [tensor([1., 1.])]
        """
        with _lock:
            if self._future is None:
                self._future = Future()
                self._future._sources = [self]
                if self._is_done:
                    self._future._end(self._result, self._error)
            return self._future

    def source_rank(self) -> int:
        """Return who in its group sent the message that an `irecv` has received.

        >>> dist.barrier(async_op=True).source_rank()
        Traceback (most recent call last):
        RuntimeError: source_rank: barrier has received no message
        """
        if not self._source:
            raise RuntimeError(f"source_rank: {self._what} has received no message")
        return self._source[0]

    _source_rank = source_rank


def _advance_all() -> None:
    for work in _running[:]:
        if not work._is_done:  # A future's callback may have waited for it.
            work._advance()


def settle(seconds: float) -> None:
    """Give what nobody has waited for some time to end."""
    deadline = time.monotonic() + seconds
    while _running:
        with contextlib.suppress(Exception):
            _running[0]._block(deadline - time.monotonic())

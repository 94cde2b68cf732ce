"""Runs a kernel on the thread pool, so that an interruption never leaves a write half done."""

from __future__ import annotations

import ctypes
import os
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import starmap
from typing import TYPE_CHECKING, Any

from ..._core import native
from ..._core.settings import counters, settings
from ..._kernel.routine import Work
from ..events import Event, observers
from . import background, memory, threads

if TYPE_CHECKING:
    from .launch import Kernel

Commit = Callable[[], None] | None

_counters = counters
_ZERO = native.word(0)
_forks = [0]  # A child has a pool of its own.


class Job:
    """A kernel, and the amount of work for each of its stages. `label` need only have a `str`.

    A kernel that `overwrites` does so in its last stage.
    """

    __slots__ = (
        "_calls",
        "_forks",
        "_scratch_bytes",
        "_threads",
        "bytes_moved",
        "cost",
        "kernel",
        "label",
        "overwrites",
        "work",
    )

    def __init__(
        self,
        kernel: Kernel,
        work: tuple[Work, ...],
        label: object,
        bytes_moved: int,
        overwrites: bool = False,
    ) -> None:
        self.kernel, self.work, self.label = kernel, work, label
        self.bytes_moved, self.overwrites = bytes_moved, overwrites
        self.cost = bytes_moved
        for each in work:
            self.cost += each[2]
        self._calls: list[tuple[Any, Any, Any]] = []
        self._threads = self._scratch_bytes = self._forks = 0

    def _prepare(self, kernel: Kernel, thread_count: int, stop: int) -> list[tuple[Any, Any, Any]]:
        """Return each stage's function, and what goes between the arguments and the scratch."""
        calls = []
        for number, (tasks, scratch_bytes, _) in enumerate(self.work):
            count, size = max(min(tasks, thread_count), 1), scratch_bytes + -scratch_bytes % 128
            if size and size * count + 64 > self._scratch_bytes:
                self._scratch_bytes = size * count + 64
            if count == 1 and not stop:
                calls.append((kernel.functions[number], _ZERO, native.word(tasks)))
            else:
                pool = threads.pool()
                job = pool.job(kernel.stages[number], size, count, tasks)
                calls.append((pool.launch, job, native.word(stop)))
        return calls

    def run(self, arguments: bytes, commit: Commit = None, held: object = None) -> None:
        """Run the stages and then `commit`, which must be safe to repeat.

        If the kernel overwrites, that happens once or not at all, whatever is raised meanwhile, and
        `commit` follows if it did. Otherwise it may be dropped. It can outlast the call, and then
        `commit` and `held` must keep its memory alive.
        """
        _counters.kernels_run += 1
        thread_count = settings.threads
        if self._threads != thread_count or self._forks != _forks[0]:
            self._calls = self._prepare(self.kernel, thread_count, 0)
            self._threads, self._forks = thread_count, _forks[0]
        scratch, place = None, _ZERO
        if self._scratch_bytes:
            scratch = memory.allocate(self._scratch_bytes)
            place = native.word((native.address_of(scratch) + 63) & -64)
        started = time.perf_counter() if observers else 0.0
        if self.cost >= background.LONG:
            self._run_long(arguments, place, commit, (scratch, held))
        else:
            _run_stages(self._calls, arguments, place, commit, self.overwrites)
        if observers:
            seconds, compiling = time.perf_counter() - started, self.kernel.compile_seconds
            for observe in observers:
                observe(Event(str(self.label), started, seconds, self.bytes_moved, compiling))
        self.kernel.compile_seconds = 0.0

    def _run_long(self, arguments: bytes, scratch: Any, commit: Commit, held: object) -> None:
        stop, kernel, calls = ctypes.c_int64(), self.kernel, self._calls
        if not self.overwrites:
            kernel = kernel.stoppable(self.work, self.bytes_moved, stop)
            calls = self._prepare(kernel, settings.threads, ctypes.addressof(stop))
        finish = partial(_unless_stopped, stop, commit, (kernel, held))
        try:
            work = partial(_run_stages, calls, arguments, scratch, finish, self.overwrites)
            background.in_background(work, background.kernels)
        except BaseException:
            stop.value = not self.overwrites
            raise


def _unless_stopped(stop: ctypes.c_int64, commit: Commit, held: object) -> None:
    if commit is not None and not stop:
        commit()


def _run_stages(
    calls: list[tuple[Any, Any, Any]],
    arguments: bytes,
    scratch: Any,
    commit: Commit,
    overwrites: bool,
) -> None:
    is_guarded = overwrites and commit is not None
    for number in range(len(calls) - is_guarded):
        function, first, second = calls[number]
        function(arguments, first, second, scratch)
    if commit is None:
        return
    if not is_guarded:
        commit()
        return
    # When C code consumes an iterator of native calls, each is made and gone, or is still there.
    function, first, second = calls[len(calls) - 1]
    remaining = starmap(function, ((arguments, first, second, scratch),))
    try:
        next(remaining)
        commit()
    except BaseException:
        try:
            deque(remaining, 0)
        finally:
            commit()
        raise


def _note_fork() -> None:
    _forks[0] += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)

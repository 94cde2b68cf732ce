"""Runs a function in several processes, which fail together."""

from __future__ import annotations

import contextlib
import math
import multiprocessing
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from .._prims import warn
from .ctrl_c import holding_ctrl_c, take_ctrl_c_in_child
from .lifetimes import (
    POLL_SECONDS,
    end_all,
    exit_with_parent,
    how_it_ended,
    join_all,
    signal_name,
)

_SECONDS_TO_TERMINATE = 30


class ProcessException(Exception):
    """The failure of a process that `spawn` started.

    >>> rushlight.multiprocessing.ProcessRaisedException("it failed", 1, 99).error_index
    1
    """

    def __init__(self, msg: str, error_index: int, error_pid: int) -> None:
        super().__init__(msg)
        self.msg, self.error_index, self.error_pid = msg, error_index, error_pid

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.msg, self.error_index, self.error_pid)


class ProcessRaisedException(ProcessException):
    """A process raised an exception. The message has its traceback.

    >>> rushlight.multiprocessing.spawn(len)
    Traceback (most recent call last):
    rushlight.multiprocessing.ProcessRaisedException: ...has no len()...
    """


class ProcessExitedException(ProcessException):
    """A process was killed, or exited with a code other than 0.

    >>> rushlight.multiprocessing.ProcessExitedException("it died", 0, 99, -9, "SIGKILL").exit_code
    -9
    """

    def __init__(
        self,
        msg: str,
        error_index: int,
        error_pid: int,
        exit_code: int,
        signal_name: str | None = None,
    ) -> None:
        super().__init__(msg, error_index, error_pid)
        self.exit_code, self.signal_name = exit_code, signal_name

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*super().__reduce__()[1], self.exit_code, self.signal_name)


class ProcessContext:
    """The `processes` that `spawn` started, when it was not to wait for them.

    >>> context = rushlight.multiprocessing.spawn(abs, join=False)
    >>> while not context.join():
    ...     pass
    >>> context.processes[0].exitcode
    0
    """

    def __init__(self, processes: list[BaseProcess], error_pipes: list[Connection]) -> None:
        self.processes = processes
        self.sentinels = {each.sentinel: index for index, each in enumerate(processes)}
        self._pipes = {pipe: index for index, pipe in enumerate(error_pipes)}
        self._tracebacks: dict[int, str] = {}

    def pids(self) -> list[int]:
        """Return the processes' ids.

        >>> rushlight.multiprocessing.spawn(abs, nprocs=0, join=False).pids()
        []
        """
        return [process.pid or 0 for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait until another process has ended, and say whether all have.

        If it failed, end the others and raise. They get `grace_period` seconds to exit by
        themselves, and as many again between being terminated and being killed.

        >>> rushlight.multiprocessing.spawn(abs, nprocs=0, join=False).join()
        True
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        ended: list[int] = []
        while self.sentinels and not ended:
            left = deadline - time.monotonic()
            wait([*self.sentinels, *self._pipes], min(left, POLL_SECONDS))
            ended = [n for n in self.sentinels.values() if not self.processes[n].is_alive()]
            self._read_tracebacks()
            if left <= 0:
                break
        # The first to raise may have been the cause of the others' failures.
        for index in [*[n for n in self._tracebacks if n in ended], *ended]:
            self.sentinels.pop(self.processes[index].sentinel, None)
            if self.processes[index].exitcode:
                self._stop(grace_period)
                raise self._failure(index)
        return not self.sentinels

    def _read_tracebacks(self) -> None:
        for pipe in [each for each in self._pipes if wait([each], 0)]:
            index = self._pipes.pop(pipe)
            with pipe, contextlib.suppress(EOFError, OSError):
                self._tracebacks[index] = pipe.recv()

    def _stop(self, grace_period: float | None = None) -> None:
        try:
            join_all(self.processes, grace_period or 0)
        finally:
            for process in self.processes:
                process.terminate()
            end_all(self.processes, _SECONDS_TO_TERMINATE if grace_period is None else grace_period)
            while self._pipes:
                self._pipes.popitem()[0].close()

    def _failure(self, index: int) -> ProcessException:
        pid, code = self.pids()[index], self.processes[index].exitcode or 0
        if index in self._tracebacks:
            message = f"\n\n-- Process {index} terminated with the following error:\n"
            return ProcessRaisedException(message + self._tracebacks[index], index, pid)
        message = f"process {index} terminated with {how_it_ended(code)}"
        return ProcessExitedException(message, index, pid, code, signal_name(code))


SpawnContext = ProcessContext


def _run(fn: Callable[..., object], index: int, args: Sequence[Any], errors: Connection) -> None:
    threading.Thread(target=exit_with_parent, daemon=True).start()
    try:
        take_ctrl_c_in_child()
        fn(index, *args)
    except KeyboardInterrupt:  # The parent has it too, and reports it.
        pass
    except Exception:
        errors.send(traceback.format_exc())
        sys.exit(1)


def start_processes(
    fn: Callable[..., object],
    args: Sequence[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Call `fn(index, *args)` in each of some processes. None outlives this one.

    If one fails, the rest are ended, and `ProcessRaisedException` or `ProcessExitedException` is
    raised. Without `join`, it returns a `ProcessContext` at once.

    >>> rushlight.multiprocessing.start_processes(max, args=(5,), nprocs=2)
    """
    context: Any = multiprocessing.get_context(start_method)
    # Any other start waits for the child to read `args`, and Ctrl-C must be able to end that wait.
    starting = holding_ctrl_c if context.get_start_method() == "fork" else contextlib.nullcontext
    processes, pipes = [], []
    try:
        for index in range(nprocs):
            reader, writer = context.Pipe(duplex=False)
            with starting(), writer:
                process = context.Process(
                    target=_run, args=(fn, index, args, writer), daemon=daemon
                )
                process.start()
                processes.append(process)
                pipes.append(reader)
        group = ProcessContext(processes, pipes)
        while join and not group.join():
            pass
    except BaseException:
        ProcessContext(processes, pipes)._stop()
        raise
    return None if join else group


def spawn(
    fn: Callable[..., object],
    args: Sequence[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Do `start_processes`, always with new interpreters. The tensors in `args` are shared.

    >>> rushlight.multiprocessing.spawn(max, args=(rushlight.tensor(5),))
    """
    if start_method != "spawn":
        warn(f"spawn ignores start_method={start_method!r}; use start_processes", FutureWarning)
    return start_processes(fn, args, nprocs, join, daemon)

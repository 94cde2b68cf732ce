"""Sees that child processes end: with their parent, or when it tells them to."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterable
from multiprocessing import parent_process
from multiprocessing.process import BaseProcess
from typing import NoReturn

POLL_SECONDS = 0.2  # A process's own children may hold its pipes open after it has died.


def exit_with_parent(timeout: float | None = None) -> NoReturn:
    """End this process when its parent has ended, or after a time. It is for a thread to call."""
    parent = parent_process()
    assert parent is not None
    parent.join(timeout)
    os._exit(1)


def join_all(processes: Iterable[BaseProcess], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for process in processes:
        while process.is_alive() and (left := deadline - time.monotonic()) > 0:
            process.join(min(left, POLL_SECONDS))


def end_all(processes: list[BaseProcess], seconds: float) -> None:
    """Give processes some time to exit, and kill those that have not."""
    try:
        join_all(processes, seconds)
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.join()


def signal_name(exit_code: int) -> str | None:
    """Return the signal that ended a process, if one did."""
    if exit_code >= 0:
        return None
    return next((each.name for each in signal.Signals if each == -exit_code), str(-exit_code))


def how_it_ended(exit_code: int) -> str:
    return f"signal {name}" if (name := signal_name(exit_code)) else f"exit code {exit_code}"

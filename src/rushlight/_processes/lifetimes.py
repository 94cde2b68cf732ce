"""Sees that child processes end: with their parent, or when it tells them to."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from multiprocessing import parent_process
from multiprocessing.process import BaseProcess
from types import FrameType
from typing import NoReturn

POLL_SECONDS = 0.2  # A process's own children may hold its pipes open after it has died.


@contextmanager
def holding_ctrl_c() -> Iterator[None]:
    """Keep Ctrl-C for the end of a block that starts a process.

    Python would drop it if it came in one of a fork's hooks, and leave that hook's locks held.
    """
    usual, parent = signal.getsignal(signal.SIGINT), os.getpid()
    if not callable(usual) or threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[FrameType | None] = []

    def hold(number: int, frame: FrameType | None) -> None:
        if os.getpid() == parent:
            held.append(frame)
        else:  # A fork never comes to the block's end.
            usual(number, frame)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if held:
            usual(signal.SIGINT, held.pop())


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

"""Keeps Ctrl-C out of the start of a child process, in the parent and in a fork.

Python would drop it if it came in one of a fork's hooks, and leave that hook's locks held.
"""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


class _Holder:
    """A handler of Ctrl-C that keeps it for the usual one."""

    def __init__(self, usual: Callable[[int, FrameType | None], object]) -> None:
        self._usual, self._thread = usual, threading.get_ident()
        self._held: list[FrameType | None] = []

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if threading.get_ident() == self._thread:
            self._held.append(frame)
        else:  # Another thread forked meanwhile, and nothing in its child will release this.
            self._usual(number, frame)

    def release(self) -> None:
        signal.signal(signal.SIGINT, self._usual)
        if self._held:
            self._usual(signal.SIGINT, self._held.pop())


@contextmanager
def holding_ctrl_c() -> Iterator[None]:
    """Keep Ctrl-C for the end of a block. A fork made in it waits for `take_ctrl_c_in_child`."""
    usual = signal.getsignal(signal.SIGINT)
    if not callable(usual) or threading.current_thread() is not threading.main_thread():
        yield
        return
    holder = _Holder(usual)
    signal.signal(signal.SIGINT, holder)
    try:
        yield
    finally:
        holder.release()


def take_ctrl_c_in_child() -> None:
    """Let Ctrl-C in, now that the caller is ready to catch it.

    The parent has it too and reports it, so the child says nothing of one that a finalizer drops.
    """
    report = sys.unraisablehook

    def report_the_rest(dropped: sys.UnraisableHookArgs) -> None:
        if dropped.exc_type is not KeyboardInterrupt:
            report(dropped)

    sys.unraisablehook = report_the_rest
    if isinstance(handler := signal.getsignal(signal.SIGINT), _Holder):
        handler.release()

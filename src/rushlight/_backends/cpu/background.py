"""Lets Ctrl-C, or any other signal's exception, arrive during a long native call.

The interpreter raises it only between bytecodes, and only in the main thread. So that thread hands
the call to another and waits. If the wait is interrupted, the call goes on by itself.
"""

from __future__ import annotations

import _thread
import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from .memory import has_room

Result = TypeVar("Result")

# In bytes moved plus instructions times elements. Less than this takes a fraction of a second.
LONG = 1 << 29

_WAIT_SECONDS = 0.05  # A signal that another thread receives does not end a wait.
_WAITS_TO_START = 40
_THREAD_BYTES = 384 << 20  # Address space for its stack and its own heap, beside LLVM.

Calls = dict["BackgroundCall[Any]", None]
kernels: Calls = {}  # Later work may need their results, or the memory that they use.
library_calls: Calls = {}  # Once their wait is interrupted, nothing needs them.
compilations: Calls = {}
_compiler: Any = threading.RLock()


class BackgroundCall(Generic[Result]):
    """A call that is made once. It is among `others` until it is over."""

    def __init__(self, function: Callable[[], Result], others: Calls) -> None:
        self._function, self._others = [function], others
        self._outcome: list[Any] = []
        self._error: BaseException | None = None
        self._is_over = False
        self._starter, self._busy = _thread.allocate_lock(), _thread.allocate_lock()
        self._busy.acquire()

    def result(self) -> Result:
        self._others[self] = None
        waits = _WAITS_TO_START
        try:
            _thread.start_new_thread(self._serve, ())
        except (RuntimeError, MemoryError):
            waits = 0
        while not self._is_over:
            if waits <= 0:  # If it has not started by now, the system has no thread to spare.
                self._serve()
            self._busy.acquire(timeout=_WAIT_SECONDS)
            waits -= 1
        error, self._error = self._error, None
        if error is not None:
            raise error
        return self._outcome.pop()  # type: ignore[no-any-return]

    def finish(self) -> None:
        """Wait for the call, or make it here if it has yet to start."""
        self._serve()
        while not self._is_over:
            self._busy.acquire(timeout=_WAIT_SECONDS)

    def _serve(self) -> None:
        if self._starter.acquire(blocking=False):
            try:
                self._outcome.append(self._function.pop()())
            except BaseException as error:
                self._error = error
            finally:
                self._others.pop(self, None)
                self._is_over = True
                self._busy.release()


def in_background(function: Callable[[], Result], others: Calls) -> Result:
    """Call a function where no signal can reach it. If the wait is interrupted, it goes on."""
    is_main = threading.get_ident() == threading.main_thread().ident
    if not is_main or sys.is_finalizing() or not has_room(_THREAD_BYTES):
        return function()
    return BackgroundCall(function, others).result()


def finish(calls: Calls) -> None:
    """Wait for the calls that the main thread no longer waits for itself."""
    for call in list(calls):
        call.finish()


def library_call(function: Callable[[], Result], *, is_long: bool) -> Result:
    """Make a call that releases the interpreter's lock, uses no tensor, and holds its arrays."""
    return in_background(function, library_calls) if is_long else function()


def with_compiler(function: Callable[[], Result]) -> Result:
    """Use llvmlite. Interrupted at the wrong line, it would keep its lock or free memory twice."""

    def alone() -> Result:
        with _compiler:
            return function()

    return in_background(alone, compilations)


def _before_fork() -> None:
    """A child has none of the threads that the work needs, and a fork cannot be called off."""
    while not _compiler._is_owned():
        with contextlib.suppress(KeyboardInterrupt):
            for calls in (kernels, library_calls, compilations):
                finish(calls)
            _compiler.acquire()


@atexit.register
def _before_exit() -> None:
    """A library must not be at work while the process takes it apart.

    A script that dies of Ctrl-C need not wait long, since Python then ends it with the signal.
    """
    finish(compilations)
    if type(getattr(sys, "last_value", None)) is not KeyboardInterrupt or hasattr(sys, "ps1"):
        finish(library_calls)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_compiler.release,
        after_in_child=_compiler._at_fork_reinit,
    )

"""Lets Ctrl-C, or any other signal's exception, arrive while kernels run.

The interpreter raises it only between bytecodes, so when C code consumes an iterator of native
calls, each is either made and gone or not made and still there. Long work runs on a thread of its
own while the caller waits. What an exception leaves behind is completed before the next op starts.
"""

from __future__ import annotations

import _thread
import atexit
import contextlib
import ctypes
import gc
import operator
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from .memory import has_room

Result = TypeVar("Result")

# In bytes moved plus instructions times elements. Less than this takes a fraction of a second.
LONG = 1 << 29

_WAIT_SECONDS = 0.05  # A signal that another thread receives does not end a wait.
_WAITS_TO_START = 40
_SPARE_OBJECTS = 64
_THREAD_BYTES = 384 << 20  # Address space for its stack and its own heap, beside LLVM.

# Functions and their arguments. Each may be interrupted in its turn, and must be safe to repeat.
Ledger = dict[Callable[..., None], tuple[Any, ...]]
unfinished: Ledger = {}
dropped: Ledger = {}  # Library calls that nothing needs any more, but that cannot be stopped.


def finish(ledger: Ledger = unfinished) -> None:
    """Complete all interrupted work. The caller holds the graph's lock."""
    for complete, arguments in list(ledger.items()):
        complete(*arguments)
        ledger.pop(complete, None)


def finish_before_fork() -> None:
    """A child has none of the threads that the work needs, and a fork cannot be called off."""
    while ledger := unfinished or dropped:
        with contextlib.suppress(KeyboardInterrupt):
            finish(ledger)


@atexit.register
def _finish_before_exit() -> None:
    """A library must not be at work while the process takes it apart.

    A script that dies of Ctrl-C need not wait, since Python then ends it with the signal itself.
    """
    if type(getattr(sys, "last_value", None)) is not KeyboardInterrupt or hasattr(sys, "ps1"):
        finish(dropped)


def exhaust(remaining: Iterator[None], commit: Callable[[], None]) -> None:
    deque(remaining, 0)
    commit()


class Guard(partial[None]):
    """A Python call among native ones. It raises if those after it must not be made."""


class Run:
    """Makes each call once and then commits, however often it is interrupted.

    `held` is whatever must stay alive while the calls run.
    """

    def __init__(
        self, calls: list[partial[None]], commit: Callable[[], None] | None, held: object
    ) -> None:
        self._calls, self._remaining, self._commit, self._held = calls, iter(calls), commit, held
        self._error: BaseException | None = None
        self._stop: ctypes.c_int64 | None = None
        self._is_here, self._is_done = True, False

    def here(self) -> None:
        """Run short work on this thread. An interruption is raised once it is complete."""
        try:
            self.complete()
        except BaseException:
            unfinished[self.complete] = ()
            finish()
            raise
        if self._error is not None:
            raise self._error

    def aside(self, stop: ctypes.c_int64 | None, ledger: Ledger = unfinished) -> None:
        """Wait while another thread runs long work. An interruption is raised at once.

        The work then goes on, unless there is a `stop` flag for the calls to watch.
        """
        if threading.get_ident() != threading.main_thread().ident or sys.is_finalizing():
            self.here()  # Signals reach only the main thread.
            return
        # A collection that is nearly due happens here, since a finalizer may need the graph's lock.
        # Calling `gc.collect(0)` instead would keep the older generations from ever being due.
        [set[None]() for _ in range(_SPARE_OBJECTS)]
        self._stop, self._is_here = stop, False
        self._claim, self._busy = _thread.allocate_lock(), _thread.allocate_lock()
        self._busy.acquire()
        try:
            ledger[self.complete] = ()
            self.complete()
            ledger.pop(self.complete, None)
        except BaseException:
            if stop is not None and not self._is_done:
                stop.value = 1
            raise
        if self._error is not None:
            raise self._error

    def complete(self) -> None:
        """Do whatever is left."""
        if not self._is_here:
            self._wait()
        if not self._is_done:
            try:
                self._advance()
            except Exception:
                self._repeat_guard()  # It was not a guard's own exception, unless it fails again.
                if self._error is None:
                    raise
            self._is_done = True
        if self._commit is not None and self._error is None and not self._stop:
            self._commit()

    def _advance(self) -> None:
        self._repeat_guard()
        if self._error is None:
            deque(map(operator.call, self._remaining), 0)

    def _repeat_guard(self) -> None:
        """If the latest call is a guard, it may have been cut short."""
        made = len(self._calls) - operator.length_hint(self._remaining)
        if made and isinstance(latest := self._calls[made - 1], Guard):
            try:
                latest()
            except Exception as error:
                self._error = error

    def _wait(self) -> None:
        waits = _WAITS_TO_START
        if not self._claim.locked():
            try:
                _thread.start_new_thread(self._serve, ())
            except (RuntimeError, MemoryError):
                waits = 0
        while not self._is_done:
            if waits <= 0 and not self._claim.locked():  # The system has no thread to spare.
                self._is_here = True
                self._is_here = self._claim.acquire(blocking=False)
                if self._is_here:
                    return
            self._busy.acquire(timeout=_WAIT_SECONDS)
            waits -= 1

    def _serve(self) -> None:
        if self._claim.acquire(blocking=False):
            try:
                self._advance()
            except BaseException as error:
                self._error = error
            finally:
                self._is_done = True
                self._busy.release()


def droppable(function: Callable[[], Result], *, is_long: bool, held: object = None) -> Result:
    """Make a library call, which must release the interpreter's lock and use no tensor.

    If the wait for a long one is interrupted, it goes on for nobody, and later ops do not wait.
    """
    if not (is_long and has_room(_THREAD_BYTES)):
        return function()
    results: list[Result] = []
    runs: list[Run] = []

    def call() -> None:
        try:
            results.append(function())
        finally:
            dropped.pop(runs.pop().complete, None)  # A cycle would keep the call's arrays.

    run, was_collecting = Run([partial(call)], None, held), gc.isenabled()
    runs.append(run)
    try:
        gc.disable()  # A finalizer on that thread might need the lock that this one holds.
        run.aside(None, dropped)
    finally:
        if was_collecting:
            gc.enable()
    return results[0]


def sheltered(function: Callable[[], Result]) -> Result:
    """Call a function where no signal can reach it. If the wait is interrupted, it goes on.

    llvmlite needs this: interrupted at the wrong line, it keeps its lock or frees memory twice.
    """
    results: list[Result] = []

    def call() -> None:
        was_collecting = gc.isenabled()
        try:
            gc.disable()
            results.append(function())
        finally:
            if was_collecting:
                gc.enable()

    if not has_room(_THREAD_BYTES):
        return function()
    run = Run([partial(call)], None, None)
    try:
        run.aside(None)
    except BaseException:
        atexit.register(run.complete)  # LLVM must not be at work while the process takes it apart.
        raise
    return results[0]

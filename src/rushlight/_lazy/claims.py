"""Keeps threads off each other's values while kernels and library calls run without the lock."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from typing import TypeVar

from .._backends.cpu import background
from .._core.native import Lock
from .base import Value
from .state import lock

Result = TypeVar("Result")


class Claim:
    """Work that a thread is doing, for as long as it holds `lock`.

    An evaluation makes its claim the `fence` of each value that it computes or writes. A routine,
    which is no step in the graph, lists what it `reads`.
    """

    __slots__ = ("is_over", "lock", "reads")

    def __init__(self) -> None:
        self.lock = Lock()
        self.reads: list[Value] | None = None
        self.is_over = False

    def end(self) -> None:
        self.is_over, self.reads = True, None
        active.pop(self, None)

    def abandon(self) -> None:
        """End it after an exception, or as soon after as its kernel has."""
        abandoned.append(self)
        end_abandoned()

    def wait(self) -> None:
        if not self.is_over:
            with self.lock:
                if not self.is_over:  # It was interrupted, and its kernel may be going on.
                    background.finish(background.kernels)
                    self.end()


active: dict[Claim, None] = {}
abandoned: list[Claim] = []
forking: list[Claim] = []  # No claim may be made while a fork waits for the others to end.


def end_abandoned() -> None:
    with lock:
        while abandoned and not background.kernels:
            abandoned[0].end()
            del abandoned[0]


def rival_reader(value: Value) -> Claim | None:
    """Return a claim on a routine that is reading a value. The caller holds the graph's lock."""
    for claim in list(active):
        if claim.reads is not None and value in claim.reads:
            return claim
    return None


def while_reading(values: list[Value], function: Callable[[], Result]) -> Result:
    """Call a function while no other thread writes to some ready values, or reuses their memory."""
    claim = Claim()
    claim.reads = values
    try:
        with claim.lock:
            while True:
                with lock:
                    fenced = [value for value in values if value.fence is not None]
                    if not fenced:
                        active[claim] = None
                        break
                fenced[0].wait()
            result = function()
            claim.end()
    except BaseException:
        claim.abandon()
        raise
    return result


def _before_fork() -> None:
    """A child has none of the other threads, so their work must be whole or not begun."""
    claim = Claim()
    claim.lock.acquire()
    with lock:
        forking.append(claim)
    while not lock._is_owned():
        with contextlib.suppress(KeyboardInterrupt):  # A fork cannot be called off.
            for other in list(active):
                other.wait()
            lock.acquire()


def _after_fork_in_parent() -> None:
    lock.release()
    for claim in [each for each in forking if each.lock._is_owned()]:
        forking.remove(claim)
        claim.end()
        claim.lock.release()


def _after_fork_in_child() -> None:
    lock._at_fork_reinit()
    for claim in (*forking, *active):
        claim.end()
    forking.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )

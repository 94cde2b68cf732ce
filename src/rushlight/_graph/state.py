"""The graph's lock, and what it guards besides the values themselves."""

from __future__ import annotations

import os
import sys
import threading
import warnings
import weakref
from types import FrameType
from typing import TYPE_CHECKING, Any

from .._backends.cpu.completion import finish_before_fork
from .values import Value

if TYPE_CHECKING:
    from .._backends.cuda.queues import Queue
    from .._core.device import Device
    from .captured import Recording
    from .tape import Tape

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_SITE_FRAMES = 24

lock: Any = threading.RLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=finish_before_fork)  # These run in reverse order.
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )


class State:
    def __init__(self) -> None:
        self.is_inside_op = False
        self.device: Device | None = None  # The running op's, once a GPU has been asked for.
        self.queue: Queue | None = None  # Its stream, if that device is a GPU.
        self.has_chores = False  # Whether there is anything to do when the public op ends.
        self.due: list[weakref.ref[Value]] = []  # To evaluate then, if a tensor holds them.
        self.exposed: weakref.WeakSet[Value] = weakref.WeakSet()  # Shared, with pending readers.
        self.serial = 0  # Counts recorded steps, by weight.
        self.last_cut: list[int] = []  # Where deferred work last reached its bound.
        self.evaluations = 0
        self.writes = 0  # Rises when a kernel has written into a tensor.
        self.origin = ""  # The line that recorded the running kernel's result, if that is known.
        self.tape: Tape | None = None  # While `capture` records.
        self.recordings: set[weakref.ref[Recording]] = set()  # Those that it has made.
        self.watched: list[weakref.ref[Value]] = []  # Buffers that steps have read.
        self.charged = 0  # Bytes added to them since the last sweep.


state = State()


def calling_line() -> str:
    """Return the file and line of the nearest caller outside this package."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def calling_site() -> list[int]:
    """Return what tells a place in a loop's body from the others, even inside a helper."""
    frame: FrameType | None = sys._getframe(2)
    site: list[int] = []
    while frame is not None and len(site) < _SITE_FRAMES:
        site.append(frame.f_lasti)
        frame = frame.f_back
    return site


def is_called_from(site: list[int]) -> bool:
    """Compare with a `calling_site`. Most places differ early, which saves making one."""
    frame: FrameType | None = sys._getframe(2)
    for place in site:
        if frame is None or frame.f_lasti != place:
            return False
        frame = frame.f_back
    return bool(site)


def warn(message: str) -> None:
    """Warn at the nearest caller outside this package, however many calls lie between."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)

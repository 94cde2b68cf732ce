"""What each thread is in the middle of, and what all threads share, under the graph's lock."""

from __future__ import annotations

import os
import sys
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, TypeVar

from .._core import native
from .._core.device import CPU
from .base import Node, Storage, Value
from .device import DeviceInterface, interface_of

Result = TypeVar("Result")

BACKWARD_OF = "backward of "  # It comes before a line, in the origin of a part of its gradient.

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_SITE_FRAMES = 12

# It is held only to look at or change the links between values. No kernel, library call or code of
# the user's runs under it.
lock: Any = native.Lock()


class Context:
    """One thread's."""

    def __init__(self) -> None:
        self.is_inside_op = False
        self.device = interface_of(CPU)  # The running op's, where its new tensors go.
        self.stream: Any = None  # The running op's, if that is not the device's current one.
        self.interceptor: Any = None  # What sees each prim before it runs.
        self.rebinds = 0  # The graph's, when the running op's signature was taken.
        self.modes: list[Any] = []  # Each `TorchFunctionMode` that is on, the innermost last.
        self.ignores_overrides = 0  # 1 turns off subclasses' `__torch_function__`, and 2 modes too.
        self.autocast: dict[Any, Any] = {}  # The rules for each op whose operands are cast.
        self.is_grad_enabled, self.is_inference = True, False
        self.outer_modes: list[tuple[Any, bool, bool]] = []  # Blocks, and those two outside each.
        self.saved_hooks: Any = None  # What packs the tensors that ops save, if anything.
        self.levels: tuple[Any, ...] = ()  # Of forward mode, the outermost first.
        self.batches: tuple[Any, ...] = ()  # Of `vmap`, likewise.
        self.transforms: tuple[Any, ...] = ()  # And each call of `func.grad` or its kin.
        self.backward: Any = None  # The pass that is running,
        self.forward_line: str | None = None  # and the line whose gradient it has come to.
        self.has_work_due = False  # Whether anything must run when the public op ends.
        self.due: list[weakref.ref[Node]] = []  # To evaluate then, if a tensor holds them.
        self.exposed: list[Value] = []  # Shared values that its pending steps read.
        self.writes = 0  # Rises when a kernel has written into a tensor.
        self.origin: str | None = None  # The line that recorded the running kernel's result.


class Graph:
    def __init__(self) -> None:
        self.serial = 0  # Counts recorded steps, by weight.
        self.detects_anomalies, self.checks_for_nan = False, True
        self.evaluations = 0
        self.visits = 0  # Counts walks.
        self.rebinds = 0  # Counts the times that a tensor has become another view.
        self.nodes: list[weakref.ref[Node]] = []  # All that are pending, and some that were.
        self.next_sweep = 0  # How many of those there may be before they are looked over.
        self.charged = 0  # Bytes that they may have come to keep alive since they last were.
        self.shared: weakref.WeakSet[Value] = weakref.WeakSet()  # Outside code may reach these.
        self.exposed: weakref.WeakSet[Value] = weakref.WeakSet()  # Every thread's.
        # Inside `fuse`, a shared storage may point at a pending value. This is where it must go.
        self.write_backs: dict[Storage, Value] = {}


graph = Graph()
_contexts = native.PerThread()


def current() -> Context:
    context = _contexts.get()
    if context is None:
        context = Context()
        _contexts.set(context)
    return context  # type: ignore[no-any-return]


def leave_mode(block: Any, *error: object) -> None:
    """The `__exit__` of `no_grad` and its kin. Compiled, it gives Ctrl-C no moment to stop it.

    The latest block may be another: that of a suspended generator, or one that Ctrl-C cut short.
    """
    context = current()
    for place in range(len(context.outer_modes) - 1, -1, -1):
        if context.outer_modes[place][0] is block:
            _, context.is_grad_enabled, context.is_inference = context.outer_modes.pop(place)
            return


@contextmanager
def on(device: DeviceInterface, target: Storage | None = None) -> Iterator[None]:
    """Make new tensors on a device, and use the stream that writes to `target` are bound to."""
    context = current()
    outer = context.device, context.stream
    stream = None if target is None else device.bound_stream(target)
    try:
        context.stream = stream or (context.stream if context.device is device else None)
        context.device = device
        yield
    finally:
        context.device, context.stream = outer


def call_user(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call the user's code from within an op, so that its own ops behave as they do elsewhere."""
    context = current()
    untraceable()
    outer = context.is_inside_op, context.device, context.stream
    try:
        context.is_inside_op, context.device, context.stream = False, interface_of(CPU), None
        return function(*arguments)
    finally:
        context.is_inside_op, context.device, context.stream = outer


def untraceable() -> None:
    """Say that the running op depends on more than its signature, or does more than run prims."""
    interceptor = current().interceptor
    if interceptor is not None:
        interceptor.note_side_effect()


def _caller() -> FrameType:
    """Return the nearest frame outside this package."""
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return frame


def calling_line() -> str:
    frame = _caller()
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def calling_stack() -> traceback.StackSummary:
    return traceback.extract_stack(_caller())


def calling_site() -> list[int]:
    """Return what tells a place in a loop's body from the others, even inside a helper."""
    frame: Any = _caller()
    site: list[int] = []
    while frame is not None and len(site) < _SITE_FRAMES:
        site.append(frame.f_lasti)
        frame = frame.f_back
    return site


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the nearest caller outside this package, however many calls lie between."""
    frame = _caller()
    line, names = (frame.f_code.co_filename, frame.f_lineno), frame.f_globals
    registry = names.setdefault("__warningregistry__", {})
    call_user(warnings.warn_explicit, message, category, *line, names.get("__name__"), registry)

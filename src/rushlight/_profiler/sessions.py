"""`profiler.profile`: a `profile` that a schedule turns on and off."""

from __future__ import annotations

import contextlib
import enum
import os
import socket
import time
from collections.abc import Callable
from typing import Any, Self

from .._controls.profiling import Profile
from .._lazy.state import calling_line
from .events import EventList, event_of

recording: list[Profile] = []


class ProfilerActivity(enum.Enum):
    """A kind of device to watch. Rushlight watches all that it uses.

    >>> rushlight.profiler.ProfilerActivity.CPU.name
    'CPU'
    """

    CPU, XPU, MTIA, CUDA, HPU, PrivateUse1 = range(6)


class ProfilerAction(enum.Enum):
    """What a schedule asks for at a step.

    >>> rushlight.profiler.schedule(wait=0, warmup=0, active=1)(0)
    <ProfilerAction.RECORD_AND_SAVE: 3>
    """

    NONE, WARMUP, RECORD, RECORD_AND_SAVE = range(4)


def schedule(
    *,
    wait: int,
    warmup: int,
    active: int,
    repeat: int = 0,
    skip_first: int = 0,
    skip_first_wait: int = 0,
) -> Callable[[int], ProfilerAction]:
    """Return the action for each step: cycles of waiting, warming up and recording.

    >>> [rushlight.profiler.schedule(wait=1, warmup=1, active=2)(n).value for n in range(5)]
    [0, 1, 2, 3, 0]
    """
    if min(wait, warmup, repeat, skip_first) < 0 or active < 1:
        raise ValueError("schedule: no count may be negative, and active must be at least 1")
    cycle = [ProfilerAction.NONE] * wait + [ProfilerAction.WARMUP] * warmup
    cycle += [ProfilerAction.RECORD] * (active - 1) + [ProfilerAction.RECORD_AND_SAVE]

    def action_at(step: int) -> ProfilerAction:
        number, place = divmod(step - skip_first + (wait if skip_first_wait else 0), len(cycle))
        return ProfilerAction.NONE if step < skip_first or 0 < repeat <= number else cycle[place]

    return action_at


def _default_schedule_fn(step: int) -> ProfilerAction:
    return ProfilerAction.RECORD


class record_function(contextlib.ContextDecorator):
    """Names a block for the profiler. Its time is that of the work which is evaluated inside it.

    >>> with rushlight.profiler.profile() as profiler, rushlight.profiler.record_function("load"):
    ...     pass
    >>> [event.name for event in profiler.events()]
    ['load']
    """

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name, self.args = name, args
        self._entered: list[tuple[float, list[tuple[Profile, float]]]] = []

    def __enter__(self) -> Self:
        self._entered.append((time.perf_counter(), [(each, each._accounted) for each in recording]))
        return self

    def __exit__(self, *error: object) -> None:
        started, profiles = self._entered.pop()
        seconds = time.perf_counter() - started
        for each, before in profiles:
            each._note("block", self.name, calling_line(), started, seconds, before=before)


class profile:
    """Records ops, kernels and named blocks, at the steps that a `schedule` chooses.

    It measures time alone, so it takes no notice of options for memory, stacks and operations.

    >>> with rushlight.profiler.profile() as profiler:
    ...     _ = rushlight.ones(2) + 1
    >>> [event.key for event in profiler.key_averages()]
    ['aten::ones', 'aten::add']
    """

    def __init__(
        self,
        enabled: bool = True,
        *,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[profile], object] | None = None,
        record_shapes: bool = False,
        acc_events: bool = False,
        **options: object,
    ) -> None:
        self.schedule, self.on_trace_ready = schedule or _default_schedule_fn, on_trace_ready
        self.enabled, self.record_shapes, self.acc_events = enabled, record_shapes, acc_events
        self.step_num, self.current_action = 0, ProfilerAction.NONE
        self._profile = Profile()
        self._metadata: dict[str, str] = {}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def start(self) -> None:
        """Begin, as entering a `with` block does.

        >>> (profiler := rushlight.profiler.profile()).start()
        >>> profiler.stop()
        """
        self._go_on_to(self.schedule(self.step_num))

    def _go_on_to(self, action: ProfilerAction) -> None:
        is_wanted = action.value >= ProfilerAction.RECORD.value and self.enabled
        if self.current_action is ProfilerAction.RECORD_AND_SAVE or not is_wanted:
            self.stop()
        self.current_action = action
        if is_wanted and self._profile not in recording:
            self._profile = self._profile if self.acc_events else Profile()
            self._profile._metadata = self._metadata
            recording.append(self._profile.__enter__())

    def add_metadata(self, key: str, value: str) -> None:
        """Add a note to the timeline's file.

        >>> rushlight.profiler.profile().add_metadata("model", "tiny")
        """
        self._metadata[key] = value

    def stop(self) -> None:
        """End, and hand what has been recorded to `on_trace_ready`.

        >>> rushlight.profiler.profile().stop()
        """
        if self._profile in recording:
            recording.remove(self._profile)
            self._profile.__exit__()
            if self.on_trace_ready is not None:
                self.on_trace_ready(self)

    def step(self) -> None:
        """Go on to the schedule's next step.

        >>> with rushlight.profiler.profile() as profiler:
        ...     profiler.step()
        >>> profiler.step_num
        1
        """
        self.step_num += 1
        self.start()

    def events(self) -> EventList:
        """Return what the latest cycle recorded, in the order that it began.

        >>> rushlight.profiler.profile().events()
        []
        """
        spans = sorted(self._profile._spans, key=lambda span: span.started)
        return EventList(event_of(span, self.record_shapes) for span in spans)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the latest cycle as a timeline that Perfetto and chrome://tracing can open.

        >>> import os
        >>> rushlight.profiler.profile().export_chrome_trace(os.devnull)
        """
        self._profile.export_chrome_trace(path)

    def __getattr__(self, name: str) -> Any:
        if name in ("key_averages", "table", "self_cpu_time_total"):
            return getattr(self.events(), name)
        if name == "function_events":
            return self.events()
        raise AttributeError(f"Rushlight's profiler has no {name!r}")


def tensorboard_trace_handler(
    dir_name: str, worker_name: str | None = None, use_gzip: bool = False
) -> Callable[[profile], None]:
    """Return an `on_trace_ready` that writes each cycle's timeline to a folder, uncompressed.

    >>> callable(rushlight.profiler.tensorboard_trace_handler("traces"))
    True
    """

    def write(profiler: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        worker = worker_name or f"{socket.gethostname()}_{os.getpid()}"
        name = f"{worker}.{time.time_ns()}.pt.trace.json"
        profiler.export_chrome_trace(os.path.join(dir_name, name))

    return write


def is_recording() -> bool:
    return bool(recording)


def stop_recording() -> None:
    while recording:
        recording.pop().__exit__()

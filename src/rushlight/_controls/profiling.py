"""Where a program's kernel time goes."""

from __future__ import annotations

import json
import os
import time
from collections import defaultdict
from pathlib import Path
from typing import Self

from .._backends.events import Event, observers
from .._lazy.state import BACKWARD_OF, calling_line, current

__all__ = ["profile"]

_WIDEST_LABEL = 70


class Profile:
    """The kernels that ran, or were compiled, inside a `with` block.

    >>> with rushlight.profile() as profile:
    ...     total = rushlight.ones(100_000).exp().sum().item()
    >>> print(profile)
    run ms  runs    GB/s compile ms  line and kernel
    ...exp, sum -> float32[1]
    1 kernel run ...
    """

    def __init__(self) -> None:
        self._events: list[tuple[str, Event]] = []
        self._started = self._stopped = time.perf_counter()

    def __enter__(self) -> Self:
        self._started = time.perf_counter()
        observers.append(self._observe)
        return self

    def __exit__(self, *error: object) -> None:
        observers.remove(self._observe)
        self._stopped = time.perf_counter()

    def _observe(self, event: Event) -> None:
        self._events.append((current().origin or current().forward_line or calling_line(), event))

    def report(self) -> str:
        """Return a table of kernels, the slowest first, each with the line that made its result.

        >>> with rushlight.profile() as profile:
        ...     pass
        >>> profile.report().splitlines()[-1]
        '0 kernel runs took 0.00 ms, and compiling 0.0 ms, of ... ms'
        """
        groups: dict[tuple[str, str], list[Event]] = defaultdict(list)
        for line, event in self._events:
            groups[line, event.label].append(event)
        lines = ["run ms  runs    GB/s compile ms  line and kernel"]
        for (line, label), events in sorted(groups.items(), key=lambda item: -_seconds(item[1])):
            seconds, compiling = _seconds(events), sum(each.compile_seconds for each in events)
            rate = sum(each.bytes_moved for each in events) / max(seconds, 1e-9) / 1e9
            short = label if len(label) <= _WIDEST_LABEL else label[: _WIDEST_LABEL - 3] + "..."
            figures = f"{1e3 * seconds:6.2f} {len(events):5} {rate:7.1f} {1e3 * compiling:10.1f}"
            where = BACKWARD_OF * line.startswith(BACKWARD_OF) + os.path.basename(
                line.removeprefix(BACKWARD_OF)
            )
            lines.append(f"{figures}  {where}  {short}")
        events = [event for _, event in self._events]
        lines.append(
            f"{len(events)} kernel run{'s' * (len(events) != 1)} took {1e3 * _seconds(events):.2f} "
            f"ms, and compiling {1e3 * sum(each.compile_seconds for each in events):.1f} ms, "
            f"of {1e3 * (self._stopped - self._started):.1f} ms"
        )
        return "\n".join(lines)

    __str__ = report

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a timeline that Perfetto and chrome://tracing can open.

        >>> import os
        >>> with rushlight.profile() as profile:
        ...     rushlight.evaluate(rushlight.ones(100_000))
        >>> profile.export_chrome_trace(os.devnull)
        """
        spans = []
        for line, event in self._events:
            start = event.started - self._started
            for kind, offset, seconds in (
                ("compile", -event.compile_seconds, event.compile_seconds),
                ("kernel", 0.0, event.seconds),
            ):
                if seconds:
                    spans.append(
                        {"name": event.label, "cat": kind, "ph": "X", "pid": os.getpid(), "tid": 0}
                        | {"ts": 1e6 * (start + offset), "dur": 1e6 * seconds}
                        | {"args": {"line": line, "bytes": event.bytes_moved}}
                    )
        Path(path).write_text(json.dumps({"traceEvents": spans}))


def _seconds(events: list[Event]) -> float:
    return sum(event.seconds for event in events)


def profile() -> Profile:
    """Return a context manager that records every kernel, to print or to export afterwards.

    Small ops that NumPy runs are not kernels, and work still pending at the end is not counted.

    >>> with rushlight.profile() as profile:
    ...     rushlight.evaluate(rushlight.arange(100_000) * 2)
    >>> "arange, mul" in profile.report()
    True
    """
    return Profile()

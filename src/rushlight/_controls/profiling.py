"""Where a program's time goes."""

from __future__ import annotations

import json
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

from .._backends.events import Event, observers
from .._dispatch.overrides import modes_anywhere
from .._lazy.state import BACKWARD_OF, calling_line, current
from .overrides import Function, TorchFunctionMode

__all__ = ["profile"]

_WIDEST_LABEL = 70
_MOST_LABELS = 3


class Span(NamedTuple):
    """A stretch of time: a "kernel", a "compile", an "op", or a "block" that a program named."""

    kind: str
    name: str
    line: str
    started: float
    seconds: float
    own_seconds: float  # Less those of the spans inside it.
    bytes_moved: int = 0
    shapes: tuple[Any, ...] = ()


class Profile(TorchFunctionMode):
    """The ops that were called, and the kernels that ran or were compiled, inside a `with` block.

    >>> with rushlight.profile() as profile:
    ...     total = rushlight.ones(100_000).exp().sum().item()
    >>> print(profile)
    total ms  ops ms   ops  run ms  runs    GB/s compile ms  line and work
    ...exp, sum -> float32[1]
    1 kernel run ...
    """

    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._metadata: dict[str, str] = {}
        self._accounted = 0.0  # The seconds of all the spans so far.
        self._started = self._stopped = time.perf_counter()

    def __enter__(self) -> Self:
        self._started = time.perf_counter()
        observers.append(self._observe)
        self._modes = current().modes  # A profiler may be stopped anywhere, even inside an op.
        return super().__enter__()

    def __exit__(self, *error: object) -> None:
        self._modes.remove(self)
        modes_anywhere.pop()
        observers.remove(self._observe)
        self._stopped = time.perf_counter()

    def _note(
        self, kind: str, name: str, line: str, started: float, seconds: float, **more: Any
    ) -> None:
        own = max(0.0, seconds - (self._accounted - more.pop("before", self._accounted)))
        self._spans.append(Span(kind, name, line, started, seconds, own, **more))
        self._accounted += own

    def _observe(self, event: Event) -> None:
        line = current().origin or current().forward_line or calling_line()
        if compiling := event.compile_seconds:
            self._note("compile", event.label, line, event.started - compiling, compiling)
        started, seconds = event.started, event.seconds
        self._note("kernel", event.label, line, started, seconds, bytes_moved=event.bytes_moved)

    def __torch_function__(
        self, func: Function, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func.__name__ == "__get__":
            return func(*args)
        before, started = self._accounted, time.perf_counter()
        try:
            return func(*args, **kwargs)
        finally:
            seconds = time.perf_counter() - started
            shapes = tuple([each._spec.shape for each in args if hasattr(type(each), "_spec")])
            name = func.__name__.strip("_") if func.__name__[:2] == "__" else func.__name__
            self._note("op", name, calling_line(), started, seconds, before=before, shapes=shapes)

    def report(self) -> str:
        """Return a table with a row for each line of source, the slowest first.

        A kernel counts for the line that made its result, whenever it ran. The rest of an op's time
        counts for the line that called it: recording, planning, small work and library calls.

        >>> with rushlight.profile() as profile:
        ...     pass
        >>> profile.report().splitlines()[-1]
        '0 kernel runs took 0.00 ms, compiling 0.0, 0 ops 0.00 and other Python ..., of ... ms'
        """
        lines: dict[str, list[Span]] = defaultdict(list)
        for span in self._spans:
            lines[span.line].append(span)
        rows = [_row(*item) for item in sorted(lines.items(), key=lambda item: -_ms(item[1]))]
        kernels, compiles, ops = _by_kind(self._spans)
        whole = 1e3 * (self._stopped - self._started)
        summary = (
            f"{len(kernels)} kernel run{'s' * (len(kernels) != 1)} took {_ms(kernels):.2f} ms, "
            f"compiling {_ms(compiles):.1f}, {len(ops)} op{'s' * (len(ops) != 1)} {_ms(ops):.2f} "
            f"and other Python {max(0.0, whole - _ms(self._spans)):.2f}, of {whole:.1f} ms"
        )
        heading = "total ms  ops ms   ops  run ms  runs    GB/s compile ms  line and work"
        return "\n".join([heading, *rows, summary])

    __str__ = report

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a timeline that Perfetto and chrome://tracing can open.

        >>> import os
        >>> with rushlight.profile() as profile:
        ...     rushlight.evaluate(rushlight.ones(100_000))
        >>> profile.export_chrome_trace(os.devnull)
        """
        events = [
            {"name": span.name, "cat": span.kind, "ph": "X", "pid": os.getpid(), "tid": 0}
            | {"ts": 1e6 * (span.started - self._started), "dur": 1e6 * span.seconds}
            | {"args": {"line": span.line, "bytes": span.bytes_moved}}
            for span in self._spans
        ]
        Path(path).write_text(json.dumps({**self._metadata, "traceEvents": events}))


def _ms(spans: Iterable[Span]) -> float:
    return 1e3 * sum(span.own_seconds for span in spans)


def _by_kind(spans: list[Span]) -> list[list[Span]]:
    return [[span for span in spans if span.kind == kind] for kind in ("kernel", "compile", "op")]


def _row(line: str, spans: list[Span]) -> str:
    kernels, compiles, ops = _by_kind(spans)
    rate = sum(each.bytes_moved for each in kernels) / max(_ms(kernels), 1e-6) / 1e6
    times: Counter[str] = Counter()
    for span in kernels if _ms(kernels) + _ms(compiles) > _ms(ops) else spans:
        times[span.name] += span.own_seconds  # type: ignore[assignment]
    labels = [
        name if len(name) <= _WIDEST_LABEL else name[: _WIDEST_LABEL - 3] + "..."
        for name, _ in times.most_common(_MOST_LABELS)
    ]
    where = BACKWARD_OF * line.startswith(BACKWARD_OF) + os.path.basename(
        line.removeprefix(BACKWARD_OF)
    )
    return (
        f"{_ms(spans):8.2f} {_ms(ops):7.2f} {len(ops):5} {_ms(kernels):7.2f} {len(kernels):5} "
        f"{rate:7.1f} {_ms(compiles):10.1f}  {where}  {'; '.join(labels)}"
    )


def profile() -> Profile:
    """Return a context manager that accounts for a block's time, to print or to export afterwards.

    It sees every thread's kernels and this thread's ops, each of which it slows by microseconds.
    Work that is still pending at the end is not counted.

    >>> with rushlight.profile() as profile:
    ...     rushlight.evaluate(rushlight.arange(100_000) * 2)
    >>> "1 kernel run" in profile.report()
    True
    """
    return Profile()

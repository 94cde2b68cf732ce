"""What a profiler gives back: events, their totals, and tables of them."""

from __future__ import annotations

import dataclasses
from typing import Any

from .._controls.profiling import Span

_WIDEST_NAME = 55


@dataclasses.dataclass
class FunctionEvent:
    """Some calls of an op, a kernel or a named block. Times are in microseconds.

    >>> rushlight.autograd.profiler.FunctionEvent("aten::add", 2, 3.0, 3.0).cpu_time
    1.5
    """

    key: str
    count: int
    cpu_time_total: float
    self_cpu_time_total: float
    input_shapes: list[list[int]] = dataclasses.field(default_factory=list)

    def __getattr__(self, name: str) -> Any:
        if name == "name":
            return self.key
        if name == "cpu_time":
            return self.cpu_time_total / max(self.count, 1)
        if name.endswith(("device_time_total", "cuda_time_total")):  # The host times kernels.
            return self.self_cpu_time_total if name.startswith("self") else self.cpu_time_total
        raise AttributeError(f"Rushlight's profiler does not measure {name!r}")


def event_of(span: Span, has_shapes: bool) -> FunctionEvent:
    prefix = {"op": "aten::", "block": ""}.get(span.kind, f"{span.kind}: ")
    shapes = [list(shape) for shape in span.shapes] if has_shapes else []
    return FunctionEvent(prefix + span.name, 1, 1e6 * span.seconds, 1e6 * span.own_seconds, shapes)


def _time(microseconds: float) -> str:
    scale, unit = next(x for x in ((1e6, "s"), (1e3, "ms"), (0, "us")) if microseconds >= x[0])
    return f"{microseconds / (scale or 1):.3f}{unit}"


class EventList(list[FunctionEvent]):
    """A list of events.

    >>> print(rushlight.autograd.profiler.EventList().table().splitlines()[-1])
    Self CPU time total: 0.000us
    """

    @property
    def self_cpu_time_total(self) -> float:
        """The microseconds that the events account for.

        >>> rushlight.autograd.profiler.EventList().self_cpu_time_total
        0
        """
        return sum(each.self_cpu_time_total for each in self)

    def key_averages(self, group_by_input_shape: bool = False, *_: int, **more: int) -> EventList:
        """Return one event for all those that have the same name, and perhaps the same shapes.

        >>> rushlight.autograd.profiler.EventList().key_averages()
        []
        """
        by_shapes = group_by_input_shape or more.get("group_by_input_shapes")
        groups: dict[tuple[str, str], FunctionEvent] = {}
        for each in self:
            shapes = each.input_shapes if by_shapes else []
            total = groups.setdefault((each.key, str(shapes)), FunctionEvent(each.key, 0, 0, 0))
            total.count, total.input_shapes = total.count + each.count, shapes
            total.cpu_time_total += each.cpu_time_total
            total.self_cpu_time_total += each.self_cpu_time_total
        return EventList(groups.values())

    def table(self, sort_by: str | None = None, row_limit: int = 100, **layout: object) -> str:
        """Return a table of the events, largest first in the attribute that `sort_by` names.

        >>> "Self CPU" in rushlight.autograd.profiler.EventList().table("cpu_time_total")
        True
        """
        events = sorted(self, key=lambda each: -getattr(each, sort_by)) if sort_by else self
        whole = self.self_cpu_time_total
        rows = [("Name", "Self CPU %", "Self CPU", "CPU total", "CPU time avg", "# of Calls", "")]
        rows += [
            (
                each.key[:_WIDEST_NAME],
                f"{each.self_cpu_time_total / (whole or 1):.2%}",
                _time(each.self_cpu_time_total),
                _time(each.cpu_time_total),
                _time(each.cpu_time),
                str(each.count),
                str(each.input_shapes or ""),
            )
            for each in events[: None if row_limit < 0 else row_limit]
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, f"Self CPU time total: {_time(whole)}"])

    __str__ = table

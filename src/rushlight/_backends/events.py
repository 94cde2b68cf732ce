"""Tells `profile` and RUSHLIGHT_DEBUG of each kernel that runs, on any device."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import NamedTuple

from .._core.settings import settings


class Event(NamedTuple):
    """One run of a kernel. The first run carries the time that compiling or loading it took."""

    label: str
    started: float
    seconds: float
    bytes_moved: int
    compile_seconds: float


def report(text: str) -> None:
    print(f"rushlight: {text}", file=sys.stderr)


def _print_event(event: Event) -> None:
    rate = event.bytes_moved / max(event.seconds, 1e-9) / 1e9
    report(f"{1e3 * event.seconds:9.3f} ms {rate:7.1f} GB/s  {event.label}")


observers: list[Callable[[Event], None]] = [_print_event] if settings.debug else []

"""The few of Python's own value types that `load` rebuilds on request, from checked arguments."""

from __future__ import annotations

import datetime
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from .unpickler import Declined

_FRACTION = re.compile(r"-?\d{1,1000}(/\d{1,1000})?")
_ZONE = re.compile(r"[\w+-]{1,32}(/[\w+-]{1,32}){0,3}")
_MOST_BITS = 4096


def _typed(arguments: tuple[Any, ...], *signatures: tuple[type, ...]) -> tuple[Any, ...]:
    if tuple(map(type, arguments)) not in signatures:
        raise Declined
    return arguments


def _moment(kind: Any, *arguments: Any) -> Any:
    zones = datetime.timezone, getattr(sys.modules.get("zoneinfo"), "ZoneInfo", datetime.timezone)
    signatures = [(bytes, zone) for zone in zones]
    return kind(*_typed(arguments, (bytes,), *signatures)).replace()  # That checks the fields.


def _fraction(kind: Any, *arguments: Any) -> Any:
    for part in _typed(arguments, (int, int), (str,)):
        if not (_FRACTION.fullmatch(part) if type(part) is str else part.bit_length() < _MOST_BITS):
            raise Declined
    return kind(*arguments)


def _zone(kind: Any, *arguments: Any) -> Any:
    """Open only the system's own zones, since looking further would import a package."""
    key, _ = _typed(arguments, (str, int), (str, bool))
    paths = [os.path.join(folder, key) for folder in sys.modules["zoneinfo"].TZPATH]
    if not (_ZONE.fullmatch(key) and any(map(os.path.isfile, paths))):
        raise Declined
    return kind(key)


def _identifier(kind: Any, state: Any) -> Any:
    if type(state) is not dict or type(state.get("int")) is not int:
        raise Declined
    return kind(int=state["int"])


def _taking(*signatures: tuple[type, ...]) -> Callable[..., Any]:
    return lambda kind, *arguments: kind(*_typed(arguments, *signatures))


ZONE_MAKER = "zoneinfo.ZoneInfo._unpickle"
# Each takes the class, and then the pickle's arguments or, if there are none, its state.
MAKERS: dict[str, Callable[..., Any]] = {
    "datetime.date": _moment,
    "datetime.datetime": _moment,
    "datetime.time": _moment,
    "datetime.timedelta": _taking((int, int, int)),
    "datetime.timezone": _taking((datetime.timedelta,), (datetime.timedelta, str)),
    "decimal.Decimal": _taking((str,)),
    "fractions.Fraction": _fraction,
    "uuid.UUID": _identifier,
    "zoneinfo.ZoneInfo": _zone,
}

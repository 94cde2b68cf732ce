"""Runs NumPy without its floating-point warnings, which no op gives."""

from __future__ import annotations

import contextvars
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

# NumPy keeps its error state in a context variable, and `np.errstate` costs more than a small op.
_quiet = contextvars.Context()
_quiet.run(np.seterr, all="ignore")
quiet_context = _quiet.copy


def quietly(function: Callable[..., Result], *args: Any) -> Result:
    return quiet_context().run(function, *args)

"""Checkpointing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

_RERUN_OPTIONS = (
    "context_fn",
    "debug",
    "determinism_check",
    "early_stop",
    "preserve_rng_state",
    "use_reentrant",
)


def checkpoint(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call the function. The options that say how a backward pass would rerun it are dropped.

    >>> rushlight.utils.checkpoint.checkpoint(rushlight.neg, rushlight.ones(2), use_reentrant=False)
    tensor([-1., -1.])
    """
    return function(*args, **{name: kwargs[name] for name in kwargs if name not in _RERUN_OPTIONS})

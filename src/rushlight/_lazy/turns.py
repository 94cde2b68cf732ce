"""Has threads take turns to write to one storage, or to share its memory."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

from . import state
from .base import Storage, Tensor
from .state import Context

Function = TypeVar("Function", bound=Callable[..., Any])

_holders: dict[Storage, Context] = {}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_holders.clear)


def take(storage: Storage, context: Context) -> None:
    """Wait for a turn. It lasts while the thread `is_inside_op`, so an interrupt cannot keep it."""
    while (holder := _holders.setdefault(storage, context)) is not context:
        end(storage, holder)
        time.sleep(1e-4)


def end(storage: Storage, holder: Context) -> None:
    """Threads change only at a call or a loop, so none can take a turn in the middle of this."""
    if storage in _holders and _holders[storage] is holder and not holder.is_inside_op:
        del _holders[storage]


def taken(function: Function) -> Function:
    """Give a function a turn at its first argument's storage, inside an op or outside one."""

    @functools.wraps(function)
    def in_turn(tensor: Tensor, *arguments: Any) -> Any:
        storage, context = tensor._storage, state.current()
        was_inside = context.is_inside_op
        if was_inside and _holders.get(storage) is context:
            return function(tensor, *arguments)
        try:
            context.is_inside_op = True
            take(storage, context)
            return function(tensor, *arguments)
        finally:
            context.is_inside_op = was_inside
            if storage in _holders and _holders[storage] is context:
                del _holders[storage]

    return in_turn  # type: ignore[return-value]

"""Knows whether the caller is inside a `fuse` block.

Ctrl-C can keep any line of a block's `__exit__` from running. So a block is open only while that
callable lives: the `with` statement alone holds it, and drops it come what may.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial

Block = Callable[[], object]  # Gives None once it has ended.


def nothing() -> None:
    """Stand in for a weak reference whose object is gone."""


_blocks: ContextVar[tuple[Block, ...]] = ContextVar("blocks", default=())
_announced: ContextVar[Block] = ContextVar("announced", default=nothing)
_entered_by_hand: dict[Block, object] = {}  # With no `with` statement to hold them open.


def is_fusing() -> bool:
    return bool(_blocks.get() and _open_blocks())


def _open_blocks() -> list[Block]:
    return [block for block in _blocks.get() if block() is not None]


class BlockExit:
    """Gives each `with` statement an `__exit__` of its own, just before it calls `__enter__`."""

    def __init__(self, leave: Callable[..., None]) -> None:
        self._leave = leave

    def __get__(self, instance: object, owner: object = None) -> Callable[..., None]:
        if instance is None:
            return self._leave
        own = partial(self._leave)  # No frame refers to it when it is called, so no traceback does.
        _announced.set(weakref.ref(own))
        return own


def open_block() -> None:
    block = _announced.get()
    _announced.set(nothing)
    if block() is None:
        block = weakref.ref(lifetime := partial(nothing))
        _entered_by_hand[block] = lifetime
    _blocks.set((*_open_blocks(), block))


def close_block() -> None:
    *outer, innermost = _open_blocks() or [nothing]
    _blocks.set(tuple(outer))
    _entered_by_hand.pop(innermost, None)

"""Storages that stand for each sample of a batch in turn, as tensors do inside `vmap`.

The hidden dimensions belong to the storage, so a view of a batched tensor is batched too.
"""

from __future__ import annotations

from typing import Any, NoReturn

from .base import Storage, Value

NO_MEMORY = "vmap: Cannot access data pointer of a batched tensor, which has no memory of its own"


class _NeverReady:
    """Whatever would touch a value's memory waits for its fence first, and so ends up here."""

    def wait(self) -> NoReturn:
        raise RuntimeError(NO_MEMORY)


NEVER_READY = _NeverReady()


class Batched(Value):
    """Some bytes of the plain storage `whole`, for each combination of the levels' samples.

    The first sample's are `start` bytes in, and each level has a step, in bytes, to its next one.
    """

    __slots__ = ("entered", "kind", "levels", "start", "steps", "whole")

    def __init__(
        self,
        whole: Storage,
        levels: tuple[Any, ...],
        steps: tuple[int, ...],
        start: int,
        nbytes: int,
    ) -> None:
        value = whole.value
        self.device, self.nbytes, self.fence = value.device, nbytes, NEVER_READY
        self.whole, self.levels, self.steps, self.start = whole, levels, steps, start
        self.kind = steps, value.packed and value.packed.kind  # Its part of a call's signature.
        # If it shows a tensor's first dimension as a level: that level, and the tensor's storage.
        self.entered: tuple[Any, Storage] | None = None

"""Hooks that wait for the gradients of several tensors."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .._lazy.state import current
from .._prims import Tensor
from .handles import RemovableHandle


class _Handles(RemovableHandle):
    def __init__(self, handles: list[RemovableHandle]) -> None:
        self._handles = handles

    def remove(self) -> None:
        for handle in self._handles:
            handle.remove()


def register_multi_grad_hook(
    tensors: Sequence[Tensor], fn: Callable[[Any], None], *, mode: str = "all"
) -> RemovableHandle:
    """Call `fn` once in each backward pass, with the gradients of all these tensors.

    It gets None for one that the pass does not reach. With `mode="any"`, it gets just the first.

    >>> x, y = (rushlight.ones((), requires_grad=True) for _ in range(2))
    >>> handle = rushlight.autograd.graph.register_multi_grad_hook([x, y], print)
    >>> (x * 2).backward()
    [tensor(2.), None]
    """
    if mode not in ("all", "any"):
        raise ValueError(f"Expects mode to be one of ('all', 'any') but got {mode}")
    watched = [each for each in tensors if mode == "all" or each.requires_grad]
    nodes: list[weakref.ref[Any]] = []  # Each will hold this function's hooks.
    key = object()

    def deliver(notes: dict[Any, Any]) -> None:
        if (arrived := notes.pop(key, None)) is not None:
            fn([arrived.get(each) for each in range(len(nodes))])

    def arrive(number: int, grad: Tensor | None) -> None:
        running = current().backward
        if mode == "all" and key not in running.notes:  # An op may give one of its tensors nothing.
            running.callbacks.append(partial(deliver, running.notes))
        arrived = running.notes.setdefault(key, {})
        arrived[number] = grad if mode == "all" else None
        if mode == "any" and len(arrived) == 1:
            fn(grad)
        elif mode == "all" and len(arrived) == sum([running.will_reach(n()) for n in nodes]):
            deliver(running.notes)

    handles = [each.register_hook(partial(arrive, n)) for n, each in enumerate(watched)]
    nodes += [weakref.ref(each._node) for each in watched]
    return _Handles(handles)

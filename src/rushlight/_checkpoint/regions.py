"""The form that records the whole graph, but with a ticket in place of each saved tensor.

The first ticket that a backward pass presents makes the function run again. That saves the same
tensors in the same order, and they wait in the pass's notes until their own tickets come.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from itertools import zip_longest
from typing import Any, NamedTuple

from .._autograd.function import Function
from .._autograd.saving import saved_tensors_hooks
from .._history.edges import counter_of
from .._lazy.state import calling_line, current
from .._ops.creation.fills import empty
from .._prims import Tensor, alias, device_of
from .conditions import Conditions


class CheckpointError(RuntimeError):
    """A function did something else when it was run again.

    >>> issubclass(rushlight.utils.checkpoint.CheckpointError, RuntimeError)
    True
    """


class Options(NamedTuple):
    preserves_rng_state: bool
    is_checked: bool  # Whether each tensor must come back with its shape, type and device.
    stops_early: bool
    notes_lines: bool


class _Ticket:
    __slots__ = ("__weakref__",)


class _Enough(BaseException):
    """The rest of the function would save nothing."""


class _Keep(Function):
    """Saves the arguments as any op would, so that outer hooks and checkpoints apply to them."""

    generate_vmap_rule = True

    @staticmethod
    def forward(anchor: Tensor, *tensors: Tensor | None) -> Tensor:
        return anchor.new_empty(0)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> None:
        return None


class Region:
    """One call of a function. The graph keeps it alive, and it keeps nothing of the graph."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        rerun_block: AbstractContextManager[Any],
        options: Options,
    ) -> None:
        self._function, self._rerun_block, self._options = function, rerun_block, options
        self._conditions = Conditions(options.preserves_rng_state)
        self._others = [None if isinstance(each, Tensor) else each for each in args]
        anchor = empty(0, device="cpu", requires_grad=True)
        tensors = [each if isinstance(each, Tensor) else None for each in args]
        self._keeper = _Keep.apply(anchor, *tensors).grad_fn
        self._tickets: list[weakref.ref[_Ticket]] = []
        self._saved: list[tuple[Any, str]] = []  # What each tensor was like, and perhaps its line.
        self._has_ended = False

    def run(self, args: tuple[Any, ...]) -> Any:
        with saved_tensors_hooks(self._ticket_for, self._redeemed):
            result = self._function(*args)
        self._has_ended = True
        return result

    def _described(self, tensor: Tensor) -> tuple[Any, str]:
        kind = list(tensor._spec.shape), tensor._spec.dtype, device_of(tensor)
        return kind, calling_line() if self._options.notes_lines else ""

    def _ticket_for(self, tensor: Tensor) -> _Ticket:
        ticket = _Ticket()
        self._tickets.append(weakref.ref(ticket))
        self._saved.append(self._described(tensor))
        return ticket

    def _redeemed(self, ticket: _Ticket) -> Tensor:
        running = current().backward
        waiting = {} if running is None else running.notes
        if ticket not in waiting:
            waiting.update(self._rerun())
        tensor, version = waiting.pop(ticket)
        if counter_of(tensor).version != version:
            raise RuntimeError(
                "one of the variables needed for gradient computation has been modified by an "
                f"inplace operation: a {tensor._spec} that was saved inside a checkpoint"
            )
        return tensor  # type: ignore[no-any-return]

    def _rerun(self) -> dict[_Ticket, tuple[Tensor, int]]:
        found: dict[_Ticket, tuple[Tensor, int]] = {}
        saved: list[tuple[Any, str]] = []

        def collect(tensor: Tensor) -> Tensor:
            number, plain = len(saved), alias(tensor, type(tensor))
            saved.append(self._described(tensor))
            if number < len(self._tickets) and (ticket := self._tickets[number]()) is not None:
                found[ticket] = plain, counter_of(tensor).version
            if self._options.stops_early and len(saved) == len(self._tickets):
                raise _Enough
            return plain  # type: ignore[no-any-return]

        def run() -> None:
            hooks = saved_tensors_hooks(collect, lambda tensor: tensor)
            with suppress(_Enough), self._rerun_block, hooks:
                self._function(*args)

        pairs = zip(self._keeper.saved_tensors, self._others, strict=True)
        args = [other if each is None else each for each, other in pairs]
        self._conditions.call(run)
        self._compare(saved if self._has_ended else saved[: len(self._saved)])
        return found

    def _compare(self, saved: list[tuple[Any, str]]) -> None:
        if len(saved) != len(self._saved):
            problem = (
                "A different number of tensors was saved during the original forward and "
                f"recomputation: {len(self._saved)} and then {len(saved)}"
            )
        elif self._options.is_checked and [k for k, _ in saved] != [k for k, _ in self._saved]:
            problem = "Recomputed values have different metadata than during the forward pass"
        else:
            return
        lines = [f"checkpoint: {problem}. With debug=True, this shows the lines that saved them."]
        for number, (old, new) in enumerate(zip_longest(self._saved, saved)):
            if old != new:
                lines.append(f"  tensor {number} was {_shown(old)}, and then {_shown(new)}")
        raise CheckpointError("\n".join(lines))


def _shown(saved: tuple[Any, str] | None) -> str:
    if saved is None:
        return "absent"
    (shape, dtype, device), line = saved
    return f"{dtype}{shape} on {device}{line and f' at {line}'}"

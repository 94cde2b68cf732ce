"""Runs pending work."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

from .._backends.cpu.completion import finish
from .._backends.cpu.memory import address_of, allocate_with_address
from .._backends.events import observers
from .._core.settings import settings
from .._schedule.plan import Plan
from .._schedule.program import Key, Status
from .._schedule.resizing import planned
from .._schedule.steps import Write
from .gpu_work import allocate_on, grid_plan_for, run_planned
from .shortcut import run_alone
from .state import state
from .tape import Tape
from .trace import Trace
from .values import Value, nearest_live, readers_of

_MOST_PLANS = 1024
_MOST_ROOTS = 32
_MOST_COMPANIONS = 8
_SHARED_COST = 8
_COMPUTED_BEFORE = int(Status.COMPUTED_BEFORE)
_IN_PLACE = int(Status.IN_PLACE)


@lru_cache(maxsize=_MOST_PLANS)
def plan_for(key: tuple[Any, ...]) -> Plan:
    return planned(Key(*key))


settings.listeners.append(plan_for.cache_clear)


def plan_of(trace: Trace) -> Any:
    """Return the plan for the device that a trace's steps were recorded on."""
    return plan_for(trace.key) if trace.nodes[0].queue is None else grid_plan_for(trace.key)


def evaluate(values: Sequence[Value], is_flush: bool = False) -> None:
    """Make these values ready."""
    if len(values) == 1:
        node = values[0]
        if node.step is None:
            return
        is_alone = node.earliest == node.serial and not (node.readers or node.queue)
        if not is_alone or state.tape or observers or not run_alone(node):
            run(trace_with_companions(values, is_flush))
        return
    while roots := [value for value in dict.fromkeys(values) if value.step is not None]:
        together = [root for root in roots[:_MOST_ROOTS] if root.queue is roots[0].queue]
        run(trace_with_companions(together, is_flush))
        values = roots


def trace_with_companions(roots: Sequence[Value], is_flush: bool = False) -> Trace:
    """Trace the roots, and the other results that it is best to compute along with them.

    Those are results that share costly unnamed work, which would otherwise have to be stored, and
    in-place updates that read a root, which take no memory and would read it again.
    """
    trace = Trace(roots, is_flush)
    if not (trace.read_elsewhere or roots[0].readers):
        return trace
    shared = [
        node
        for node in trace.read_elsewhere
        if not node.is_live and node.count + node.step.cost >= _SHARED_COST  # type: ignore[union-attr]
    ]
    known, largest = set(trace.nodes), max(map(_numel, shared), default=0)
    others = [each for each in nearest_live(readers_of(shared)) if _numel(each) <= largest]
    others += [
        each
        for each in nearest_live(readers_of(roots[:1]))
        if each.status & _IN_PLACE and each.nbytes == roots[0].nbytes
    ]
    companions = [each for each in dict.fromkeys(others) if each not in known]
    if 0 < len(companions) <= _MOST_COMPANIONS:
        return Trace([*roots, *companions], is_flush)
    return trace


def _numel(value: Value) -> int:
    assert value.step is not None
    return value.step.spec.numel


def _own_part(tape: Tape, trace: Trace) -> Trace | None:
    """Run what was pending before the tape began, unnoted, and trace the rest."""
    *_, count, is_flush = trace.key
    roots = trace.nodes[:count]
    below = [value for node in trace.nodes if not tape.is_old(node) for value, _ in node.inputs]
    if old := [value for value in dict.fromkeys(roots + below) if tape.is_old(value)]:
        try:
            state.tape = None
            run(Trace(old))
        finally:
            state.tape = tape
    if not (roots := [root for root in roots if root.step is not None]):
        return None
    for value, _ in Trace(roots).pointers:
        tape.buffer_of(value)
    if isinstance(roots[0].step, Write):
        tape.note_write(roots[0].inputs[0][0].memory)
    return Trace(roots, is_flush)


def run(trace: Trace, is_write: bool = False) -> None:
    """Run a trace's plan, and let go of each buffer as soon as the last kernel has read it."""
    if (tape := state.tape) is not None:
        if (own := _own_part(tape, trace)) is None:
            return
        trace = own
    nodes, allocate = trace.nodes, allocate_with_address
    if (queue := nodes[0].queue) is None:
        plan: Any = plan_for(trace.key)
    else:
        plan, allocate = grid_plan_for(trace.key), partial(allocate_on, queue)
        # A write's target is the first pointer.
        first = len(nodes) + isinstance(nodes[0].step, Write)
        inputs = range(first, len(nodes) + len(trace.pointers))
    state.evaluations += 1
    for number in plan.unstored:
        nodes[number].status |= _COMPUTED_BEFORE
        nodes[number] = None
    memories: list[Any] = [None] * plan.slots
    addresses = [0] * plan.slots
    slot = len(nodes)
    for value, offset in trace.pointers:
        memories[slot] = value.memory
        addresses[slot] = (value.address or address_of(value.memory)) + offset
        slot += 1
    del trace.pointers, trace.read_elsewhere

    def commit() -> None:
        for number in launch.finished:
            if (node := nodes[number]) is not None:
                node.become_ready(memories[number], addresses[number])
                nodes[number] = None
        if is_write and launch is plan.launches[-1]:
            state.writes += 1

    for launch in plan.launches:
        for slot, nbytes, donor in launch.allocations:
            if donor is None:
                memories[slot], addresses[slot] = allocate(nbytes)
            else:
                memories[slot], addresses[slot] = memories[donor], addresses[donor]
        if observers:
            state.origin = nodes[launch.owner].origin
        if tape is not None:
            tape.note_planned(launch, addresses, trace.scalars, memories)
        if queue is None:
            try:
                launch.run(addresses, trace.scalars, commit)
            except BaseException:
                if state.exposed:
                    finish()  # Outside code would not know to wait for the kernel.
                raise
        else:
            run_planned(queue, launch, addresses, trace.scalars, memories, inputs, commit)
        state.origin = ""
        if launch is not plan.launches[-1]:
            for slot in launch.released:
                memories[slot] = None

"""Runs pending work."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

from .._backends.cpu.memory import address_of, allocate
from .._core.dtypes import Array
from .._core.settings import settings
from .._schedule.plan import Plan
from .._schedule.program import Status
from .trace import Trace
from .values import Value, nearest_live, readers_of

_MOST_PLANS = 1024
_MOST_ROOTS = 32
_MOST_COMPANIONS = 8
_SHARED_COST = 8
_COMPUTED_BEFORE = int(Status.COMPUTED_BEFORE)

plan_for = lru_cache(maxsize=_MOST_PLANS)(Plan)
settings.listeners.append(plan_for.cache_clear)


def evaluate(values: Iterable[Value], is_flush: bool = False) -> None:
    """Make these values ready."""
    roots = [value for value in dict.fromkeys(values) if value.step is not None]
    while roots:
        run(trace_with_companions(roots[:_MOST_ROOTS], is_flush))
        roots = roots[_MOST_ROOTS:] and [each for each in roots if each.step is not None]


def trace_with_companions(roots: Sequence[Value], is_flush: bool = False) -> Trace:
    """Trace the roots, and other results that share costly unnamed work with them.

    Computing those now takes no more memory than storing what they share, and usually less.
    """
    trace = Trace(roots, is_flush)
    if not trace.read_elsewhere:
        return trace
    shared = [
        node
        for node in trace.read_elsewhere
        if not node.is_live and node.count + node.step.cost >= _SHARED_COST  # type: ignore[union-attr]
    ]
    if not shared:
        return trace
    known, largest = set(trace.nodes), max(map(_numel, shared))
    others = nearest_live(readers_of(shared))
    companions = [other for other in others if other not in known and _numel(other) <= largest]
    if 0 < len(companions) <= _MOST_COMPANIONS:
        return Trace([*roots, *companions], is_flush)
    return trace


def _numel(value: Value) -> int:
    assert value.step is not None
    return value.step.spec.numel


def run(trace: Trace) -> None:
    """Run a trace's plan, and let go of each buffer as soon as the last kernel has read it."""
    plan = plan_for(trace.key)
    nodes: list[Any] = trace.nodes
    for number in plan.unstored:
        nodes[number].status |= _COMPUTED_BEFORE
        nodes[number] = None
    memories: list[Any] = [None] * len(nodes)
    addresses = [0] * len(nodes)
    for value, offset in trace.pointers:
        memories.append(value.memory)
        addresses.append(address_of(value.memory) + offset)
    memories += [None] * plan.temporaries
    addresses += [0] * plan.temporaries
    scalars = trace.scalars
    trace.pointers, trace.read_elsewhere = [], []
    for launch in plan.launches:
        for slot, nbytes, donor in launch.allocations:
            memories[slot] = allocate(nbytes) if donor is None else memories[donor]
            addresses[slot] = address_of(memories[slot])
        launch.run(addresses, scalars, partial(_commit, nodes, memories, launch.finished))
        for slot in launch.released:
            memories[slot] = None


def _commit(nodes: list[Value | None], memories: list[Array], finished: list[int]) -> None:
    for number in finished:
        if (node := nodes[number]) is not None:
            node.become_ready(memories[number])
            nodes[number] = None


def describe(roots: Sequence[Value]) -> str:
    """Return the kernels that evaluating `roots` would run, as text."""
    if not roots:
        return "nothing is pending"
    launches = plan_for(trace_with_companions(roots).key).launches
    lines = []
    for number, launch in enumerate(launches, 1):
        lines.append(f"kernel {number} of {len(launches)}: {launch.summary}")
        tasks = " then ".join(str(work.tasks) for work in launch.work)
        lines.append(f"  moves {launch.bytes_moved:,} bytes; tasks: {tasks}")
        lines += [f"  ends at {reason}" for reason in launch.reasons]
    return "\n".join(lines)

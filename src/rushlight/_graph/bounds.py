"""Keeps deferred work within bounds, so that nobody has to call `evaluate`."""

from __future__ import annotations

import weakref

from .._schedule.steps import Step
from .evaluate import evaluate
from .state import calling_site, is_called_from, state
from .values import Value, nearest_live, readers_of

# The weight of the steps pending below one value. A long kernel is slow to compile, which only size
# repays. A loop that has once reached its bound goes on in shorter pieces.
MOST_PENDING_STEPS = 128
MOST_PENDING_STEPS_IF_LARGE = 512
_LARGE = 1 << 16
_BEYOND_CACHE = 1 << 20
_MOST_GROWTH = 8  # A result that outgrows every input by more, as a broadcast can, is not stored.
MOST_HELD_BYTES = 64 << 20  # In buffers that nothing but pending work needs.
_SMALLEST_CHARGE = 4096


def flush_if_deep(step: Step, operands: list[Value], count: int) -> int:
    """Run what is pending below a new step if that is much, and return the weight that is left.

    `count` is at least that weight. A loop is cut at the same place each time, so that all its
    pieces share one plan and its kernels.
    """
    limit = MOST_PENDING_STEPS_IF_LARGE if step.size >= _LARGE else MOST_PENDING_STEPS
    piece = limit // (4 if _LARGE <= step.size < _BEYOND_CACHE else 2)
    if count <= limit and (count <= piece or not is_called_from(state.last_cut)):
        return count
    is_over = count > limit
    count, was_cut, largest = _survey(operands)
    if not ((is_over and count > limit * 3 // 4) or (was_cut and count > piece * 3 // 4)):
        return count
    is_swollen = any(value.step and value.nbytes > _MOST_GROWTH * largest for value in operands)
    if is_swollen and count <= 2 * limit:
        return count
    state.last_cut = calling_site()
    for value in operands:
        value.is_cut = value.is_cut or value.step is not None
    evaluate(operands, is_flush=True)
    return 0


def _survey(operands: list[Value]) -> tuple[int, bool, int]:
    """Return the weight that is really pending, whether it follows a cut, and its largest input."""
    found, stack = set(), list(operands)
    while stack:
        if (value := stack.pop()) not in found:
            found.add(value)
            stack += [source for source, _ in value.inputs]
    inputs = [value for value in found if not value.inputs]
    weight = sum([value.step.weight for value in found if value.step is not None])
    return weight, any(each.is_cut for each in inputs), max(each.nbytes for each in inputs)


def charge(value: Value) -> None:
    """Note a buffer that a step reads, and that may come to be held by nothing else."""
    value.is_watched = True
    state.watched.append(weakref.ref(value))
    state.charged += max(value.nbytes, _SMALLEST_CHARGE)
    state.has_chores |= state.charged > MOST_HELD_BYTES // 2


def run_what_is_due() -> None:
    due, state.due = state.due, []
    evaluate([value for ref in due if (value := ref()) is not None and value.is_live])
    if state.charged > MOST_HELD_BYTES // 2:
        _sweep()


def _sweep() -> None:
    """Run the work that alone keeps buffers alive, if that frees enough memory."""
    state.charged = 0
    watched = [value for ref in state.watched if (value := ref()) is not None]
    state.watched = list(map(weakref.ref, watched))
    orphans = [value for value in watched if not value.is_live]
    held = sum(max(value.nbytes, _SMALLEST_CHARGE) for value in orphans)
    if held > MOST_HELD_BYTES:
        allowed = max(MOST_HELD_BYTES, max(value.nbytes for value in orphans))
        dependents = nearest_live(readers_of(orphans))
        del watched, orphans
        if held - sum(value.nbytes for value in dependents) > allowed:
            evaluate(dependents)

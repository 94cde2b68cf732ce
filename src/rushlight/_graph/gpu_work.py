"""Runs plans and routines on a GPU. The modules that plan for one are imported on first use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from .._backends.cuda.memory import Buffer, allocate
from .._backends.cuda.queues import Queue
from .._core.settings import settings
from .._kernel.routine import Routine
from .._schedule.program import Key
from .values import Value

if TYPE_CHECKING:
    from .._schedule.gpu.plan import GridLaunch, GridPlan

_MOST_PLANS = 1024


def buffer_of(value: Value) -> Buffer:
    """Return the memory of a ready value on a GPU."""
    memory: Any = value.memory
    assert isinstance(memory, Buffer)
    return memory


def value_in(buffer: Buffer) -> Value:
    value = Value()
    value.memory = buffer  # type: ignore[assignment]
    value.address, value.nbytes, value.device = buffer.address, buffer.nbytes, buffer.device
    return value


def allocate_on(queue: Queue, nbytes: int) -> tuple[Any, int]:
    buffer = allocate(queue, nbytes)
    return buffer, buffer.address


@lru_cache(maxsize=_MOST_PLANS)
def grid_plan_for(key: tuple[Any, ...]) -> GridPlan:
    from .._schedule.gpu.plan import GridPlan

    return GridPlan(Key(*key))


settings.listeners.append(grid_plan_for.cache_clear)


def run_planned(
    queue: Queue,
    planned: GridLaunch,
    addresses: list[int],
    scalars: list[Any],
    memories: list[Any],
    inputs: range,
    commit: Callable[[], None],
) -> None:
    """Launch one kernel of a plan, which only reads the slots in `inputs`."""
    from .._backends.cuda.launcher import launch

    reads = [memories[slot] for slot in planned.slots if slot in inputs]
    writes = [memories[slot] for slot in planned.slots if slot not in inputs]
    call = planned.call(addresses, scalars)
    launch(queue, call, reads, writes, planned.summary, planned.bytes_moved, commit)


def run_routine_on(
    queue: Queue,
    name: str,
    routine: Routine,
    values: Sequence[Value],
    addresses: Sequence[int],
    bytes_moved: int,
) -> None:
    from .._backends.cuda.kernel import routine_call
    from .._backends.cuda.launcher import launch
    from .._kernel.gpu.routines import on_gpu

    shaped = on_gpu(routine, len(values))
    temporaries = [allocate(queue, nbytes) for nbytes in shaped.temporaries]
    call = routine_call(shaped, [*addresses, *[each.address for each in temporaries]])
    launch(queue, call, [*map(buffer_of, values)], temporaries, name, bytes_moved)

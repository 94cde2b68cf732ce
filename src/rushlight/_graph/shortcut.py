"""Runs a lone step on buffers that tensors hold, for which tracing would take longer than the work.

Its plan follows from the step alone: nothing fuses, and no memory changes hands.
"""

from __future__ import annotations

from functools import lru_cache

from .._backends.cpu.completion import LONG
from .._backends.cpu.jobs import cost_of
from .._backends.cpu.memory import address_of, allocate_with_address
from .._core.settings import settings
from .._core.spec import Spec
from .._schedule.plan import Launch
from .._schedule.program import Key
from .._schedule.resizing import planned
from .._schedule.steps import Step
from .state import state
from .values import Value


@lru_cache(maxsize=1 << 10)
def _only_launch(step: Step) -> Launch | None:
    count = sum(isinstance(operand, Spec) for operand in step.operands)
    structure = (step, *(number for pointer in range(count) for number in (~pointer, 0)))
    pointers = tuple((pointer, 0) for pointer in range(count))
    launch, *others = planned(Key(structure, (0,), pointers, 1, False)).launches
    return None if others or cost_of(launch.work) + launch.bytes_moved >= LONG else launch


settings.listeners.append(_only_launch.cache_clear)


def run_alone(node: Value) -> bool:
    """Make a pending value with no readers ready, or say that it needs a trace after all."""
    addresses = [0]
    for value, offset in node.inputs:
        storage = value.cell()  # type: ignore[misc]
        if value.step is not None or storage is None or storage.value is not value:
            return False
        addresses.append((value.address or address_of(value.memory)) + offset)
    if (launch := _only_launch(node.step)) is None:
        return False
    memory, addresses[0] = allocate_with_address(node.nbytes)
    if len(launch.allocations) > 1:
        temporaries = [allocate_with_address(nbytes) for _, nbytes, _ in launch.allocations[:-1]]
        addresses += [address for _, address in temporaries]
    state.evaluations += 1
    arguments = launch.arguments(addresses, node.scalars)
    launch.kernel.run(arguments, launch.work, launch.summary, launch.bytes_moved)
    node.become_ready(memory, addresses[0])
    return True

"""Runs a plan's kernels on the memory that a walk found, and notes their results."""

from __future__ import annotations

from typing import Any

from .._backends.cpu import background
from .._backends.events import observers
from .._schedule.launches import Launch, Plan
from .._schedule.program import Status
from .._schedule.steps import Write
from .base import Value
from .device import DeviceInterface
from .state import Context, graph, lock
from .walk import Walk

MOST_HELD_BYTES = 64 << 20  # In buffers that nothing but pending work needs.
_COMPUTED_BEFORE = int(Status.COMPUTED_BEFORE)
_BETWEEN_SWEEPS = MOST_HELD_BYTES // 2
_graph = graph


class Execution:
    """It lets go of each buffer as soon as the last kernel has read it."""

    __slots__ = (
        "_launch",
        "_nodes",
        "_plan",
        "addresses",
        "context",
        "first_input",
        "is_exposed",
        "last_input",
        "memories",
        "scalars",
        "stream",
    )

    def __init__(self, context: Context, walk: Walk, plan: Plan) -> None:
        self.context, self._plan, self._nodes = context, plan, walk.nodes
        self._take_over(walk, plan)

    def _take_over(self, walk: Walk, plan: Plan) -> None:
        root = walk.nodes[0]
        self.scalars, self.stream = walk.scalars, root.stream
        self.memories: list[Any] = [None] * plan.slots
        self.addresses = [0] * plan.slots
        self.is_exposed = False  # Whether outside code can reach any of its memory.
        slot = len(walk.nodes)
        # The slots that it only reads. A write's target is the first pointer.
        self.first_input = slot + (type(root.step) is Write)
        self.last_input = slot + len(walk.values) - 1
        for number, value in enumerate(walk.values):
            offset = walk.offsets[number]
            self.memories[slot + number] = value.memory
            self.addresses[slot + number] = value.address + offset if offset else value.address
            if value.exposure is not None:
                self.is_exposed = True
        for number in plan.unstored:
            node = self._nodes[number]
            node.status |= _COMPUTED_BEFORE
            self._nodes[number] = None
        walk.values, walk.read_elsewhere, walk.spare = [], [], []

    def run(self, device: DeviceInterface) -> None:
        memories, addresses, launches = self.memories, self.addresses, self._plan.launches
        last = launches[len(launches) - 1]
        for launch in launches:
            for slot, nbytes, donor in launch.allocations:
                if donor is None:
                    memories[slot], addresses[slot] = device.allocate_for(self.stream, nbytes)
                else:
                    memories[slot], addresses[slot] = memories[donor], addresses[donor]
            self._launch: Launch = launch
            if observers:
                self.context.origin = self._nodes[launch.owner()].origin
            try:
                device.launch(launch, self)
            except BaseException:
                if self.is_exposed:  # Outside code would not know to wait for the kernel.
                    background.finish(background.kernels)
                raise
            self.context.origin = None
            if launch is not last:
                for slot in launch.released:
                    memories[slot] = None

    def commit(self) -> None:
        """Note that the current kernel has run. This may be repeated, and on another thread."""
        launch, launches = self._launch, self._plan.launches
        with lock:
            for number in launch.finished:
                node = self._nodes[number]
                if node is not None:
                    node.become_ready(self.memories[number], self.addresses[number])
                    self._nodes[number] = None
                    if node.readers is not None and node.pending_readers():
                        charge(self.context, node)
            if self.first_input > len(self._nodes) and launch is launches[len(launches) - 1]:
                self.context.writes += 1


def charge(context: Context, value: Value) -> None:
    """Note a buffer that a pending step reads, and that may come to be held by nothing else."""
    value.is_counted = True
    _graph.charged += value.nbytes
    if _graph.charged > _BETWEEN_SWEEPS:
        context.has_work_due = True

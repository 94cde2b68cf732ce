"""Plans the kernels that a program needs, and the memory for their results."""

from __future__ import annotations

import struct
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

from .._backends.cpu import launch
from .._backends.cpu.background import LONG
from .._core.dtypes import DType, uint64
from .axes import simplify
from .buffers import Buffers, reads_before_writing
from .expressions import Memory, Stage, Temporary, express
from .freeze import Arguments, Frozen
from .lanes import choose_lanes
from .launches import Allocation, Launch, Plan
from .partition import Group, partition
from .program import Key, Leaf, Node, Program
from .stages import split, work_of
from .steps import Write

_FEWEST_COLUMNS = 8  # An epilogue's lanes run along the product's rows.
_MOST_COST_PER_BYTE = 256

AnyLaunch = TypeVar("AnyLaunch", bound=Launch)


def plan_for_cpu(key: Key) -> Plan:
    return CpuPlanner(Program(key)).plan()


class BasePlanner(ABC, Generic[AnyLaunch]):
    """Partitions a program and finds memory for its results, whatever the processor."""

    def __init__(self, program: Program) -> None:
        groups = partition(program)
        self.program, self.steps = program, [node.step for node in program.nodes]
        self.last_maker = {node: group for group in groups for node in group.owners}
        self.buffers = Buffers(program, self.last_maker)
        self.allocated: set[Node] = set()
        self.write_is_safe = True  # False if a `Write` would overwrite what it has yet to read.
        self.launches: list[AnyLaunch] = []
        self.add_all(groups)

    @abstractmethod
    def add_all(self, groups: list[Group]) -> None:
        """Add the launches."""

    def plan(self) -> Plan:
        program, launches = self.program, self.launches
        last_use = {slot: each for each in launches for slot in each.slots + each.donors()}
        for slot, each in last_use.items():
            each.released.append(slot)
        unstored = [node.number for node in program.nodes if node not in self.last_maker]
        slots = max(len(program.nodes) + len(program.leaves), max(last_use) + 1)
        return Plan([*launches], unstored, slots, self.write_is_safe)

    def slot(self, memory: Memory) -> int:
        nodes, leaves = len(self.program.nodes), len(self.program.leaves)
        return {Node: 0, Leaf: nodes, Temporary: nodes + leaves}[type(memory)] + memory.number

    def format_code(self, dtype: DType) -> str:
        """Return how `struct` is to pack a scalar into its word."""
        return "d" if dtype.is_floating_point else "Q" if dtype is uint64 else "q"

    def temporaries(self, stage: Stage) -> list[Allocation]:
        return [(self.slot(each), each.nbytes, None) for each in stage.space.temporaries]

    def allocate(self, node: Node, donor: Node | Leaf | None = None) -> Allocation:
        self.allocated.add(node)
        return node.number, node.step.spec.nbytes, None if donor is None else self.slot(donor)

    def place_results(
        self, group: Group, last: Stage, is_safe: Callable[[Memory, Memory], bool]
    ) -> tuple[list[Allocation], list[Node]]:
        """Return the memory for a kernel's results, and the nodes that it finishes.

        `is_safe` says whether the last stage can write one memory in the place of another.
        """
        allocations = []
        finished = [node for node in group.owners if self.last_maker[node] is group]
        self.buffers.finish(finished)
        for node in group.owners:
            if isinstance(node.step, Write):
                finished.remove(node)
                self.write_is_safe = is_safe(node.sources[0], node.sources[0])
            elif node not in self.allocated:
                donor = self.buffers.donor(node, last)
                allocations.append(
                    self.allocate(node, donor if donor and is_safe(donor, node) else None)
                )
        return allocations, finished

    def fields(
        self,
        frozen: Arguments,
        stages: list[Stage],
        owners: list[Node],
        finished: list[Node],
        allocations: list[Allocation],
        names: str,
    ) -> dict[str, Any]:
        """Return those of a launch's fields that do not depend on the processor."""
        codes = "".join(self.format_code(scalar.dtype) for scalar in frozen.scalars)
        return {
            "slots": [self.slot(memory) for memory in frozen.memories],
            "scalars": [scalar.number for scalar in frozen.scalars],
            "pack": struct.Struct(f"{len(frozen.memories)}Q{codes}{len(frozen.integers)}q").pack,
            "integers": frozen.integers,
            "allocations": allocations,
            "steps": self.steps,
            "owners": {node.number: node.reason for node in owners},
            "finished": [node.number for node in finished],
            "bytes_moved": sum(map(_bytes_touched, stages)),
            "names": names,
        }


class CpuPlanner(BasePlanner[Launch]):
    def add_all(self, groups: list[Group]) -> None:
        # A product waits for its first reader, which may be able to share its kernel.
        for group in groups:
            if group.product is None:
                self.add_loops(group)
        for group in groups:
            self.add_product(group.product)

    def add_product(self, product: Node | None) -> None:
        if product is not None and product not in self.allocated:
            self.buffers.finish([product])
            self.buffers.offer([product])
            self.add([], [], [product], product, [self.allocate(product)], product.step.name)

    def add_loops(self, group: Group) -> None:
        stage = express(group)
        waiting = [need.product for need in group.needs if need.product not in self.allocated]
        product = next((each for each in waiting if each and _can_follow(stage, group, each)), None)
        for other in waiting:
            self.add_product(None if other is product else other)
        stage = simplify(stage, group.unrolled, keep_rows=product is not None)
        stages = [choose_lanes(each) for each in split(stage)]
        allocations = self.temporaries(stage)
        if product is not None:
            self.buffers.offer([product])
            allocations.append(self.allocate(product))
        is_safe: Callable[[Memory, Memory], bool] = partial(reads_before_writing, stages[-1])
        if _is_worth_dropping(stages, group):
            is_safe = lambda source, target: False  # noqa: E731
        results, finished = self.place_results(group, stages[-1], is_safe)
        if product is not None:
            finished.append(product)
            self.buffers.finish([product])  # Only now, so that no result takes its operands.
        names = names_in(group, product)
        self.add(stages, group.owners, finished, product, allocations + results, names)

    def add(
        self,
        stages: list[Stage],
        owners: list[Node],
        finished: list[Node],
        product: Node | None,
        allocations: list[Allocation],
        names: str,
    ) -> None:
        frozen, owners = Frozen(stages, launch.target(), product), owners or finished
        self.buffers.offer(node for node in finished if node is not product)
        fields = self.fields(frozen, stages, owners, finished, allocations, names)
        fields["bytes_moved"] += _product_bytes(product)
        fields["overwrites"] = any(isinstance(node.step, Write) for node in owners) or any(
            donor is not None
            for _, _, donor in allocations
            if product is None or donor != product.number
        )
        self.launches.append(Launch(tuple(frozen.recipes), tuple(frozen.work), **fields))


def _is_worth_dropping(stages: list[Stage], group: Group) -> bool:
    """Say whether a kernel should have fresh memory, so that Ctrl-C need not let it finish."""
    cost = sum(work_of(stage.space, stage.exprs) for stage in stages)
    nbytes = sum(node.step.spec.nbytes for node in group.owners)
    return cost > max(8 * LONG, _MOST_COST_PER_BYTE * nbytes)


def _can_follow(stage: Stage, group: Group, product: Node) -> bool:
    """Say whether a kernel is elementwise on a product, so that it can run block by block."""
    spec, space = product.step.spec, stage.space
    loads = [expr for expr in stage.exprs if expr.op == "load" and expr.attr[0] is product]
    return (
        len(stage.outer) > 1
        and space.sizes[stage.outer[-1]] == spec.shape[-1] >= _FEWEST_COLUMNS
        and space.points(stage.outer) == spec.numel
        and not (stage.reductions or group.unrolled)
        and not any(isinstance(node.step, Write) for node in group.owners)
        and all(result.axes == set(stage.outer) for result in stage.results)
        and all(
            (load.inputs, load.index, load.dtype) == ((), space.dense(stage.outer), spec.dtype)
            for load in loads
        )
    )


def _bytes_touched(stage: Stage) -> int:
    accesses = [(e.attr[0], e.axes, e.dtype) for e in stage.exprs if e.op == "load"]
    reads = {memory: stage.space.points(axes) * dtype.itemsize for memory, axes, dtype in accesses}
    writes = sum(stage.space.points(r.index.axes) * r.value.dtype.itemsize for r in stage.results)
    return sum(reads.values()) + writes


def _product_bytes(product: Node | None) -> int:
    if product is None:
        return 0
    return (
        sum(each.numel for each in (product, *product.sources)) * product.step.spec.dtype.itemsize
    )


def names_in(group: Group, product: Node | None) -> str:
    nodes = dict.fromkeys(
        [product, *(use.source for use in reversed(group.computed)), *group.owners]
    )
    names = Counter(node.step.name for node in nodes if isinstance(node, Node))
    return ", ".join(name if count == 1 else f"{name} x{count}" for name, count in names.items())

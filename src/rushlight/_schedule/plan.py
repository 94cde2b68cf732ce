"""A plan: the kernels that a program needs, ready to be given addresses and scalars."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._backends.cpu import launch
from .._core.dtypes import DType, uint64
from .._kernel.loops import build_nest
from .._kernel.routine import Recipe, Work
from .axes import simplify
from .expressions import Memory, Stage, Temporary, express
from .freeze import Frozen
from .lanes import choose_lanes
from .partition import Group, partition
from .program import Key, Leaf, Node, Program, Status
from .stages import split
from .steps import Assemble, Write


@dataclass
class Launch:
    """One kernel's run. Slots number the program's nodes, then its pointers, then temporaries."""

    recipes: tuple[Recipe, ...]
    work: tuple[Work, ...]
    slots: list[int]  # Whose addresses begin the argument block.
    scalars: list[int]
    packer: struct.Struct
    integers: bytes
    allocations: list[tuple[int, int, int | None]]  # Slot, bytes, and a slot whose memory to take.
    owner: int  # The first node that it makes.
    finished: list[int]  # Nodes that are ready afterwards.
    released: list[int]  # Slots that no later kernel needs.
    bytes_moved: int
    summary: str
    reasons: list[str]

    @property
    def donors(self) -> list[int]:
        return [donor for _, _, donor in self.allocations if donor is not None]

    @cached_property
    def kernel(self) -> launch.Kernel:
        return launch.kernel_for(*self.recipes)

    def run(
        self, addresses: list[int], scalars: list[Any], commit: Callable[[], None] | None = None
    ) -> None:
        """Run on the program's addresses, by slot, and its scalars."""
        words = [*map(addresses.__getitem__, self.slots), *map(scalars.__getitem__, self.scalars)]
        arguments = self.packer.pack(*words) + self.integers
        self.kernel.run(arguments, self.work, self.summary, self.bytes_moved, commit)


class Plan:
    def __init__(self, key: Key) -> None:
        self._program = program = Program(key)
        groups = partition(program)
        self._finish = {out.owner: group for group in groups for out in group.outputs}
        self._ready: set[Node] = set()
        self._allocated: set[Node] = set()
        self._spare = [leaf for leaf in program.leaves if leaf.spare_bytes]
        self.slots = len(program.nodes) + len(program.leaves)
        self.write_is_safe = True  # False if a `Write` would overwrite what it has yet to read.
        self.launches = [self._launch(group) for group in groups]
        self.unstored = [node.number for node in program.nodes if node not in self._finish]
        last_use = {slot: each for each in self.launches for slot in each.slots + each.donors}
        for slot, each in last_use.items():
            each.released.append(slot)
        del self._program, self._finish, self._ready, self._allocated, self._spare

    def _slot(self, memory: Memory) -> int:
        nodes, leaves = len(self._program.nodes), len(self._program.leaves)
        first = {Node: 0, Leaf: nodes, Temporary: nodes + leaves}[type(memory)]
        return first + memory.number

    def _launch(self, group: Group) -> Launch:
        stages = [choose_lanes(each) for each in split(simplify(express(group), group.unrolled))]
        frozen = Frozen(stages, launch.target())
        owners = list(dict.fromkeys(output.owner for output in group.outputs))
        finished = [node for node in owners if self._finish[node] is group]
        self._ready.update(finished)
        temporaries = stages[0].space.temporaries
        self.slots = max([self.slots, *(self._slot(each) + 1 for each in temporaries)])
        allocations: list[tuple[int, int, int | None]] = [
            (self._slot(each), each.nbytes, None) for each in temporaries
        ]
        for node in owners:
            if isinstance(node.step, Write):
                finished.remove(node)
                target = node.sources[0]
                self.write_is_safe = _reads_before_writing(stages[-1], target, target)
            elif node not in self._allocated:
                self._allocated.add(node)
                donor = self._donor(node, stages[-1])
                allocations.append((node.number, node.step.spec.nbytes, donor))
        codes = "".join(_format_code(scalar.dtype) for scalar in frozen.scalars)
        return Launch(
            recipes=tuple((build_nest, (nest,)) for nest in frozen.nests),
            work=tuple(frozen.work),
            slots=[self._slot(memory) for memory in frozen.memories],
            scalars=[scalar.number for scalar in frozen.scalars],
            packer=struct.Struct(f"={len(frozen.memories)}Q{codes}"),
            integers=struct.pack(f"={len(frozen.integers)}q", *frozen.integers),
            allocations=allocations,
            owner=owners[0].number,
            finished=[node.number for node in finished],
            released=[],
            bytes_moved=sum(map(_bytes_touched, stages)),
            summary=_summary(group, owners),
            reasons=[f"{node.step.name} -> {node.step.spec}: {node.reason}" for node in owners],
        )

    def _donor(self, node: Node, stage: Stage) -> int | None:
        """Return the slot of an input whose memory the result can take, as this is its last use."""
        if isinstance(node.step, Assemble) or not self._spare:
            return None
        is_held = Status.LIVE | Status.READ_ELSEWHERE
        stack = [n for n in self._program.nodes if n.status & is_held or n in self._finish]
        needed: set[Node | Leaf] = set()
        while stack:
            waiting = stack.pop()
            if waiting not in needed and waiting not in self._ready:
                needed.update([waiting], (s for s in waiting.sources if isinstance(s, Leaf)))
                stack += [source for source in waiting.sources if isinstance(source, Node)]
        for leaf in self._spare:
            fits = leaf.spare_bytes == node.step.spec.nbytes and leaf not in needed
            if fits and _reads_before_writing(stage, leaf, node):
                self._spare.remove(leaf)
                return self._slot(leaf)
        return None


def _format_code(dtype: DType) -> str:
    return "d" if dtype.is_floating_point else "Q" if dtype is uint64 else "q"


def _reads_before_writing(stage: Stage, source: Memory, target: Memory) -> bool:
    """Say whether each element of `source` is read only by the pass that writes it in `target`."""
    exprs = stage.exprs
    loads = [expr for expr in exprs if expr.op == "load" and expr.attr[0] is source]
    results = [result for result in stage.results if result.target is target]
    places = {(r.index, r.value.dtype.itemsize) for r in results if r.scatter is None}
    if any(load.inputs or (load.index, load.dtype.itemsize) not in places for load in loads):
        return False
    # A loop inside one that it does not vary with would run again, after some of the writes.
    reductions = [expr for expr in exprs if expr.op == "reduce" and loads]
    outer = set(stage.outer)
    return all(
        set(stage.outer[: stage.depth(expr.axes)]) <= expr.axes
        and (expr.attr[0] not in outer or (expr.axes and expr.axes <= outer))
        for expr in reductions
    )


def _bytes_touched(stage: Stage) -> int:
    accesses = [(e.attr[0], e.axes, e.dtype) for e in stage.exprs if e.op == "load"]
    reads = {memory: stage.space.points(axes) * dtype.itemsize for memory, axes, dtype in accesses}
    writes = sum(stage.space.points(r.index.axes) * r.value.dtype.itemsize for r in stage.results)
    return sum(reads.values()) + writes


def _summary(group: Group, owners: list[Node]) -> str:
    nodes = dict.fromkeys([*(use.source for use in reversed(group.computed)), *owners])
    names = Counter(node.step.name for node in nodes if isinstance(node, Node))
    ops = ", ".join(name if count == 1 else f"{name} x{count}" for name, count in names.items())
    return f"{ops} -> {', '.join(str(node.step.spec) for node in owners)}"

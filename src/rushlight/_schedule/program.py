"""Pending work as plain data, and which of its results deserve memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntFlag
from typing import Any, NamedTuple

from .._core.dtypes import DType
from .._core.spec import Spec
from .steps import Step, Write

CHEAP = 3  # A result that costs no more than this is computed wherever it is needed.
_WORTH_KEEPING = 16
_WORTH_KEEPING_IF_HUGE = 48


class Status(IntFlag):
    LIVE = 1  # A tensor holds it.
    READ_ELSEWHERE = 2  # Pending work outside this program reads it.
    COMPUTED_BEFORE = 4
    IN_PLACE = 8  # It overwrote a tensor.


class Key(NamedTuple):
    """All that a plan depends on. Nodes are numbered in order of discovery, roots first.

    `structure` has, for each node, its step and then two integers for each tensor operand: a
    node's number and a byte offset, or the complement of a pointer's number and 0. A pointer is a
    place in a buffer that is ready. `pointers` has, for each, the first pointer into the same
    buffer and, if nothing else will ever need that buffer, its size in bytes.
    """

    structure: tuple[Any, ...]
    statuses: tuple[int, ...]
    pointers: tuple[tuple[int, int], ...]
    roots: int
    is_flush: bool


@dataclass(eq=False)
class Leaf:
    number: int
    buffer: int
    spare_bytes: int
    numel: int = 0


class ScalarOperand(NamedTuple):
    number: int
    dtype: DType


class View(NamedTuple):
    source: Node | Leaf
    spec: Spec
    offset: int


@dataclass(eq=False)
class Node:
    number: int
    step: Step
    status: Status
    operands: list[View | ScalarOperand] = field(default_factory=list)
    below: set[Node | Leaf] = field(default_factory=set)  # Itself, and all that it depends on.
    cost: float = 0  # Of one element, counting everything pending below it.
    is_huge: bool = False  # Far larger than any input or root, as a broadcast can be.
    reason: str | None = None  # Why it must be stored, if it must.

    @property
    def numel(self) -> int:
        return self.step.spec.numel

    @property
    def sources(self) -> list[Node | Leaf]:
        return [operand.source for operand in self.operands if isinstance(operand, View)]


class Program:
    def __init__(self, key: Key) -> None:
        self.leaves = [Leaf(number, *info) for number, info in enumerate(key.pointers)]
        steps = [item for item in key.structure if isinstance(item, Step)]
        self.nodes = [Node(n, step, Status(key.statuses[n])) for n, step in enumerate(steps)]
        self.roots = self.nodes[: key.roots]
        self._connect(key)
        self.order = self._inputs_first()
        self._estimate_costs()
        self._choose_what_to_keep(key.is_flush)

    def _connect(self, key: Key) -> None:
        integers = (item for item in key.structure if not isinstance(item, Step))
        scalars = 0
        for node in self.nodes:
            for operand in node.step.operands:
                if isinstance(operand, DType):
                    node.operands.append(ScalarOperand(scalars, operand))
                    scalars += 1
                    continue
                number, offset = next(integers), next(integers)
                source = self.nodes[number] if number >= 0 else self.leaves[~number]
                node.operands.append(View(source, operand, offset // operand.dtype.itemsize))
                if isinstance(source, Leaf):
                    source.numel = max(source.numel, min(operand.numel, operand.high - operand.low))

    def _inputs_first(self) -> list[Node]:
        order: dict[Node, None] = {}
        stack = self.roots[::-1]
        while stack:
            waiting = [s for s in stack[-1].sources if isinstance(s, Node) and s not in order]
            if waiting:
                stack += waiting[::-1]
            else:
                order[stack.pop()] = None
        return list(order)

    def _estimate_costs(self) -> None:
        work: dict[Node | Leaf, int] = {leaf: leaf.numel for leaf in self.leaves}
        # Generators such as `arange` count as inputs.
        ends = [*self.roots, *(node for node in self.nodes if not node.sources)]
        largest = max([*work.values(), *(end.numel for end in ends)])
        for node in self.order:
            work[node] = node.step.cost * node.numel
            node.below.add(node)
            for source in node.sources:
                node.below |= source.below if isinstance(source, Node) else {self.buffer_of(source)}
            node.cost = sum(map(work.__getitem__, node.below)) / node.numel
            node.is_huge = node.numel > 2 * largest

    def buffer_of(self, leaf: Leaf) -> Leaf:
        return self.leaves[leaf.buffer]

    def _choose_what_to_keep(self, is_flush: bool) -> None:
        """A result that a variable merely still names is left pending, unless there is a reason."""
        for root in self.roots:
            root.reason = "deferred work reached its bound" if is_flush else "its value is needed"
        written = [root.sources[1] for root in self.roots if isinstance(root.step, Write)]
        spare = [leaf for leaf in self.leaves if leaf.spare_bytes]
        repeated = {node for node in self.nodes if Status.COMPUTED_BEFORE in node.status}

        def claims_spare_buffer(node: Node) -> bool:
            for leaf in spare:
                if leaf.spare_bytes == node.step.spec.nbytes and leaf in node.below:
                    spare.remove(leaf)
                    return True
            return False

        def reason_to_keep(node: Node) -> str | None:
            is_live = Status.LIVE in node.status
            if is_live and not is_flush and claims_spare_buffer(node):
                return "it is in use, and storing it frees an input"
            if node.is_huge and (node.cost < _WORTH_KEEPING_IF_HUGE or node not in repeated):
                return None
            if Status.READ_ELSEWHERE in node.status and node.cost >= _WORTH_KEEPING:
                return "it is costly, and other pending work reads it"
            if is_live and is_flush:
                return "it is in use, and deferred work reached its bound"
            if is_live and node.cost > CHEAP and not repeated.isdisjoint(node.below):
                return "it is in use, and would be computed yet again"
            widest = max(each.numel for each in node.below)
            if is_live and node.cost >= _WORTH_KEEPING and 2 * node.numel <= widest:
                return "it is in use, and small for its cost"
            return None

        for root in self.roots:
            claims_spare_buffer(root)
        latest_first = self.order[::-1]
        for node in sorted(latest_first, key=lambda node: Status.IN_PLACE not in node.status):
            if node.status and node.reason is None and node not in written:
                node.reason = reason_to_keep(node)

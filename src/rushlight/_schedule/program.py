"""Pending work as plain data, and which of its results deserve memory."""

from __future__ import annotations

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntFlag
from typing import Any, NamedTuple

from .._core.dtypes import DType
from .._core.spec import Spec
from .steps import Decode, Number, Product, Step, Write

CHEAP = 3  # A result that costs no more than this is computed wherever it is needed.
TOLERATED_WASTE = 20  # Instructions per element that cost less than a trip through memory.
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
    place in a buffer that is ready. `pointers` has two integers for each: the first pointer into
    the same buffer and, if nothing else will ever need that buffer, its size in bytes.
    """

    structure: tuple[Any, ...]
    statuses: tuple[int, ...]
    pointers: tuple[int, ...]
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
    sources: list[Node | Leaf] = field(default_factory=list)  # Of the operands that are views.
    below: set[Node | Leaf] = field(default_factory=set)  # Itself, and all that it depends on.
    cost: float = 0  # Of one element, computed from what is in memory.
    steps: int = 0  # How many loads and nodes that takes.
    is_huge: bool = False  # Far larger than any input or root, as a broadcast can be.
    reason: str | None = None  # Why it must be stored, if it must.

    @property
    def numel(self) -> int:
        return self.step.spec.numel


class Program:
    def __init__(self, key: Key) -> None:
        self.leaves = [*map(Leaf, itertools.count(), key.pointers[::2], key.pointers[1::2])]
        steps = [item for item in key.structure if isinstance(item, Step)]
        self.nodes = [Node(n, step, Status(key.statuses[n])) for n, step in enumerate(steps)]
        self.roots = self.nodes[: key.roots]
        self._connect(key)
        self.order = self._inputs_first()
        self._link_ancestors()
        for node in self.nodes:
            if isinstance(node.step, Product):
                node.reason = "only elementwise work can follow a product in its kernel"
        for root in self.roots:
            root.reason = (
                "deferred work reached its bound" if key.is_flush else "its value is needed"
            )
        written = [root.sources[1] for root in self.roots if isinstance(root.step, Write)]
        held = [node for node in self.order if node.status and node not in written]
        self._claim_spare_buffers(held)
        self._estimate_costs(set(held), key.is_flush)

    def _connect(self, key: Key) -> None:
        integers = (item for item in key.structure if not isinstance(item, Step))
        scalars = 0
        for node in self.nodes:
            for operand in node.step.operands:
                if isinstance(operand, Number):
                    node.operands.append(ScalarOperand(scalars, operand.dtype))
                    scalars += 1
                    continue
                number, offset = next(integers), next(integers)
                source = self.nodes[number] if number >= 0 else self.leaves[~number]
                node.operands.append(View(source, operand, offset // operand.dtype.itemsize))
                node.sources.append(source)
                if isinstance(source, Leaf):
                    source.numel = max(source.numel, _distinct(operand))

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

    def _link_ancestors(self) -> None:
        # Products, quantized elements and generators such as `arange` count as inputs.
        inputs = [n for n in self.nodes if isinstance(n.step, Product | Decode) or not n.sources]
        ends = self.roots + inputs
        largest = max([*(leaf.numel for leaf in self.leaves), *(end.numel for end in ends)])
        for node in self.order:
            node.is_huge = node.numel > 2 * largest
            node.below.add(node)
            for source in node.sources:
                node.below |= self.below(source)

    def below(self, source: Node | Leaf) -> set[Node | Leaf]:
        return source.below if isinstance(source, Node) else {self._buffer(source)}

    def _buffer(self, leaf: Leaf) -> Leaf:
        return self.leaves[leaf.buffer]

    def _claim_spare_buffers(self, held: list[Node]) -> None:
        """Store the results that can take over an input's memory, and so cost none."""
        spare = [leaf for leaf in self.leaves if leaf.spare_bytes]
        live = [node for node in reversed(held) if Status.LIVE in node.status and not node.reason]
        for node in self.roots + sorted(live, key=lambda node: Status.IN_PLACE not in node.status):
            for leaf in spare:
                if leaf.spare_bytes == node.step.spec.nbytes and leaf in node.below:
                    spare.remove(leaf)
                    node.reason = node.reason or "it is in use, and storing it frees an input"
                    break

    def _estimate_costs(self, held: set[Node], is_flush: bool) -> None:
        """Work out each node's cost, in which a node that is going to be stored is just a load."""
        work: dict[Hashable, int] = {leaf: leaf.numel for leaf in self.leaves}
        reach: dict[Node | Leaf, set[Hashable]] = {own: {self._buffer(own)} for own in self.leaves}
        shifts: dict[Node | Leaf, dict[int, int]] = {}  # How much is read from each offset.
        for node in self.nodes:
            for operand in node.operands:
                if isinstance(operand, View):
                    shifts.setdefault(operand.source, {})[operand.offset] = _distinct(operand.spec)
        for node in self.order:
            work[node] = node.step.cost * node.numel
            parts = reach[node] = {node}.union(*(reach[source] for source in node.sources))
            node.cost = sum(map(work.__getitem__, parts)) / node.numel
            node.steps = len(parts)
            if node in held and node.reason is None:
                is_repeated = any(
                    isinstance(part, Node) and Status.COMPUTED_BEFORE in part.status
                    for part in parts
                )
                node.reason = _reason_to_keep(node, is_repeated, is_flush)
            waste = (sum(shifts.get(node, {}).values()) / node.numel - 1) * node.cost
            if node.reason is not None or waste > TOLERATED_WASTE:
                work[node.number], reach[node] = node.numel, {node.number}


def _distinct(spec: Spec) -> int:
    return min(spec.numel, spec.high - spec.low)


def _reason_to_keep(node: Node, is_repeated: bool, is_flush: bool) -> str | None:
    """A result that a variable merely still names is left pending, unless there is a reason."""
    if node.is_huge and (node.cost < _WORTH_KEEPING_IF_HUGE or not is_repeated):
        return None
    if Status.READ_ELSEWHERE in node.status and node.cost >= _WORTH_KEEPING:
        return "it is costly, and other pending work reads it"
    if Status.LIVE not in node.status:
        return None
    if is_flush and node.cost > CHEAP:
        return "it is in use, and deferred work reached its bound"
    if is_repeated and node.cost > CHEAP:
        return "it is in use, and would be computed yet again"
    if node.cost >= _WORTH_KEEPING and 2 * node.numel <= max(each.numel for each in node.below):
        return "it is in use, and small for its cost"
    return None

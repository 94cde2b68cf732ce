"""Walks pending work once, to find its plan's key, its buffers and its scalars."""

from __future__ import annotations

from typing import Any

from .._schedule.program import Status
from .base import Node, Value
from .state import graph

_LIVE, _READ_ELSEWHERE = int(Status.LIVE), int(Status.READ_ELSEWHERE)
_graph = graph


class Walk:
    """Every evaluation makes one, under the graph's lock. `key` has the fields of a `Key`."""

    __slots__ = (
        "fenced",
        "key",
        "nodes",
        "offsets",
        "read_elsewhere",
        "scalars",
        "spare",
        "values",
    )

    def __init__(self, roots: list[Node], is_flush: bool = False) -> None:
        self.nodes: list[Any] = roots[:]
        self.values: list[Value] = []  # A pointer is a place in one of these,
        self.offsets: list[int] = []  # so many bytes in.
        self.scalars: list[Any] = []
        self.read_elsewhere: list[Node] = []
        self.spare: list[Value] = []  # Buffers that nothing else will ever need.
        self.fenced: list[Value] = []
        structure = self._follow_inputs()
        self.key = structure, self._statuses(len(roots)), self._buffers(), len(roots), is_flush

    def _follow_inputs(self) -> tuple[Any, ...]:
        visit = _graph.visits = _graph.visits + 1
        nodes, structure = self.nodes, []
        for number, node in enumerate(nodes):
            node.visit, node.number = visit, number
        for node in nodes:  # It grows as inputs are found.
            structure.append(node.step)
            if node.scalars is not None:
                self.scalars += node.scalars
            if node.fence is not None:
                self.fenced.append(node)
            for place, value in enumerate(node.inputs):
                offset, is_new = node.offsets[place], value.visit != visit
                if is_new:
                    value.visit, value.uses = visit, 0
                value.uses += 1
                if value.step is None:
                    structure.append(~self._pointer(value, offset, is_new))
                    structure.append(0)
                    continue
                if is_new:
                    value.number = len(nodes)
                    nodes.append(value)
                structure.append(value.number)
                structure.append(offset)
        return tuple(structure)

    def _pointer(self, value: Value, offset: int, is_new: bool) -> int:
        count = len(self.values)
        if is_new:
            value.number = count
            if value.fence is not None:
                self.fenced.append(value)
        for number in range(value.number, count):
            if self.values[number] is value and self.offsets[number] == offset:
                return number
        self.values.append(value)
        self.offsets.append(offset)
        return count

    def _statuses(self, roots: int) -> tuple[int, ...]:
        statuses = [0] * len(self.nodes)
        for number in range(roots, len(self.nodes)):
            node = self.nodes[number]
            status = node.status | _LIVE if node.is_live() else node.status
            if _has_more_readers(node):
                status |= _READ_ELSEWHERE
                self.read_elsewhere.append(node)
            statuses[number] = status
        return tuple(statuses)

    def _buffers(self) -> tuple[int, ...]:
        buffers = []
        for number, value in enumerate(self.values):
            is_held = (
                value.number != number
                or self.offsets[number] != 0
                or value.is_live()
                or value.is_shared()
                or _has_more_readers(value)
            )
            buffers.append(value.number)
            buffers.append(0 if is_held else value.nbytes)
            if not is_held:
                self.spare.append(value)
            elif value.number != number:  # A plan would miss the reads through this pointer.
                buffers[2 * value.number + 1] = 0
        return tuple(buffers)


def _has_more_readers(value: Value) -> bool:
    if value.readers is None or len(value.readers) <= value.uses:
        return False
    return len(value.pending_readers()) > value.uses

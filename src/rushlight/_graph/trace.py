"""Walks pending work once, to find its plan's key, its buffers and its scalars."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._schedule.program import Status
from .values import Value

LIVE, READ_ELSEWHERE = int(Status.LIVE), int(Status.READ_ELSEWHERE)


class Trace:
    """Every evaluation makes one of these, so it is written for speed. `key` has `Key`'s fields."""

    __slots__ = ("key", "nodes", "pointers", "read_elsewhere", "scalars")

    def __init__(self, roots: Sequence[Value], is_flush: bool = False) -> None:
        nodes: list[Any] = [*roots]
        count = len(nodes)
        numbers = {} if count == 1 else {root: number for number, root in enumerate(roots)}
        uses: dict[Value, int] = {}  # Of the nodes that have more than one.
        pointers: dict[tuple[Any, int], int] = {}
        structure: list[Any] = []
        scalars: list[Any] = []
        for node in nodes:  # It grows as inputs are found.
            structure.append(node.step)
            scalars += node.scalars
            for place in node.inputs:
                value = place[0]
                if value.step is None:
                    structure += ~pointers.setdefault(place, len(pointers)), 0
                elif value in numbers:
                    uses[value] = uses.get(value, 1) + 1
                    structure += numbers[value], place[1]
                else:
                    numbers[value] = len(nodes)
                    structure += len(nodes), place[1]
                    nodes.append(value)

        self.read_elsewhere: list[Value] = []
        statuses = [0] * count
        for node in nodes[count:]:
            storage = node.cell()
            status = node.status | LIVE if storage and storage.value is node else node.status
            if len(node.readers) > 1 and _has_more_readers(node, uses.get(node, 1)):
                status |= READ_ELSEWHERE
                self.read_elsewhere.append(node)
            statuses.append(status)

        firsts: dict[Any, int] = {}
        buffers: list[tuple[int, int]] = []
        for value, offset in pointers:
            number = len(buffers)
            first = firsts.setdefault(value, number)
            storage = value.cell()
            is_held = offset or first != number or (storage and storage.value is value)
            is_held = is_held or not value.is_reusable
            if is_held or value.is_shared or _has_more_readers(value, structure.count(~number)):
                buffers.append((first, 0))
            else:
                buffers.append((first, value.nbytes))

        self.nodes, self.pointers, self.scalars = nodes, pointers, scalars
        self.key = tuple(structure), tuple(statuses), tuple(buffers), count, is_flush


def _has_more_readers(value: Value, uses: int) -> bool:
    return len(value.readers) > uses and len(value.pending_readers()) > uses

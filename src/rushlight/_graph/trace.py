"""Walks pending work once, to find its plan's key, its buffers and its scalars."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._schedule.program import Key, Status
from .values import Value

LIVE, READ_ELSEWHERE = int(Status.LIVE), int(Status.READ_ELSEWHERE)


class Trace:
    __slots__ = ("key", "nodes", "pointers", "read_elsewhere", "scalars")

    def __init__(self, roots: Sequence[Value], is_flush: bool = False) -> None:
        nodes = list(roots)
        numbers = {root: number for number, root in enumerate(roots)}
        pointers: dict[tuple[Value, int], int] = {}
        uses: dict[Value, int] = {}
        structure: list[Any] = []
        scalars: list[Any] = []
        for node in nodes:  # It grows as inputs are found.
            structure.append(node.step)
            scalars += node.scalars
            for place in node.inputs:
                value, offset = place
                uses[value] = uses.get(value, 0) + 1
                if value.step is None:
                    structure += ~pointers.setdefault(place, len(pointers)), 0
                else:
                    number = numbers.setdefault(value, len(nodes))
                    if number == len(nodes):
                        nodes.append(value)
                    structure += number, offset

        self.read_elsewhere: list[Value] = []
        statuses = [0] * len(roots)
        for node in nodes[len(roots) :]:
            storage = node.cell()  # type: ignore[misc]
            status = node.status | LIVE if storage and storage.value is node else node.status
            if len(node.readers) > uses[node] and len(node.pending_readers()) > uses[node]:
                status |= READ_ELSEWHERE
                self.read_elsewhere.append(node)
            statuses.append(status)

        firsts: dict[Value, int] = {}
        buffers: list[tuple[int, int]] = []
        for (value, offset), number in pointers.items():
            first = firsts.setdefault(value, number)
            if first != number:
                buffers[first] = (first, 0)
            storage = value.cell()  # type: ignore[misc]
            is_spare = (
                not (storage and storage.value is value)
                and (first, offset) == (number, 0)
                and not value.is_shared
                and len(value.pending_readers()) == uses[value]
            )
            buffers.append((first, value.nbytes if is_spare else 0))

        self.nodes, self.pointers, self.scalars = nodes, list(pointers), scalars
        self.key = Key(tuple(structure), tuple(statuses), tuple(buffers), len(roots), is_flush)

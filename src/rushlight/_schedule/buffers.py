"""Decides which results can take over memory that is no longer needed."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from .expressions import Memory, Stage, memories_of
from .program import Leaf, Node, Program, Status
from .steps import Assemble

_HELD = Status.LIVE | Status.READ_ELSEWHERE


class Buffers:
    """Follows a plan's kernels in order, to know what each one is the last to read."""

    def __init__(self, program: Program, stored: Collection[Node]) -> None:
        self._held = {node for node in program.nodes if node.status & _HELD}.union(program.roots)
        self._wanted = [*self._held, *stored]
        self._ready: set[Node] = set()
        self._spare: dict[Node | Leaf, int] = {
            leaf: leaf.spare_bytes for leaf in program.leaves if leaf.spare_bytes
        }

    def finish(self, nodes: Iterable[Node]) -> None:
        """Note that the current kernel is the last to need these nodes' operands."""
        self._ready.update(nodes)

    def offer(self, nodes: Iterable[Node]) -> None:
        """Let later results take these nodes' memory, unless something else holds them."""
        self._spare |= {node: node.step.spec.nbytes for node in nodes if node not in self._held}

    def donor(self, node: Node, stage: Stage) -> Node | Leaf | None:
        """Return what gives up its memory to a result of `stage`, if anything can."""
        fitting = [each for each, size in self._spare.items() if size == node.step.spec.nbytes]
        if not fitting or isinstance(node.step, Assemble):
            return None
        needed = self._needed_later()
        for each in reversed(fitting):  # The latest is the likeliest to be in the cache.
            if each not in needed and reads_before_writing(stage, each, node):
                del self._spare[each]
                return each
        return None

    def _needed_later(self) -> set[Node | Leaf]:
        needed: set[Node | Leaf] = set()
        stack = [node for node in self._wanted if node not in self._ready]
        while stack:
            for source in stack.pop().sources:
                if source not in needed and isinstance(source, Node) and source not in self._ready:
                    stack.append(source)
                needed.add(source)
        return needed


def reads_before_writing(stage: Stage, source: Memory, target: Memory) -> bool:
    """Say whether each element of `source` is read only by the pass that writes it in `target`."""
    loads = [expr for expr in stage.exprs if expr.op == "load" and source in memories_of(expr)]
    if any(load.attr[0] is not source for load in loads):
        return False  # A decoder reads it.
    results = [result for result in stage.results if result.target is target]
    places = {(r.index, r.value.dtype.itemsize) for r in results if r.scatter is None}
    if any(load.inputs or (load.index, load.dtype.itemsize) not in places for load in loads):
        return False
    # A loop inside one that it does not vary with would run again, after some of the writes.
    outer = set(stage.outer)
    return not loads or all(
        set(stage.outer[: stage.depth(expr.axes)]) <= expr.axes
        and (expr.attr[0] not in outer or (expr.axes and expr.axes <= outer))
        for expr in stage.reductions
    )

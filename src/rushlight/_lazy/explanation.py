"""What evaluating would run, as text and as a picture."""

from __future__ import annotations

import html
from collections.abc import Iterator, Sequence
from typing import Any

from .._schedule.launches import Launch
from .._schedule.partition import Group, Use, partition
from .._schedule.program import Key, Leaf, Node, Program, ScalarOperand, View
from .._schedule.steps import Decode, Product
from .drawing import Box, Vertex, draw
from .evaluate import walk_with_companions
from .state import BACKWARD_OF, lock


class Explanation(str):
    """Text that a notebook also draws. It keeps no tensor's memory alive."""

    _plan: tuple[Key, Sequence[Launch], list[Any]]

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))

    def _repr_svg_(self) -> str:
        return draw(_boxes(*self._plan))

    def _repr_html_(self) -> str:
        return f'<pre>{html.escape(self)}</pre><div style="overflow:auto">{self._repr_svg_()}</div>'


def describe(root: Any) -> str:
    """Return the kernels that evaluating a value would run."""
    if root.step is None or root.packed is not None:
        return "nothing is pending"
    with lock:
        walk = walk_with_companions([root])
    launches = root.device.cached_plan(walk.key).launches
    lines = []
    for number, launch in enumerate(launches, 1):
        lines.append(f"kernel {number} of {len(launches)}: {launch.label()}")
        tasks = " then ".join(str(work.tasks) for work in launch.work)
        lines.append(f"  moves {launch.bytes_moved:,} bytes; tasks: {tasks}")
        origins = dict.fromkeys([walk.nodes[each].origin for each in launch.owners])
        lines += [f"  is the {each}" for each in origins if each and each.startswith(BACKWARD_OF)]
        lines += [f"  ends at {reason}" for reason in launch.reasons()]
    explanation = Explanation("\n".join(lines))
    explanation._plan = Key(*walk.key), launches, walk.scalars
    return explanation


def _boxes(key: Key, launches: Sequence[Launch], scalars: list[Any]) -> list[Box]:
    """Return each kernel's part of the graph. A node that two kernels compute is in both."""
    # Plans are cached by the thousand, so they drop the graph, and it is worked out again here.
    program = Program(key)
    loops = (group for group in partition(program) if group.product is None)
    inputs = _inputs(program)
    makers: dict[Node, list[Vertex]] = {}
    boxes = []
    for number, launch in enumerate(launches, 1):
        is_product = isinstance(program.nodes[launch.owner()].step, Product)
        group = None if is_product else next(loops)
        sources = _sources(program, launch, group)
        stored = [program.nodes[launch.owner()]] if group is None else group.owners
        own = {
            node: Vertex(_label(node, scalars), str(node.step.spec), is_stored=node in stored)
            for node in program.order
            if node in sources
        }
        for node, vertex in own.items():
            for source in sources[node]:
                if isinstance(source, Leaf):
                    vertex.sources.append(inputs[source.buffer])
                else:
                    vertex.sources += [own[source]] if source in own else makers[source]
        for node in stored:
            makers.setdefault(node, []).append(own[node])
        reasons = dict.fromkeys(f"Ends at {node.step.name}: {node.reason}." for node in stored)
        notes = [f"Moves {launch.bytes_moved:,} bytes.", *reasons]
        boxes.append(Box(f"kernel {number} of {len(launches)}", notes, [*own.values()]))
    return boxes


def _sources(
    program: Program, launch: Launch, group: Group | None
) -> dict[Node, list[Node | Leaf]]:
    """Return the nodes that a kernel computes, each with what it reads there."""
    finished = [program.nodes[number] for number in launch.finished]
    sources = {node: node.sources for node in finished if isinstance(node.step, Product)}
    for node, uses in () if group is None else _reads(group):
        sources.setdefault(node, []).extend(use.source for use in uses if isinstance(use, Use))
    return sources


def _reads(group: Group) -> Iterator[tuple[Node, Sequence[Use | ScalarOperand]]]:
    for use in group.computed:
        assert isinstance(use.source, Node)
        yield use.source, use.inputs or ()
    for output in group.outputs:
        if output.value.source is not output.owner:  # One piece of a `cat`, say.
            yield output.owner, [output.value]


def _inputs(program: Program) -> dict[int, Vertex]:
    """Return a vertex for each ready buffer, with the shape of the largest view that is read."""
    inputs: dict[int, Vertex] = {}
    largest: dict[int, int] = {}
    for step, view in [(node.step, each) for node in program.order for each in node.operands]:
        if isinstance(view, View) and isinstance(leaf := view.source, Leaf):
            vertex = inputs.setdefault(leaf.buffer, Vertex(f"input {len(inputs) + 1}"))
            if isinstance(step, Decode):
                vertex.detail = "quantized"
            elif leaf.numel > largest.get(leaf.buffer, -1):
                largest[leaf.buffer] = leaf.numel
                pairs = zip(view.spec.shape, view.spec.strides, strict=True)
                vertex.detail = f"{view.spec.dtype._name}{[size for size, step in pairs if step]}"
    return inputs


def _label(node: Node, scalars: list[Any]) -> str:
    if isinstance(node.step, Decode):  # Its scalar is a position, and none of the user's.
        return node.step.name
    values = [scalars[each.number] for each in node.operands if isinstance(each, ScalarOperand)]
    numbers = ", ".join(f"{each:.4g}" if isinstance(each, float) else str(each) for each in values)
    return f"{node.step.name} {numbers}".rstrip()

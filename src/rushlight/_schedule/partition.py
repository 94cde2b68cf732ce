"""Decides which nodes share a kernel.

Nodes are visited from the results down. Each arrives with its uses: the kernels that need it, at
which index, and inside which loops. It is then either computed at each use, which passes the uses
on to its operands, or stored and loaded.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from graphlib import TopologicalSorter

from .._core.dtypes import DType
from .._core.spec import Spec
from .affine import Affine, NotAffine, remap
from .program import CHEAP, TOLERATED_WASTE, Leaf, Node, Program, ScalarOperand, View
from .steps import Assemble, Decode, Gather, Product, Reduce, Write

SHORT = 4  # An axis of at most this size can be unrolled.
MOST_UNROLLED = 16
_MOST_OUTPUTS = 16
_MOST_LOOPS = 4
_MOST_CANDIDATES = 24  # Of the latest kernels, that new work may join.
_MOST_NODES = 640
_MOST_REPEATED_STEPS = 160
_MOST_SPLITS = 16

Chain = tuple[int, ...]  # Enclosing axes, outermost first.


@dataclass(eq=False)
class Use:
    """A source's element, as one kernel needs it. It is loaded unless it has `inputs`."""

    source: Node | Leaf
    group: Group
    index: Affine
    chain: Chain
    dtype: DType
    inputs: list[Use | ScalarOperand] | None = None
    reduced: tuple[int, ...] = ()  # The axes of a reduction, outermost first.


@dataclass(frozen=True)
class Output:
    owner: Node
    target: Node | Leaf
    index: Affine
    chain: Chain
    value: Use
    scatter: Use | None = None


@dataclass(eq=False)
class Group:
    """The work of one kernel."""

    splits: dict[Hashable, int]
    form: Hashable  # Outputs of one form can share the outer loops.
    sizes: list[int] = field(default_factory=list)
    names: list[Hashable | None] = field(default_factory=list)  # They outlast a restart.
    dims: list[list[tuple[int, int]]] = field(default_factory=list)
    outer: Chain = ()
    unrolled: set[int] = field(default_factory=set)
    outputs: list[Output] = field(default_factory=list)
    computed: list[Use] = field(default_factory=list)  # Results first.
    below: set[Node | Leaf] = field(default_factory=set)
    needs: dict[Group, None] = field(default_factory=dict)
    scatters: bool = False
    product: Node | None = None  # If set, that is all the group does.

    @property
    def owners(self) -> list[Node]:
        """Return the nodes that it stores, wholly or in part."""
        owners = dict.fromkeys(output.owner for output in self.outputs)
        return [*owners] if self.product is None else [self.product]

    def axes_for(self, name: Hashable | None, size: int, busy: set[int]) -> list[tuple[int, int]]:
        """Return (axis, multiplier) pairs that count to `size`, outermost first.

        An idle axis of that size is used again, so that a row's loops share their expressions.
        """
        if name in self.splits:
            period = self.splits[name]
            outer = self.axes_for((name, 0), size // period, busy)
            inner = self.axes_for((name, 1), period, busy)
            return [(axis, multiplier * period) for axis, multiplier in outer] + inner
        idle = (axis for axis, own in enumerate(self.sizes) if own == size and axis not in busy)
        axis = next(idle, len(self.sizes))
        if axis == len(self.sizes):
            self.sizes.append(size)
            self.names.append(name)
        busy.add(axis)
        return [(axis, 1)]

    def index_of(self, spec: Spec, offset: int) -> Affine:
        strides = [
            stride for size, stride in zip(spec.shape, spec.strides, strict=True) if size > 1
        ]
        pairs = zip(self.dims, strides, strict=True)
        return Affine(offset).plus(0, [(a, m * stride) for axes, stride in pairs for a, m in axes])

    def points(self, axes: Iterable[int]) -> int:
        return math.prod(self.sizes[axis] for axis in axes)

    def waits_for(self, others: set[Group]) -> bool:
        seen, stack = set(), list(self.needs)
        while stack:
            if (group := stack.pop()) not in seen:
                seen.add(group)
                stack += group.needs
        return not seen.isdisjoint(others)


class _Restart(Exception):
    pass


def partition(program: Program) -> list[Group]:
    """Return the kernels in the order in which to run them."""
    splits: dict[Hashable, int] = {}
    while True:
        try:
            return _Partition(program, splits).run()
        except _Restart:
            continue


class _Partition:
    def __init__(self, program: Program, splits: dict[Hashable, int]) -> None:
        self.program, self.splits = program, splits
        self.groups: list[Group] = []
        self.uses: dict[Node | Leaf, dict[Hashable, Use]] = {}
        self.gathered: set[Node | Leaf] = set()
        self.reasons: dict[Node, str] = {}
        self.reductions = [node for node in program.nodes if isinstance(node.step, Reduce)]

    def run(self) -> list[Group]:
        for node in reversed(self.program.order):
            uses = list(self.uses.get(node, {}).values())
            for use in uses:
                self.hoist(use, node)
            reason = node.reason or self.reason_to_store(node, uses)
            if reason is None and not self.try_to_compute(node, uses):
                reason = "it is read through a view that one loop cannot follow"
            if reason is not None:
                self.reasons[node] = reason
                self.store(node, uses)
        for node, reason in self.reasons.items():
            node.reason = reason
        order = TopologicalSorter({group: group.needs for group in reversed(self.groups)})
        return list(order.static_order())

    def use(
        self, source: Node | Leaf, group: Group, index: Affine, chain: Chain, dtype: DType
    ) -> Use:
        known = self.uses.setdefault(source, {})
        return known.setdefault(
            (group, index, chain, dtype), Use(source, group, index, chain, dtype)
        )

    @staticmethod
    def hoist(use: Use, node: Node) -> None:
        """Lift a use out of the inner loops that it ignores, and unroll short outer ones."""
        group, axes, chain = use.group, use.index.axes, list(use.chain)
        while chain and chain[-1] not in axes:
            chain.pop()
        idle = set(chain) - axes
        is_short = all(group.sizes[axis] <= SHORT for axis in idle)
        has_room = group.points(group.unrolled | idle) <= MOST_UNROLLED and not group.scatters
        if node.cost > CHEAP and is_short and has_room:
            group.unrolled |= idle
        use.chain = tuple(axis for axis in chain if axis in axes or axis not in group.unrolled)

    def reason_to_store(self, node: Node, uses: list[Use]) -> str | None:
        if uses and node in self.gathered and not isinstance(node.step, Decode):
            return "it is indexed by a tensor"
        if any(use.dtype is not node.step.spec.dtype for use in uses):
            return "its bytes are read as another type"
        if node.cost <= CHEAP and node.steps <= 2 * CHEAP:
            return None
        points: dict[tuple[Group, Affine], int] = {}
        for use in uses:
            place = use.group, use.index
            points[place] = max(points.get(place, 0), use.group.points(use.chain))
        repeats = sum(points.values()) / node.numel
        if node.is_huge and repeats <= SHORT:
            return None
        if (repeats - 1) * node.cost > TOLERATED_WASTE:
            is_shared = len({use.group for use in uses}) > 1
            how = "several kernels read it" if is_shared else "each element is read many times"
            return f"it is costly, and {how}"
        if len(points) > SHORT and len(points) * node.steps > _MOST_REPEATED_STEPS:
            return "it is read through many views"
        return None

    def try_to_compute(self, node: Node, uses: list[Use]) -> bool:
        found = []
        for use in uses:
            try:
                found.append(self.operand_indices(node, use))
            except NotAffine as failure:
                if failure.split is not None and len(self.splits) < _MOST_SPLITS:
                    axis, period = failure.split
                    if (name := use.group.names[axis]) is not None:
                        self.splits[name] = period
                        raise _Restart from None
                return False
        for use, indices in zip(uses, found, strict=True):
            self.compute(node, use, indices)
        return True

    @staticmethod
    def operand_indices(node: Node, use: Use) -> list[tuple[View | ScalarOperand, Affine]]:
        """Return the operands behind the element at `use.index`, each with its own index."""
        step, sizes = node.step, use.group.sizes

        def through(operand: View | ScalarOperand, own: Spec, offset: int = 0) -> Affine:
            if isinstance(operand, ScalarOperand):
                return Affine()
            if not isinstance(step, Assemble) and operand.spec.strides == own.strides:
                return Affine(use.index.offset + operand.offset, use.index.strides)
            moved = remap(
                use.index.plus(-offset), own.shape, own.strides, operand.spec.strides, sizes
            )
            return moved.plus(operand.offset)

        if not isinstance(step, Assemble):
            return [(operand, through(operand, step.spec)) for operand in node.operands]
        for operand, region in zip(node.operands, step.regions, strict=True):
            try:
                return [(operand, through(operand, *region))]
            except NotAffine:
                continue
        raise NotAffine

    def compute(
        self, node: Node, use: Use, indices: list[tuple[View | ScalarOperand, Affine]]
    ) -> None:
        group, step = use.group, node.step
        use.inputs = []
        group.computed.append(use)
        if isinstance(step, Gather):
            self.gathered.add(node.sources[0])
        for operand, index in indices:
            if isinstance(operand, ScalarOperand):
                use.inputs.append(operand)
                continue
            if isinstance(step, Reduce):
                strides = self.reduced_axes(node, step, operand.spec, use)
                use.reduced = tuple(axis for axis, _ in strides)
                index = index.plus(0, strides)
            chain = use.chain + use.reduced
            use.inputs.append(self.use(operand.source, group, index, chain, operand.spec.dtype))

    @staticmethod
    def reduced_axes(node: Node, step: Reduce, spec: Spec, use: Use) -> list[tuple[int, int]]:
        dims = [dim for dim, size in enumerate(spec.shape) if size != step.spec.shape[dim]]
        busy, strides = set(use.chain), []
        for dim in sorted(dims, key=lambda dim: -abs(spec.strides[dim])):
            name = None if step.reduction.beats else (node.number, "reduced", dim)
            axes = use.group.axes_for(name, spec.shape[dim], busy)
            strides += [(axis, multiplier * spec.strides[dim]) for axis, multiplier in axes]
        return strides

    def store(self, node: Node, uses: list[Use]) -> None:
        step = node.step
        readers = {use.group for use in uses}
        if isinstance(step, Write):
            self.write(node)
            return
        if isinstance(step, Product):
            makers = [Group(self.splits, None, product=node)]
            self.groups += makers
        elif isinstance(step, Assemble):
            makers = [
                self.assemble(node, operand, *region, readers)
                for operand, region in zip(node.operands, step.regions, strict=True)
            ]
        elif (maker := self.store_in_passing(node, uses)) is not None:
            makers = [maker]
        else:
            group = self.group_for(node, step.spec, readers)
            self.output(
                node, Use(node, group, group.index_of(step.spec, 0), group.outer, step.spec.dtype)
            )
            makers = [group]
        for use in uses:
            use.group.needs.update({maker: None for maker in makers if maker is not use.group})

    def output(self, node: Node, use: Use) -> None:
        self.compute(node, use, self.operand_indices(node, use))
        use.group.outputs.append(Output(node, node, use.index, use.chain, use))

    def store_in_passing(self, node: Node, uses: list[Use]) -> Group | None:
        """Make the node one more output of a kernel that computes all of it anyway."""
        readers = {use.group for use in uses}
        for group in dict.fromkeys(use.group for use in uses):
            own = [use for use in uses if use.group is group]
            index = own[0].index
            chain = group.outer[: len(index.strides)]
            if (
                all(use.index == index and use.dtype is node.step.spec.dtype for use in own)
                and index.axes == set(chain)
                and (chain or not group.outer)
                and index.numbers_all(node.numel, group.sizes)
                and len(group.outputs) < _MOST_OUTPUTS
                and not (group.scatters or node in self.gathered or group.waits_for(readers))
            ):
                stored = Use(node, group, index, chain, node.step.spec.dtype)
                if self.try_to_compute(node, [stored, *own]):
                    group.outputs.append(Output(node, node, index, chain, stored))
                    return group
        return None

    def group_for(
        self,
        node: Node,
        spec: Spec,
        readers: set[Group],
        below: set[Node | Leaf] | None = None,
        *,
        scatters: bool = False,
    ) -> Group:
        """Return a kernel that loops over `spec`: one with related work if possible.

        `below` is what the work depends on, if that is less than the whole node does.
        """
        below = below or node.below
        dims = [dim for dim, size in enumerate(spec.shape) if size > 1]
        order = dims if scatters else sorted(dims, key=lambda dim: -abs(spec.strides[dim]))
        form = tuple(spec.shape[dim] for dim in dims), tuple(map(dims.index, order))
        for group in reversed(self.groups[-_MOST_CANDIDATES:]):
            if group.form == form and self.can_join(group, below, readers):
                break
        else:
            group, busy = Group(self.splits, form, scatters=scatters), set[int]()
            names = {dim: (node.number, spec.shape, dim) for dim in dims}
            axes = {dim: group.axes_for(names[dim], spec.shape[dim], busy) for dim in order}
            group.dims = [axes[dim] for dim in dims]
            group.outer = tuple(axis for dim in order for axis, _ in axes[dim])
            self.groups.append(group)
        group.below |= below
        return group

    def can_join(self, group: Group, below: set[Node | Leaf], readers: set[Group]) -> bool:
        if group.scatters or group in readers or len(group.outputs) >= _MOST_OUTPUTS:
            return False
        if group.below.isdisjoint(below) or group.waits_for(readers):
            return False
        both = group.below | below
        return len(both) <= max(_MOST_NODES, len(group.below)) and (
            self.loop_count(both) <= max(_MOST_LOOPS, self.loop_count(group.below))
        )

    def loop_count(self, below: set[Node | Leaf]) -> int:
        """Count the reductions that cannot share a loop. Each would add much code, for no gain."""
        sources = [node.step.operands[0] for node in self.reductions if node in below]
        return len({source.shape for source in sources if isinstance(source, Spec)})

    def read(self, operand: View | ScalarOperand, group: Group) -> Use:
        assert isinstance(operand, View)
        index = group.index_of(operand.spec, operand.offset)
        return self.use(operand.source, group, index, group.outer, operand.spec.dtype)

    def assemble(
        self, node: Node, piece: View | ScalarOperand, spec: Spec, offset: int, readers: set[Group]
    ) -> Group:
        assert isinstance(piece, View)
        group = self.group_for(node, spec, readers, {node} | self.program.below(piece.source))
        index = group.index_of(spec, offset)
        group.outputs.append(Output(node, node, index, group.outer, self.read(piece, group)))
        return group

    def write(self, node: Node) -> None:
        target, *others = node.operands
        assert isinstance(target, View)
        group = self.group_for(node, target.spec, set(), scatters=len(others) > 1)
        index = group.index_of(target.spec, target.offset)
        reads = [self.read(operand, group) for operand in others]
        group.outputs.append(Output(node, target.source, index, group.outer, *reads))

"""A plan for a GPU. Its launches need only addresses and scalars to become calls."""

from __future__ import annotations

import ctypes
from functools import cached_property
from typing import Any

from ..._backends.cuda.kernel import Call, Kernel, kernel_for
from ..._core.dtypes import DType, float32
from ..._kernel.matmul.problem import accumulator
from ..._kernel.primitives import MUL
from ..._kernel.reductions import SUM
from ..affine import Affine
from ..axes import simplify
from ..expressions import Memory, Result, Space, Stage, express
from ..launches import Launch, Plan
from ..partition import Group
from ..plan import BasePlanner, names_in
from ..program import Key, Node, Program, View
from .freeze import GridFrozen, piece_of, stages_of
from .scatters import Helper, Part, plan_scatter
from .sharing import can_overwrite, share
from .stages import hold_short_rows, split


class GridLaunch(Launch):
    def __init__(
        self, alignments: list[tuple[int, int, int]], singles: list[int], **fields: Any
    ) -> None:
        super().__init__(**fields)
        self.alignments = alignments  # A word, its slot, and the bytes of its accesses.
        self.singles = singles  # The scalars that are passed as float32.

    @cached_property
    def kernel(self) -> Kernel:
        return kernel_for(self.recipes, self.work)

    def call(self, addresses: list[int], scalars: list[Any]) -> Call:
        """Return the call for the program's addresses, by slot, and its scalars."""
        misaligned = [word for word, slot, nbytes in self.alignments if addresses[slot] % nbytes]
        kernel = kernel_for(self.recipes, self.work, (*misaligned,)) if misaligned else self.kernel
        try:
            return Call(kernel, self.work, self.arguments(addresses, scalars))
        except OverflowError:  # `struct` refuses to round a number to infinity.
            scalars = scalars.copy()
            for number in self.singles:
                scalars[number] = ctypes.c_float(scalars[number]).value
            return Call(kernel, self.work, self.arguments(addresses, scalars))


def plan_for_gpu(key: Key) -> Plan:
    return _Planner(Program(key)).plan()


class _Planner(BasePlanner[GridLaunch]):
    def add_all(self, groups: list[Group]) -> None:
        for group in groups:
            stage = express(group) if group.product is None else _product(group.product)
            stage = simplify(stage, group.unrolled, may_unroll=not group.scatters)
            self.add(group, hold_short_rows(stage))

    def format_code(self, dtype: DType) -> str:
        return "f4x" if dtype is float32 else super().format_code(dtype)

    def add(self, group: Group, stage: Stage) -> None:
        *earlier, last = split(stage, keeps_reductions=not group.scatters)
        parts: list[Part] = [*map(share, earlier)]
        parts += plan_scatter(last) if group.scatters else [share(last)]
        final, stages = parts[-1], stages_of(parts)
        assert not isinstance(final, Helper)

        def is_safe(source: Memory, target: Memory) -> bool:
            return can_overwrite(piece_of(final), source, target)

        results, finished = self.place_results(group, stages[-1], is_safe)
        allocations = self.temporaries(stage) + results
        self.buffers.offer(finished)
        frozen, names = GridFrozen(parts), names_in(group, None)
        self.launches.append(
            GridLaunch(
                recipes=tuple(frozen.recipes),
                work=tuple(frozen.grids),
                alignments=[
                    (frozen.memories.index(memory), self.slot(memory), nbytes)
                    for memory, nbytes in frozen.alignments.items()
                ],
                singles=[each.number for each in frozen.scalars if each.dtype is float32],
                **self.fields(frozen, stages, group.owners, finished, allocations, names),
            )
        )


def _product(node: Node) -> Stage:
    """Return a matrix product as a plain sum of products, for the types that cuBLAS lacks."""
    (a, b), spec = node.operands, node.step.spec
    assert isinstance(a, View) and isinstance(b, View)
    space, working = Space([*spec.shape, a.spec.shape[-1]]), accumulator(spec.dtype)
    *batch, rows, columns, depth = range(len(space.sizes))

    def index(offset: int, strides: tuple[int, ...], *axes: int) -> Affine:
        pairs = zip((*batch, *axes), strides, strict=True)
        return Affine(offset).plus(0, [pair for pair in pairs if space.sizes[pair[0]] > 1])

    factors = []
    for view, axes in ((a, (rows, depth)), (b, (depth, columns))):
        place = view.source, index(view.offset, view.spec.strides, *axes)
        factors.append(space.cast(space.make("load", view.spec.dtype, (), place), working))
    total = space.cast(space.reduce(SUM, depth, space.apply(MUL, *factors)), spec.dtype)
    outer = tuple(axis for axis in range(depth) if space.sizes[axis] > 1)
    result = Result(node, index(0, spec.strides, rows, columns), total, frozenset(outer))
    return Stage(space, outer, (result,))

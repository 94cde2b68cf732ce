"""Separates a kernel into nests, which decide its code, and the integers that it is given."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .._kernel.ir import Target
from .._kernel.loops import build_nest
from .._kernel.matmul import with_epilogue
from .._kernel.nest import LOOPS, Index, Nest, Store, Term, Word
from .._kernel.quantized.loads import Source
from .._kernel.routine import Recipe, Work
from .affine import Affine
from .expressions import Expr, Memory, Quantized, Result, Stage, memories_of, walk
from .lanes import lane_counts, load_penalty, masks_are_cheap, short_axes
from .partition import SHORT
from .program import Node, ScalarOperand
from .stages import COLUMN_TILE, TASK_WORK, work_of
from .steps import Product

_MOST_TASKS = 1024
_TILE_GRAIN = 64  # Whole vectors, and whole cache lines of bytes.


class Arguments:
    """The argument block is: each memory's address, each scalar, and then `integers`."""

    def __init__(self, stages: Sequence[Stage], first: Sequence[Memory]) -> None:
        exprs = walk([root for stage in stages for root in stage.roots])
        written = [result.target for stage in stages for result in stage.results]
        loads = [expr for expr in exprs if expr.op == "load"]
        read = [memory for load in loads for memory in memories_of(load)]
        self.memories = [
            *first,
            *(each for each in dict.fromkeys(written + read) if each not in first),
        ]
        self.scalars: list[ScalarOperand] = [expr.attr for expr in exprs if expr.op == "scalar"]
        for source in dict.fromkeys(load.attr[0] for load in loads):
            self.scalars += source.integers if isinstance(source, Quantized) else ()
        self.integers: list[int] = []

    def source(self, memory: Memory | Quantized) -> int | Source:
        """Return the argument that points at a memory, or those that a decoder needs."""
        if not isinstance(memory, Quantized):
            return self.memories.index(memory)
        integers = tuple(len(self.memories) + self.scalars.index(each) for each in memory.integers)
        return Source(memory.scheme, tuple(map(self.memories.index, memory.parts)), integers)

    def word(self, integer: int) -> Word:
        self.integers.append(integer)
        return Word(len(self.memories) + len(self.scalars) + len(self.integers) - 1)


class Frozen(Arguments):
    """With a product, the one stage, if there is any, becomes its epilogue."""

    def __init__(self, stages: Sequence[Stage], target: Target, product: Node | None) -> None:
        super().__init__(stages, [] if product is None else [*product.sources, product])
        self.work: list[Work] = []
        nests = [_Freezer(self, stage, target).nest() for stage in stages]
        self.recipes: list[Recipe] = [(build_nest, (nest,)) for nest in nests]
        if product is not None:
            assert isinstance(product.step, Product)
            routine = product.step.routine
            first_word = min(self.word(integer).number for integer in routine.integers)
            fused = [with_epilogue(routine, first_word, nest) for nest in nests]
            self.recipes, self.work = fused or list(routine.recipes), list(routine.work)


def interleaved(stage: Stage) -> list[list[Result]]:
    """Group the results that fill neighbouring elements, such as a pixel's channels."""
    runs: list[list[Result]] = []
    innermost = stage.outer[-1] if stage.outer else -1
    for result in stage.results:
        for run in runs:
            if (
                len(run) < result.index.stride(innermost) <= SHORT
                and (run[0].target, run[0].index.plus(len(run))) == (result.target, result.index)
                and result.scatter is None
            ):
                run.append(result)
                break
        else:
            runs.append([result])
    return runs


class TermFreezer:
    """Turns a stage's expressions and results into terms and stores."""

    def __init__(self, frozen: Arguments, stage: Stage) -> None:
        self.frozen, self.stage, self.sizes = frozen, stage, stage.space.sizes
        self.exprs = stage.exprs
        self.numbers = {expr: number for number, expr in enumerate(self.exprs)}
        inner = [expr.attr[0] for expr in self.exprs if expr.op in LOOPS]
        self.axes = {axis: n for n, axis in enumerate(dict.fromkeys([*stage.outer, *inner]))}

    def index(self, index: Affine) -> Index:
        strides = sorted((self.axes[axis], stride) for axis, stride in index.strides)
        word = self.frozen.word
        classes = [(axis, s if -1 <= s <= SHORT else word(s)) for axis, s in strides]
        return Index(word(index.offset), tuple(classes))

    def term(self, expr: Expr) -> Term:
        frozen = self.frozen
        attr: Any = expr.attr
        if expr.op == "scalar":
            attr = len(frozen.memories) + frozen.scalars.index(attr)
        elif expr.op == "index":
            attr = self.index(attr)
        elif expr.op == "load":
            attr = frozen.source(attr[0]), self.index(attr[1])
        elif expr.op == "reduce":
            attr = self.axes[attr[0]], attr[1]
        inputs = tuple(self.numbers[each] for each in expr.inputs)
        return Term(expr.op, expr.dtype, inputs, attr, frozenset(self.axes[a] for a in expr.axes))

    def store(self, run: list[Result]) -> Store:
        first = run[0]
        return Store(
            pointer=self.frozen.memories.index(first.target),
            index=self.index(first.index),
            values=tuple(self.numbers[result.value] for result in run),
            depth=self.stage.depth(first.axes),
            scatter=None if first.scatter is None else self.numbers[first.scatter],
            combine=first.combine,
        )


class _Freezer(TermFreezer):
    frozen: Frozen

    def __init__(self, frozen: Frozen, stage: Stage, target: Target) -> None:
        super().__init__(frozen, stage)
        self.lanes, self.tail_lanes = lane_counts(stage, target)
        self.is_masked = self.lanes > 1 and masks_are_cheap(stage, target)
        self.scratch_bytes = 0

    def nest(self) -> Nest:
        stage, word = self.stage, self.frozen.word
        terms = tuple(map(self.term, self.exprs))
        row_axes, tiled = self.parallel_axes()
        rows_per_task, tile_size = self.task_shape(row_axes, tiled)
        tiles = 1 if tiled is None else math.ceil(self.sizes[tiled] / tile_size)
        tasks = tiles * math.ceil(stage.space.points(stage.outer[:row_axes]) / rows_per_task)
        self.frozen.work.append(Work(tasks, self.scratch_bytes, work_of(stage.space, self.exprs)))
        return Nest(
            terms=terms,
            stores=tuple(map(self.store, interleaved(stage))),
            sizes=tuple(word(self.sizes[axis]) for axis in self.axes),
            outer=tuple(self.axes[axis] for axis in stage.outer),
            row_axes=row_axes,
            tiled=None if tiled is None else self.axes[tiled],
            tiling=min(word(each).number for each in (rows_per_task, tile_size, tiles)),
            wide=frozenset(self.axes[axis] for axis in stage.wide),
            short=frozenset(self.axes[axis] for axis in short_axes(stage)),
            lanes=self.lanes,
            tail_lanes=self.tail_lanes,
            is_masked_throughout=self.is_masked,
        )

    def term(self, expr: Expr) -> Term:
        term = super().term(expr)
        if expr.op != "keep":
            return term
        copies = 1 if self.stage.wide.isdisjoint(expr.axes) else self.lanes
        nbytes = (self.sizes[expr.attr[0]] * copies + self.lanes) * expr.dtype.itemsize
        place = self.axes[expr.attr[0]], self.frozen.word(self.scratch_bytes)
        self.scratch_bytes += nbytes + -nbytes % 64
        return term._replace(attr=place)

    def parallel_axes(self) -> tuple[int, int | None]:
        """Return how many leading axes make up the rows, and the axis that is cut into tiles."""
        stage, outer = self.stage, self.stage.outer
        if stage.is_partial:
            has_blocks = len(outer) > 2 and not stage.results[0].index.stride(outer[-2])
            return len(outer) - 1 - has_blocks, outer[-1]
        # Tasks must not repeat a row's reductions or stores, nor write to the same element.
        depths = [stage.depth(result.axes) for result in stage.results]
        for expr in self.exprs:
            if expr.op == "reduce" and expr.axes and expr.axes <= set(outer):
                depths.append(stage.depth(expr.axes))
        for result in stage.results:
            if result.scatter is not None:
                depths += [n for n, axis in enumerate(outer) if not result.index.stride(axis)]
        depth = min(depths)
        return max(depth - 1, 0), outer[depth - 1] if depth else None

    def task_shape(self, row_axes: int, tiled: int | None) -> tuple[int, int]:
        if tiled is None:
            return 1, 1
        stage, size = self.stage, self.sizes[tiled]
        if stage.is_partial and tiled in stage.wide:
            return 1, COLUMN_TILE
        points = stage.space.points(stage.outer[:row_axes]) * size
        work = work_of(stage.space, self.exprs) + 2 * sum(
            stage.space.points(result.axes) for result in stage.results
        )
        tasks = 1 if work < 2 * TASK_WORK else min(_MOST_TASKS, work // TASK_WORK)
        per_task = math.ceil(points / tasks)
        has_loops = any(expr.op in LOOPS and tiled in expr.axes for expr in self.exprs)
        if tiled not in stage.wide and (has_loops or tiled != stage.outer[-1]):
            grain = 1
        else:
            grain = self.lanes if has_loops else _TILE_GRAIN
            if row_axes and tiled == stage.outer[-1] and (width := self.transposed_tile(tiled)):
                return max(_TILE_GRAIN, per_task // width), width
        if per_task >= size:
            return per_task // size, size
        return 1, math.ceil(per_task / grain) * grain

    def transposed_tile(self, axis: int) -> int | None:
        """Return a width at which a transposed operand's cache lines last until used up."""
        strides = [
            load.attr[1].stride(axis) * load.dtype.itemsize
            for load in self.exprs
            if load.op == "load"
            and not load.inputs
            and load_penalty(load, axis) > 1
            and load_penalty(load, self.stage.outer[-2]) == 0
        ]
        if not strides:
            return None
        # Lines that are a round number of bytes apart compete for a few places in the cache.
        return _TILE_GRAIN // 4 if any(stride % 2048 == 0 for stride in strides) else _TILE_GRAIN

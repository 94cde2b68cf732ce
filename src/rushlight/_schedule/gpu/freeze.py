"""Separates a GPU kernel into nests, which decide its code, and its integers and grids."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..._core.dtypes import DType, int32, int64
from ..._kernel.gpu.loops import build_grid_nest
from ..._kernel.gpu.nest import Digit, Divisor, GridNest, Run, divisor_integers
from ..._kernel.gpu.scatter import Lists, follow_lists
from ..._kernel.gpu.threads import BLOCK, WARP, Grid, access_bytes, grid_for
from ..._kernel.matmul.problem import ceil_div
from ..._kernel.routine import Recipe
from ..affine import Affine
from ..expressions import Memory, Quantized, Stage
from ..freeze import Arguments, TermFreezer, interleaved
from .scatters import Follower, Helper, Part
from .sharing import Piece, is_aligned, load_runs, transposed_axis

# Positions may pass their axis's end by a block's worth before they are found not to exist.
_MOST_NARROW = (1 << 31) - (1 << 20)
_TILE_ROW = 16  # Elements. A warp then touches whole sectors along both axes of a transposition.


class _Count(NamedTuple):
    """How many values a digit of an item's number takes. See `Digit`."""

    axis: int
    radix: int
    scale: int
    is_literal: bool = False  # Otherwise it is an argument, so that other sizes share the kernel.


def piece_of(part: Piece | Follower) -> Piece:
    return part.piece if isinstance(part, Follower) else part


def stages_of(parts: Sequence[Part]) -> list[Stage]:
    return [piece_of(part).stage for part in parts if not isinstance(part, Helper)]


class GridFrozen(Arguments):
    def __init__(self, parts: Sequence[Part]) -> None:
        stages = stages_of(parts)
        super().__init__(stages, stages[0].space.temporaries)
        self.recipes: list[Recipe] = []
        self.grids: list[Grid] = []
        self.alignments: dict[Memory, int] = {}  # The widest access that trusts each address.
        for part in parts:
            if isinstance(part, Helper):
                first = min(self.word(integer).number for integer in part.integers)
                addresses = tuple(map(self.memories.index, part.memories))
                self.recipes.append((part.build, (addresses, first)))
                self.grids.append(grid_for(part.threads))
                continue
            freezer = _Freezer(self, piece_of(part))
            nest = freezer.nest()
            if isinstance(part, Follower):
                self.recipes.append((follow_lists, (nest, freezer.lists(part))))
            else:
                self.recipes.append((build_grid_nest, (nest,)))


class _Freezer(TermFreezer):
    frozen: GridFrozen

    def __init__(self, frozen: GridFrozen, piece: Piece) -> None:
        super().__init__(frozen, piece.stage)
        self.sharing = piece.sharing
        self.parallel = piece.stage.outer[: piece.sharing.parallel]

    def nest(self) -> GridNest:
        stage, sharing, word = self.stage, self.sharing, self.frozen.word
        is_lone = sharing.team == 1
        other = transposed_axis(stage, sharing.parallel) if is_lone else None
        lanes = sharing.lanes if is_lone else 1
        counts = self.counts(self.parallel, lanes) if other is None else self.tiles(other)
        items = math.prod(count.radix for count in counts)
        threads = sharing.team if sharing.team > WARP else BLOCK
        per_block = threads * sharing.packs if is_lone else threads // sharing.team
        self.frozen.grids.append(Grid(ceil_div(items, per_block), threads))
        # Any length of a single axis shares one kernel.
        is_ragged = lanes > 1 and (len(self.parallel) == 1 or self.sizes[self.parallel[-1]] % lanes)
        lane_axes = sorted(self.parallel[-1:] if is_lone else sharing.spread) * (sharing.lanes > 1)
        return GridNest(
            terms=tuple(map(self.term, self.exprs)),
            stores=tuple(map(self.store, interleaved(stage))),
            sizes=tuple(word(self.sizes[axis]) for axis in self.axes),
            outer=tuple(self.axes[axis] for axis in stage.outer),
            sharing=sharing._replace(
                spread=frozenset(self.axes[axis] for axis in sharing.spread),
                resident=frozenset(self.axes[axis] for axis in sharing.resident),
            ),
            threads=threads,
            items=word(items),
            digits=self.digits(counts),
            has_tail=bool(is_ragged) or other is not None,
            runs=tuple(run for axis in lane_axes for run in self.runs(axis)),
            aligned_stores=self.aligned_stores(lane_axes),
            index_type=self.index_type(items),
        )

    def counts(self, axes: Sequence[int], lanes: int) -> list[_Count]:
        """Return a digit for each axis, fastest first. The last axis goes `lanes` at a time."""
        scales = [lanes] + [1] * len(axes)
        pairs = zip(reversed(axes), scales, strict=False)
        return [_Count(axis, ceil_div(self.sizes[axis], scale), scale) for axis, scale in pairs]

    def tiles(self, other: int) -> list[_Count]:
        """Do `counts` so that neighbouring threads cover a patch of the last axis and another."""
        last, lanes = self.parallel[-1], self.sharing.lanes
        rest = [axis for axis in self.parallel[:-1] if axis != other]
        return [
            _Count(last, _TILE_ROW // lanes, lanes, is_literal=True),
            _Count(other, WARP, 1, is_literal=True),
            *self.counts([last], _TILE_ROW),
            *self.counts([*rest, other], WARP),
        ]

    def digits(self, counts: list[_Count]) -> tuple[Digit, ...]:
        digits = []
        for number, (axis, count, scale, is_literal) in enumerate(counts, 1):
            radix: Divisor | int | None = count if is_literal else None
            if number < len(counts) and not is_literal:
                radix = Divisor(*map(self.frozen.word, divisor_integers(count)))
            digits.append(Digit(self.axes[axis], radix, scale))
        return tuple(digits)

    def runs(self, axis: int) -> list[tuple[int, int, Run]]:
        found = []
        for run in load_runs(self.stage, axis):
            (source, index), leader = run[0].attr, self.numbers[run[0]]
            is_plain = not (run[0].inputs or isinstance(source, Quantized))
            is_sure = is_plain and self.trusts(source, index, [axis], len(run), run[0].dtype)
            for phase, load in enumerate(run):
                own = Run(leader, len(run), phase, is_sure)
                found.append((self.numbers[load], self.axes[axis], own))
        return found

    def aligned_stores(self, lane_axes: Sequence[int]) -> frozenset[int]:
        return frozenset(
            number
            for number, (first, *others) in enumerate(interleaved(self.stage))
            if first.scatter is None
            and (axes := [axis for axis in lane_axes if axis in first.axes])
            and self.trusts(first.target, first.index, axes, 1 + len(others), first.value.dtype)
        )

    def trusts(
        self, memory: Memory, index: Affine, axes: list[int], length: int, dtype: DType
    ) -> bool:
        """Say whether a run's accesses are aligned if its memory is, and note that it should be."""
        nbytes = access_bytes(length * self.sharing.lanes, dtype)
        alignments = self.frozen.alignments
        grain = nbytes // dtype.itemsize
        if all(index.stride(axis) == length and is_aligned(index, axis, grain) for axis in axes):
            alignments[memory] = max(alignments.get(memory, 1), nbytes)
            return True
        return False

    def index_type(self, items: int) -> DType:
        indices = [expr.attr[1] for expr in self.exprs if expr.op == "load"]
        indices += [result.index for result in self.stage.results]
        reaches = [
            abs(index.offset) + sum(abs(s) * (self.sizes[axis] - 1) for axis, s in index.strides)
            for index in indices
        ]
        sizes = (self.sizes[axis] for axis in self.axes)
        return int32 if max(items, *reaches, *sizes) < _MOST_NARROW else int64

    def lists(self, follower: Follower) -> Lists:
        frozen, axes = self.frozen, self.stage.outer[self.sharing.parallel :]
        heads, links = map(frozen.memories.index, (follower.heads, follower.links))
        segments, length = map(frozen.word, (follower.segments, follower.length))
        return Lists(heads, links, segments, length, self.digits(self.counts(axes, 1)))

"""Chooses how to scatter in parallel. See `_kernel/gpu/scatter.py` for the two harder ways."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..._core.dtypes import int64
from ..._kernel.gpu import scatter
from ..._kernel.matmul.problem import ceil_div
from ..._kernel.primitives import ADD
from ..affine import Affine
from ..expressions import Expr, Result, Space, Stage, Temporary
from ..stages import read_back, temporary
from .sharing import Piece, among_threads

_MOST_IN_TURN = 32  # Writes that one thread makes in about the time that the other ways take.
_ENOUGH_THREADS = 1 << 15


class Helper(NamedTuple):
    """A hand-written stage, built from the words of its memories and of its first integer."""

    build: Callable[..., None]
    memories: tuple[Temporary, ...]
    integers: tuple[int, ...]
    threads: int


class Follower(NamedTuple):
    """A stage whose inner loops are replaced by following lists."""

    piece: Piece
    heads: Temporary
    links: Temporary
    segments: int
    length: int


Part = Piece | Helper | Follower


def plan_scatter(stage: Stage) -> list[Part]:
    """Return the parts of a stage with one result. Only axes with no stride can collide."""
    space, (result,) = stage.space, stage.results
    assert result.scatter is not None
    owned = tuple(axis for axis in stage.outer if result.index.stride(axis))
    colliding = tuple(axis for axis in stage.outer if axis not in owned)
    dtype = result.value.dtype
    if result.combine is ADD and dtype._is_integer and dtype.itemsize >= 4:
        sharing = among_threads(stage, len(stage.outer)).sharing
        return [Piece(stage, sharing._replace(is_atomic=True))]
    if space.points(colliding) <= _MOST_IN_TURN or space.points(owned) >= _ENOUGH_THREADS:
        return [among_threads(replace(stage, outer=owned + colliding), len(owned))]
    axes = tuple(a for a in stage.outer if a in colliding or a in result.scatter.axes)
    own_part = Affine(0, tuple(pair for pair in result.index.strides if pair[0] in axes))
    key = space.apply(ADD, result.scatter, space.make("index", int64, (), own_part))
    first, keys = _stored(space, axes, key)
    rest = result.index.plus(0, [(axis, -stride) for axis, stride in own_part.strides])
    keyed = replace(stage, results=(replace(result, index=rest, scatter=keys),))
    return [first, *(_last_wins if result.combine is None else _in_order)(keyed, axes)]


def _stored(space: Space, axes: tuple[int, ...], value: Expr) -> tuple[Piece, Expr]:
    """Return a stage that puts a value in a new temporary, and the load that reads it back."""
    result = Result(temporary(space, axes, value.dtype), space.dense(axes), value, frozenset(axes))
    return among_threads(Stage(space, axes, (result,)), len(axes)), read_back(space, result)


def _cleared(space: Space, count: int) -> tuple[Piece, Temporary]:
    piece, load = _stored(space, (space.axis(count),), space.make("index", int64, (), Affine()))
    return piece, load.attr[0]


def _last_wins(stage: Stage, axes: tuple[int, ...]) -> list[Part]:
    space, (result,) = stage.space, stage.results
    assert result.scatter is not None
    count, slots, dense = space.points(axes), temporary(space, axes, int64), space.dense(axes)
    bits = (count + count // 2).bit_length()
    clear, table = _cleared(space, 1 << bits)
    claim = Helper(scatter.claim, (result.scatter.attr[0], table, slots), (count, bits), count)
    slot = space.make("load", int64, (), (slots, dense))
    winner = space.make("load", int64, [slot], (table, Affine()))
    item = space.make("index", int64, (), dense)
    offset = space.apply(scatter.UNLESS_OVERWRITTEN, winner, item, result.scatter)
    last = replace(stage, results=(replace(result, scatter=offset),))
    return [clear, claim, among_threads(last, len(stage.outer))]


def _in_order(stage: Stage, axes: tuple[int, ...]) -> list[Part]:
    """Linking takes a step for each item of a segment, and following, for each segment."""
    space, keys = stage.space, stage.results[0].scatter
    assert keys is not None
    count, links = space.points(axes), temporary(space, axes, int64)
    length = 2 * math.isqrt(count)
    bits, segments = length.bit_length(), ceil_div(count, length)
    clear, heads = _cleared(space, segments << bits)
    link = Helper(scatter.link, (keys.attr[0], heads, links), (count, bits, length), segments)
    parallel = (space.axis(1 << bits), *(axis for axis in stage.outer if axis not in axes))
    result = replace(stage.results[0], axes=frozenset(parallel + axes))
    piece = among_threads(Stage(space, parallel + axes, (result,)), len(parallel))
    if len(parallel) == 1:  # Each hash has its own list, so they cannot share a thread.
        piece = Piece(piece.stage, piece.sharing._replace(lanes=1))
    return [clear, link, Follower(piece, heads, links, segments, length)]

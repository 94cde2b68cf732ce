"""Element offsets as functions of loop positions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .._core.layout import Shape, Strides


class Affine(NamedTuple):
    """`offset` plus the sum of stride times position. Axes are sorted, and no stride is 0."""

    offset: int = 0
    strides: tuple[tuple[int, int], ...] = ()

    @property
    def axes(self) -> frozenset[int]:
        return frozenset([axis for axis, _ in self.strides])

    def stride(self, axis: int) -> int:
        for own, stride in self.strides:
            if own == axis:
                return stride
        return 0

    def plus(self, offset: int = 0, strides: Iterable[tuple[int, int]] = ()) -> Affine:
        totals = dict(self.strides)
        for axis, stride in strides:
            totals[axis] = totals.get(axis, 0) + stride
        return Affine(self.offset + offset, tuple(sorted(p for p in totals.items() if p[1])))

    def substitute(self, axis: int, position: Affine) -> Affine:
        scale = self.stride(axis)
        scaled = [(other, scale * stride) for other, stride in position.strides]
        return self.plus(scale * position.offset, [(axis, -scale), *scaled])

    def numbers_all(self, numel: int, sizes: Sequence[int]) -> bool:
        """Say whether each offset from 0 to `numel` comes up exactly once."""
        reached = 1
        for axis, stride in sorted(self.strides, key=lambda pair: pair[1]):
            if stride != reached:
                return False
            reached *= sizes[axis]
        return self.offset == 0 and reached == numel


class NotAffine(Exception):
    """An index has no affine form. It might have, if `axis` were split into runs of `period`."""

    def __init__(self, split: tuple[int, int] | None = None) -> None:
        self.split = split


def remap(index: Affine, shape: Shape, old: Strides, new: Strides, sizes: Sequence[int]) -> Affine:
    """Return where the element at `index` under strides `old` is under strides `new`.

    The old strides are positive and do not overlap. This is how a view passes through an op.
    """
    dims: list[tuple[int, int, int]] = []  # (size, old stride, new stride), slowest first.
    for before, size, after in sorted(zip(old, shape, new, strict=True), reverse=True):
        if size == 1:
            continue
        if dims and dims[-1][1:] == (before * size, after * size):
            size *= dims.pop()[0]
        dims.append((size, before, after))

    def locate(offset: int) -> list[int]:
        coordinates = []
        for size, stride, _ in dims:
            coordinate, offset = divmod(offset, stride)
            if not 0 <= coordinate < size:
                raise NotAffine
            coordinates.append(coordinate)
        if offset:
            raise NotAffine
        return coordinates

    def placed(coordinates: Sequence[int]) -> int:
        return sum(each * dim[2] for each, dim in zip(coordinates, dims, strict=True))

    origin = locate(index.offset)
    moves = {
        axis: [b - a for a, b in zip(origin, locate(index.offset + stride), strict=True)]
        for axis, stride in index.strides
    }
    for dim, (size, _, _) in enumerate(dims):
        steps = {axis: move[dim] for axis, move in moves.items() if move[dim]}
        reaches = [step * (sizes[axis] - 1) for axis, step in steps.items()]
        lowest, highest = sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0)
        if origin[dim] + lowest < 0 or origin[dim] + highest >= size:
            raise NotAffine(_helpful_split(size, steps, sizes))
    return Affine(placed(origin)).plus(0, [(axis, placed(move)) for axis, move in moves.items()])


def _helpful_split(
    size: int, steps: Mapping[int, int], sizes: Sequence[int]
) -> tuple[int, int] | None:
    for axis, step in steps.items():
        period, remainder = divmod(size, abs(step))
        if not remainder and 1 < period < sizes[axis] and sizes[axis] % period == 0:
            return axis, period
    return None

"""Copies part of an operand into panels, which a tile reads from start to end."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

from ..builder import Builder, Pointer, Value, minimum
from .grid import is_unit, load_wide

Depth = TypeVar("Depth", int, Value)

CACHE_LINE = 64
_LARGEST_SQUARE = 8
_STEPS_AHEAD = 8  # Steps lie too far apart for the processor to foresee them.


class Panels(NamedTuple):
    """Lines of an operand (rows of `a`, or columns of `b`), to be read `width` at a time."""

    first: Pointer
    lines: Value
    width: int
    line_stride: Value
    depth_stride: Value
    # Packed panels follow one another, this far apart for each line that they hold.
    pitch: Value | None = None

    def panel(self, line: Value) -> Pointer:
        """Return the panel that begins at a multiple of `width`, or overlaps to end in bounds."""
        if self.pitch is not None:
            return self.first + line * self.pitch
        return self.first + minimum(line, self.lines - self.width) * self.line_stride

    def at(self, line: Value, step: Value) -> list[Pointer]:
        """Return where each line of a panel has the element at some depth."""
        lines = [self.panel(line) + self.line_stride * n for n in range(self.width)]
        return [each + step * self.depth_stride for each in lines]


def packed_pitch(depth: Depth) -> Depth:
    """Return a line's room. With an even pitch, the panels would compete for a few cache sets."""
    return depth | 1


def pack(k: Builder, source: Panels, depth: Value, memory: Pointer) -> Panels:
    """Copy `depth` elements of each line to `memory`, widened."""
    width = source.width
    packed = Panels(memory, source.lines, width, k.const(1), k.const(width), packed_pitch(depth))
    done = k.const(0)
    if is_unit(source.depth_stride) and not is_unit(source.line_stride):
        side = min(k.target.lanes(memory.dtype), _LARGEST_SQUARE)
        done = depth & -side
        count = min(side, width)
        # A few lines at a time, from end to end, are what memory delivers fastest.
        with k.loop(0, source.lines, width) as line, k.loop(0, width, count) as group:
            first = minimum(group, width - count)
            origin = source.panel(line) + first * source.line_stride
            with k.loop(0, done, side) as step:
                places = [origin + source.line_stride * n + step for n in range(count)]
                for place in places:
                    (place + source.line_stride * count).prefetch()
                lines = [load_wide(place, side) for place in places]
                target = packed.panel(line) + first + step * width
                for n, vector in enumerate(transposed(lines + lines[-1:] * (side - count))):
                    (target + n * width).store(vector.shuffle(range(count)))
    with k.loop(done, depth) as step, k.loop(0, source.lines, width) as line:
        at = source.panel(line) + step * source.depth_stride
        for n in range(0, width, CACHE_LINE // at.dtype.itemsize):
            (at + source.depth_stride * _STEPS_AHEAD + n).prefetch()
        (packed.panel(line) + step * width).store(load_wide(at, width, source.line_stride))
    return packed


def transposed(square: list[Value]) -> list[Value]:
    """Exchange the off-diagonal quarters of the square, then those of each quarter, and so on."""
    side = len(square)
    half = side // 2
    while half:
        upper = [side + lane - half if lane & half else lane for lane in range(side)]
        lower = [pick + half for pick in upper]
        square = [
            square[line & ~half].shuffle(lower if line & half else upper, square[line | half])
            for line in range(side)
        ]
        half //= 2
    return square

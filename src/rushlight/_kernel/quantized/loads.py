"""Loads quantized elements as float32, through something that acts like a pointer."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..._core.dtypes import float32, int32, uint8
from ..builder import Builder, Pointer, Value, first_lanes, minimum, where
from .schemes import BlockScheme, ChannelScheme, Codes, Scheme


class Source(NamedTuple):
    """Where a kernel's arguments describe quantized elements.

    `addresses` are the words that point at the blocks, or at the codes, scales and zero points.
    `integers` are the words that hold the first element's number, the run and the channel count;
    a block scheme has only the first.
    """

    scheme: Scheme
    addresses: tuple[int, ...]
    integers: tuple[int, ...]

    def pointer(self, k: Builder) -> DecodingPointer:
        return DecodingPointer(self, k.argument(self.integers[0]))


def source_at(scheme: Scheme, first_address: int, first_integer: int) -> Source:
    addresses = range(first_address, first_address + scheme.parts)
    integers = range(first_integer, first_integer + scheme.integers)
    return Source(scheme, tuple(addresses), tuple(integers))


class DecodingPointer:
    """An element's number. A whole vector is decoded at once if its lanes share their scales."""

    dtype = float32

    def __init__(self, source: Source, element: Value) -> None:
        self.source, self.element, self.builder = source, element, element.builder

    def __add__(self, elements: Value | int) -> DecodingPointer:
        return DecodingPointer(self.source, self.element + elements)

    def prefetch(self) -> None:
        """Do nothing: finding the bytes would cost more than it saves."""

    def block(self, scheme: BlockScheme) -> Pointer:
        """Return the start of the block that holds the element."""
        number = self.element >> (scheme.block.bit_length() - 1)
        return self.builder.pointer(self.source.addresses[0], uint8) + number * scheme.block_bytes

    def code(self, scheme: ChannelScheme) -> Pointer:
        return self.builder.pointer(self.source.addresses[0], scheme.codes) + self.element

    def channel(self, scheme: ChannelScheme) -> tuple[Value, Value | int]:
        """Return the scale and the zero point of the element's channel."""
        k, addresses = self.builder, self.source.addresses
        run, channels = map(k.argument, self.source.integers[1:])
        number = self.element // run % channels
        scale = (k.pointer(addresses[1], float32) + number).load()
        if not scheme.has_zero_points:
            return scale, 0
        return scale, (k.pointer(addresses[2], int32) + number).load()

    def load(self, lanes: int = 1, count: Value | None = None, stride: Value | int = 1) -> Value:
        k, scheme = self.builder, self.source.scheme
        step = k.value(stride)

        def one_by_one() -> Value:
            last = None if count is None else count - 1
            return self._lane_by_lane(
                lanes, lambda lane: step * (lane if last is None else minimum(lane, last))
            )

        if lanes > 1 and not (step.op == "const" and step.attr == 1 and lanes.bit_count() == 1):
            return one_by_one()
        if isinstance(scheme, BlockScheme):
            values, is_wrong = self._from_blocks(scheme, lanes, count)
        else:
            codes = self.code(scheme).load(lanes, count).convert(int32)
            values = Codes(codes, *self.channel(scheme)).values()
            run = k.argument(self.source.integers[1])
            is_wrong = self.element % run + (lanes if count is None else count) > run
        if lanes == 1:
            return values
        result = k.variable(values)
        with k.when(is_wrong):
            result.set(one_by_one())
        return result.get()

    def _from_blocks(
        self, scheme: BlockScheme, lanes: int, count: Value | None
    ) -> tuple[Value, Value]:
        """Decode from the aligned place at or before the element, and say if that is elsewhere."""
        width = min(lanes, scheme.run)
        pieces = []
        for start in range(0, lanes, width):
            here = self + (start if count is None or not start else minimum(count - 1, start))
            position = here.element & (scheme.block - width)
            pieces.append(scheme.read(here.block(scheme), position, width, int32).values())
        return joined(pieces), (self.element & (width - 1)).ne(0)

    def gather(self, offsets: Value, count: Value | None = None) -> Value:
        lanes = offsets.lanes
        if lanes == 1:
            return (self + offsets).load()
        if count is not None:
            offsets = where(first_lanes(count, lanes), offsets, offsets.shuffle([0]))
        waiting = self.builder.variable(offsets)

        def next_offset(lane: Value) -> Value:
            current = waiting.get()
            waiting.set(current.shuffle(range(1, lanes + 1)))
            return current.shuffle([0])

        return self._lane_by_lane(lanes, next_offset)

    def _lane_by_lane(self, lanes: int, offset_of: Callable[[Value], Value]) -> Value:
        """Decode in a real loop, since a copy of the decoder for each lane is slow to compile."""
        k = self.builder
        result = k.variable(k.const(0, float32, lanes))
        with k.loop(0, lanes) as lane:
            value = (self + offset_of(lane)).load().splat(lanes)
            result.set(result.get().shuffle(range(1, lanes + 1), value))
        return result.get()


def joined(pieces: list[Value]) -> Value:
    """Return one vector with the lanes of a power of two of equal ones."""
    while len(pieces) > 1:
        both = range(2 * pieces[0].lanes)
        pieces = [a.shuffle(both, b) for a, b in zip(pieces[::2], pieces[1::2], strict=True)]
    return pieces[0]

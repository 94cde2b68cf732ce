"""The byte layouts of quantized elements.

A block scheme keeps its scales among its codes, as ggml does. A channel scheme keeps one byte for
each element, and its scales and zero points in arrays of their own.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..._core.dtypes import DType, float16, float32, int8, int32, uint8, uint16
from ..builder import Pointer, Value, where
from ..casts import cast

Position = Value | int


class Codes(NamedTuple):
    """Elements whose values are `(integers - zero) * scale + bias`, rounded step by step."""

    integers: Value
    scale: Value
    zero: Position = 0
    bias: Value | None = None

    def centred(self) -> Value:
        return (self.integers - self.zero).convert(float32)

    def values(self) -> Value:
        scaled = self.centred() * self.scale
        return scaled if self.bias is None else scaled + self.bias


@dataclass(frozen=True, eq=False)
class BlockScheme:
    """`read(block, position, lanes, dtype)` gives codes as int8 or int32.

    The position is a multiple of `lanes`, which is a power of two no greater than `run`.
    """

    name: str
    block: int
    block_bytes: int
    run: int
    read: Callable[[Pointer, Position, int, DType], Codes]
    has_signed_codes: bool = False  # Otherwise they are from 0 to 127.
    has_one_scale_in_32: bool = True

    parts = 1
    integers = 1


@dataclass(frozen=True, eq=False)
class ChannelScheme:
    """Element `i` belongs to channel `i // run % channels`, for a tensor's own two numbers."""

    name: str
    codes: DType
    has_zero_points: bool

    has_signed_codes = has_one_scale_in_32 = True
    integers = 3

    @property
    def parts(self) -> int:
        return 2 + self.has_zero_points


Scheme = BlockScheme | ChannelScheme


def _half(place: Pointer) -> Value:
    return cast(place.cast(float16).load(), float32)


def _bits(place: Pointer, lanes: int, dtype: DType, shift: Position, count: int) -> Value:
    """Return `count` bits from each of some bytes."""
    amount = shift if isinstance(shift, int) else shift.convert(dtype)
    return (place.load(lanes).convert(dtype) >> amount) & ((1 << count) - 1)


def _nibbles(start: Pointer, position: Position, half: int, lanes: int, dtype: DType) -> Value:
    """Each `half` bytes hold that many codes in their low bits, and as many again in their high."""
    log = half.bit_length() - 1
    place = start + ((position >> (log + 1)) * half + (position & (half - 1)))
    return _bits(place, lanes, dtype, ((position >> log) & 1) * 4, 4)


def _fifth_bits(start: Pointer, position: Position, lanes: int, dtype: DType) -> Value:
    """Return 16 or 0 for each code, from a mask of 32 bits."""
    k = start.builder
    mask = (start.cast(uint16) + (position >> 4)).load().convert(int32)
    shifts = k.iota(lanes, int32) + k.value(position & 15).convert(int32)
    return (((mask >> shifts) & 1) << 4).convert(dtype)


def _q8_0(block: Pointer, position: Position, lanes: int, dtype: DType) -> Codes:
    return Codes((block.cast(int8) + 2 + position).load(lanes).convert(dtype), _half(block))


def _q4_0(block: Pointer, position: Position, lanes: int, dtype: DType) -> Codes:
    return Codes(_nibbles(block + 2, position, 16, lanes, dtype), _half(block), 8)


def _q4_1(block: Pointer, position: Position, lanes: int, dtype: DType) -> Codes:
    return Codes(_nibbles(block + 4, position, 16, lanes, dtype), _half(block), 0, _half(block + 2))


def _five_bits(start: Pointer, position: Position, lanes: int, dtype: DType) -> Value:
    low = _nibbles(start + 4, position, 16, lanes, dtype)
    return low | _fifth_bits(start, position, lanes, dtype)


def _q5_0(block: Pointer, position: Position, lanes: int, dtype: DType) -> Codes:
    return Codes(_five_bits(block + 2, position, lanes, dtype), _half(block), 16)


def _q5_1(block: Pointer, position: Position, lanes: int, dtype: DType) -> Codes:
    return Codes(_five_bits(block + 4, position, lanes, dtype), _half(block), 0, _half(block + 2))


def _with_six_bit_scales(block: Pointer, position: Position, integers: Value) -> Codes:
    """Each run of 32 has a scale and a minimum, as multiples of the block's two halves.

    Of twelve bytes, the first eight hold those of runs 0 to 3, below the top bits of runs 4 to 7.
    """
    run = position >> 5
    scale, minimum, low = ((block + (4 + n + (run & 3))).load().convert(int32) for n in (0, 4, 8))
    early = scale & 63, minimum & 63
    late = (low & 15) | ((scale >> 6) << 4), (low >> 4) | ((minimum >> 6) << 4)
    if isinstance(run, int):
        scale, minimum = early if run < 4 else late
    else:
        scale, minimum = (where(run < 4, *pair) for pair in zip(early, late, strict=True))
    bias = -(_half(block + 2) * minimum.convert(float32))
    return Codes(integers, _half(block) * scale.convert(float32), 0, bias)


def _q4_k(block: Pointer, position: Position, lanes: int, dtype: DType) -> Codes:
    return _with_six_bit_scales(block, position, _nibbles(block + 16, position, 32, lanes, dtype))


def _q5_k(block: Pointer, position: Position, lanes: int, dtype: DType) -> Codes:
    high = _bits(block + 16 + (position & 31), lanes, dtype, position >> 5, 1)
    integers = _nibbles(block + 48, position, 32, lanes, dtype) | (high << 4)
    return _with_six_bit_scales(block, position, integers)


def _q6_k(block: Pointer, position: Position, lanes: int, dtype: DType) -> Codes:
    place = block + 128 + ((position >> 7) * 32 + (position & 31))
    high = _bits(place, lanes, dtype, ((position >> 5) & 3) * 2, 2)
    scale = (block.cast(int8) + 192 + (position >> 4)).load().convert(float32)
    integers = _nibbles(block, position, 64, lanes, dtype) | (high << 4)
    return Codes(integers, _half(block + 208) * scale, 32)


BLOCK_SCHEMES = {
    scheme.name: scheme
    for scheme in (
        BlockScheme("q8_0", 32, 34, 32, _q8_0, has_signed_codes=True),
        BlockScheme("q4_0", 32, 18, 16, _q4_0),
        BlockScheme("q4_1", 32, 20, 16, _q4_1),
        BlockScheme("q5_0", 32, 22, 16, _q5_0),
        BlockScheme("q5_1", 32, 24, 16, _q5_1),
        BlockScheme("q4_k", 256, 144, 32, _q4_k),
        BlockScheme("q5_k", 256, 176, 32, _q5_k),
        BlockScheme("q6_k", 256, 210, 16, _q6_k, has_one_scale_in_32=False),
    )
}
CHANNEL_SCHEMES = {
    scheme.name: scheme
    for scheme in (
        ChannelScheme("int8", int8, has_zero_points=False),
        ChannelScheme("qint8", int8, has_zero_points=True),
        ChannelScheme("quint8", uint8, has_zero_points=True),
    )
}

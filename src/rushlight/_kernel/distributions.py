"""Turns blocks of random bits into samples."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from .._core.dtypes import DType, bool_, float32, float64, int32, int64, uint32, uint64
from .builder import Builder, Value, fma, maximum, minimum, where
from .casts import cast
from .maths import coefficients
from .maths.common import bits_of, odd_series, sqrt
from .maths.logarithm import decompose_normal, log1p_reduced
from .philox import WORD, Words, block
from .primitives import Primitive
from .routine import Routine, Work

BLOCK_COST = 160


class Sampler:
    """A distribution, which makes `count` samples of one type from each block.

    `transform(words, *parameters)` builds them. Parameters arrive as int64, and a float as the bits
    of a float64. Primitive `n` gives a block's sample `n`, from the key, the counter and the
    parameters; the builder shares their arithmetic, so together they cost one block.
    `any_of` takes that number first, and after the counter, how many blocks further on to go.
    """

    def __init__(
        self, name: str, transform: Callable[..., Sequence[Value]], dtype: DType, count: int
    ) -> None:
        self.name, self.transform, self.count = name, transform, count
        self.primitives = [
            Primitive(name, partial(self._sample, n), cost=BLOCK_COST // count, result=dtype)
            for n in range(count)
        ]
        self.any_of = Primitive(name, self._any_of, cost=BLOCK_COST, result=dtype)

    def _sample(self, number: int, key: Value, counter: Value, *parameters: Value) -> Value:
        return self.transform(block(key, counter), *parameters)[number]

    def _any_of(self, number: Value, key: Value, counter: Value, on: Value, *rest: Value) -> Value:
        result, *others = self.transform(block(key, counter + on), *rest)
        for own, other in enumerate(others, 1):
            result = where(number.eq(own), other, result)
        return result


def advance(k: Builder, parameter_count: int) -> None:
    """Do the prim `draw`, given the parameters, its result, the stream's words and the blocks."""
    drawn, words = (k.pointer(parameter_count + number, int64) for number in range(2))
    key, first = words.load(), (words + 1).load()
    (words + 1).store(first + k.argument(parameter_count + 2))
    for place, word in enumerate((key, first, *map(k.argument, range(parameter_count)))):
        (drawn + place).store(word)


def fill(k: Builder, sampler: Sampler, dtype: DType, parameter_count: int) -> None:
    """Write a few samples, given what was drawn, the target and its length."""
    drawn, target, length = k.pointer(0, int64), k.pointer(1, dtype), k.argument(2)
    key, first, *parameters = ((drawn + place).load() for place in range(2 + parameter_count))
    lanes, count = k.target.lanes(uint32), sampler.count
    interleaved = [number * lanes + lane for lane in range(lanes) for number in range(count)]
    with k.loop(0, length, lanes * count) as start:
        counters = first + (start >> (count.bit_length() - 1)) + k.iota(lanes)
        samples = _concatenated(sampler.transform(block(key, counters), *parameters))
        wanted = minimum(length - start, lanes * count)
        (target + start).store(cast(samples.shuffle(interleaved), dtype), wanted)


def _concatenated(vectors: Sequence[Value]) -> Value:
    """Join vectors, whose number is a power of two."""
    if len(vectors) == 1:
        return vectors[0]
    half = len(vectors) // 2
    front, back = _concatenated(vectors[:half]), _concatenated(vectors[half:])
    return front.shuffle(range(2 * front.lanes), back)


def as_real(parameter: Value, dtype: DType) -> Value:
    return parameter.bitcast(float64).convert(dtype)


def even_units(words: Words, dtype: DType) -> list[Value]:
    """Return floats that are evenly spaced from 0 up to 1, at the type's full precision."""
    if dtype is float32:
        return [
            (word.convert(uint32) >> 8).convert(int32).convert(dtype) * 2.0**-24 for word in words
        ]
    units = []
    for pair in (words[:2], words[2:]):
        high, low = (
            (w >> n).convert(int32).convert(dtype) for w, n in zip(pair, (5, 6), strict=True)
        )
        units.append(fma(high, 2.0**-27, low * 2.0**-53))
    return units


def open_units(words: Words, dtype: DType) -> list[Value]:
    """Return floats strictly between 0 and 1. No word's lowest bit is used."""
    if dtype is float64:
        return [maximum(unit, 2.0**-54) for unit in even_units(words, dtype)]
    # Small floats have room for more bits, and those lengthen the tails.
    wholes = [(word.convert(uint32) >> 1).convert(int32).convert(dtype) for word in words]
    return [minimum(fma(whole, 2.0**-31, 2.0**-32), 1 - 2.0**-24) for whole in wholes]


def log_unit(unit: Value) -> Value:
    """Do `maths.log` without its branch for unusual numbers, which the builder could not share."""
    exponent, rest = decompose_normal(unit)
    return fma(exponent, math.log(2), log1p_reduced(rest))


def half_turn(unit: Value) -> tuple[Value, Value]:
    """Return the cosine and sine of `pi * unit`."""
    angles = (0.5 - unit) * math.pi, minimum(unit, 1.0 - unit) * math.pi
    return odd_series(angles[0], coefficients.SIN), odd_series(angles[1], coefficients.SIN)


def _uniform(dtype: DType, words: Words, *parameters: Value) -> list[Value]:
    low, span, highest = (as_real(parameter, dtype) for parameter in parameters)
    return [minimum(unit * span + low, highest) for unit in even_units(words, dtype)]


def _normal(dtype: DType, words: Words, mean: Value, deviation: Value) -> list[Value]:
    """Use the Box-Muller transform, with half a turn for the angle and a spare bit for the side."""
    units, samples = open_units(words, dtype), []
    for distance, angle, spare in zip(units[::2], units[1::2], words[::2], strict=False):
        radius, (cosine, sine) = sqrt(log_unit(distance) * -2.0), half_turn(angle)
        bits = bits_of(sine)
        side = spare.convert(bits.dtype) << (dtype._bits - 1)
        samples += [radius * cosine, radius * (bits ^ side).bitcast(dtype)]
    return [sample * as_real(deviation, dtype) + as_real(mean, dtype) for sample in samples]


def _exponential(dtype: DType, words: Words, rate: Value) -> list[Value]:
    return [log_unit(unit) / -as_real(rate, dtype) for unit in open_units(words, dtype)]


def _cauchy(dtype: DType, words: Words, median: Value, scale: Value) -> list[Value]:
    ratios = [cosine / sine for cosine, sine in map(half_turn, open_units(words, dtype))]
    return [ratio * as_real(scale, dtype) + as_real(median, dtype) for ratio in ratios]


def _scaled(words: Sequence[Value], last: Value) -> Value:
    """Read words as a fraction, lowest first, and return it times `last + 1`, rounded down."""
    last = last.convert(uint64)
    carry = last.like(0)
    for word in words:
        low = word * (last & WORD) + word + (carry & WORD)
        carry = word * (last >> 32) + (low >> 32) + (carry >> 32)
    return carry.convert(int64)


def _integers(width: int, words: Words, low: Value, last: Value) -> list[Value]:
    if width < 4:  # Knowing that the upper half is 0 saves half of the multiplications.
        last &= WORD
    return [_scaled(words[start : start + width], last) + low for start in range(0, 4, width)]


def _bits(words: Words) -> list[Value]:
    return [(low | (high << 32)).convert(int64) for low, high in (words[:2], words[2:])]


def _bernoulli(words: Words, threshold: Value) -> list[Value]:
    return [word.convert(int64) < threshold for word in words]


def _for_floats(name: str, transform: Callable[..., Sequence[Value]]) -> dict[DType, Sampler]:
    return {
        dtype: Sampler(name, partial(transform, dtype), dtype, 16 // dtype.itemsize)
        for dtype in (float32, float64)
    }


UNIFORM = _for_floats("uniform", _uniform)
NORMAL = _for_floats("normal", _normal)
EXPONENTIAL = _for_floats("exponential", _exponential)
CAUCHY = _for_floats("cauchy", _cauchy)
BITS = Sampler("bits", _bits, int64, 2)
BERNOULLI = Sampler("bernoulli", _bernoulli, bool_, 4)
# By the most bits that a range may have. Each draws at least 24 more than that, so telling the
# likeliest value from the least likely would take some 2**56 samples.
INTEGERS = {
    bits: Sampler("randint", partial(_integers, width), int64, 4 // width)
    for bits, width in ((8, 1), (32, 2), (64, 4))
}


def shuffle_partner(position: Value) -> Value:
    """Return the place, up to its own, that `shuffle` swaps a position with."""
    bits = (position.builder.pointer(0, uint64) + position).load()
    return _scaled((bits & WORD, bits >> 32), position)


def plan_shuffle(count: int) -> Routine:
    return Routine(((shuffle, ()),), (Work(1),), (count,))


def shuffle(k: Builder) -> None:
    """Write a permutation by Fisher and Yates's method, given bits, target and length."""
    target = k.pointer(1, int64)
    with k.loop(0, k.argument(2)) as position:
        chosen = target + shuffle_partner(position)
        (target + position).store(chosen.load())
        chosen.store(position)

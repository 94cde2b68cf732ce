"""Makes new tensors of samples, for the public ops to share. Specs here are dense."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from functools import lru_cache, partial
from operator import index

import numpy as np

from ..._core import dtypes, layout
from ..._core.dtypes import Array, DType, float64, int64, widened
from ..._core.quiet import quietly
from ..._core.spec import Spec, spec_of
from ..._kernel import distributions
from ..._kernel.casts import cast_array
from ..._kernel.distributions import Sampler
from ..._kernel.primitives import Primitive
from ..._prims import Tensor, apply, cast, check_none, copy, empty, positions, view, view_with
from ..._prims import random as prims
from ..checks import check_floating, check_real
from ..precision import LARGEST, SIGNIFICANT_BITS, widen
from .generator import Generator, stream_of


def _refuse(rule: str, values: Array, is_invalid: Array) -> None:
    raise RuntimeError(f"{rule}, but one is {values[is_invalid][0].item()}")


def check_all(rule: str, values: Tensor, is_valid: Tensor) -> None:
    is_invalid = ~is_valid
    check_none(is_invalid, partial(_refuse, rule), widen(values), is_invalid)


def float_bits(*numbers: float) -> tuple[int, ...]:
    """Return floats as a sampler takes them. As floats, they would promote its counter."""
    try:
        return struct.unpack(f"{len(numbers)}q", struct.pack(f"{len(numbers)}d", *numbers))
    except struct.error:
        raise TypeError(f"the parameters must be real numbers, but are {numbers}") from None


def sample(
    sampler: Sampler, spec: Spec, parameters: Sequence[int], generator: Generator | None
) -> Tensor:
    """Return a real tensor that holds the generator's next samples, in memory order."""
    stream, blocks = stream_of(generator), -(-spec.numel // sampler.count)
    if not blocks:
        return empty(spec)
    drawn = prims.draw(*parameters, stream=stream, blocks=blocks)
    return prims.sample(drawn, sampler=sampler, spec=spec)


def sample_floats(
    samplers: dict[DType, Sampler],
    spec: Spec,
    parameters: Sequence[int],
    generator: Generator | None,
) -> Tensor:
    """Do `sample` with the sampler that suits a float type. Complex parts are sampled alike."""
    dtype = spec.dtype
    if dtype.is_complex:
        reals = spec_of(dtype.to_real(), (2 * spec.numel,))
        return view_with(sample_floats(samplers, reals, parameters, generator), spec)
    check_floating(dtype)
    return sample(samplers[widened(dtype)], spec, parameters, generator)


def by_element(sampler: Primitive, generator: Generator | None, *parameters: Tensor) -> Tensor:
    """Return a float64 sample for each element of some parameters, from `_kernel/rejection.py`."""
    shape = layout.broadcast_shapes(*[each._spec.shape for each in parameters])
    count = math.prod(shape)
    drawn = prims.draw(stream=stream_of(generator), blocks=count)
    key, first = view(drawn, (), ()), view(drawn, (), (), 1)
    counters = view(positions(count) + first, shape, None)
    return apply(sampler, key, counters, *[cast(each, float64).view(int64) for each in parameters])


def _with_predecessor(number: float, dtype: DType) -> tuple[float, float]:
    """Round a number to a float type. Return that, and the type's next number down."""
    rounded = quietly(cast_array, np.array([number]), float64, dtype)
    (bits,) = rounded.view(f"u{dtype.itemsize}").tolist()
    sign = 1 << (dtype._bits - 1)
    pair = np.array(
        [bits, bits - 1 if 0 < bits < sign else (bits | sign) + 1], f"u{dtype.itemsize}"
    )
    value, below = quietly(cast_array, pair.view(dtype._numpy), dtype, float64).tolist()
    return value, below


@lru_cache(maxsize=256)
def _uniform_parameters(low: float, high: float, dtype: DType) -> tuple[int, ...]:
    """Return the lowest sample, the width of the range, and the highest sample."""
    if not low <= high:
        raise RuntimeError(f"the range must not end before it starts, but is from {low} to {high}")
    largest = _with_predecessor(math.inf, dtype)[1]
    if max(-low, high, high - low) > largest:
        raise RuntimeError(f"the range from {low} to {high} exceeds {dtype}'s limit of {largest}")
    lowest, (end, highest) = _with_predecessor(low, dtype)[0], _with_predecessor(high, dtype)
    return float_bits(lowest, end - lowest, max(highest, lowest))


def uniform(spec: Spec, low: float, high: float, generator: Generator | None) -> Tensor:
    dtype = spec.dtype.to_real()
    check_floating(dtype)
    parameters = _uniform_parameters(float(low), float(high), dtype)
    return sample_floats(distributions.UNIFORM, spec, parameters, generator)


def normal(spec: Spec, mean: float, std: float, generator: Generator | None) -> Tensor:
    if not std >= 0:
        raise RuntimeError(f"std must not be negative, but is {std}")
    deviation = std * math.sqrt(0.5) if spec.dtype.is_complex else std
    return sample_floats(distributions.NORMAL, spec, float_bits(mean, deviation), generator)


def chance(p: float) -> int:
    """Return a probability as the Bernoulli sampler takes it."""
    return round(float(p) * 2**32)


def successes(spec: Spec, p: float | Tensor, generator: Generator | None) -> Tensor:
    """Return a tensor whose elements are 1 with probability `p`, or else 0."""
    check_real(spec.dtype)
    if isinstance(p, Tensor):
        p._spec.broadcast_to(spec.shape)
        check_floating(p._spec.dtype)
        check_all("a probability must be from 0 to 1", p, (p >= 0) & (p <= 1))
        units = spec_of(widened(p._spec.dtype), spec.shape, spec.strides)
        return copy(uniform(units, 0, 1, generator) < p, spec)
    if not 0 <= p <= 1:
        raise RuntimeError(f"p must be from 0 to 1, but is {p}")
    return sample(distributions.BERNOULLI, spec, (chance(p),), generator)


def last_countable(dtype: DType) -> int:
    """Return how far a type can count from 0 without skipping a number."""
    check_real(dtype)
    return 1 << SIGNIFICANT_BITS[dtype] if dtype.is_floating_point else int(dtype._highest)


def _exact_below(number: int, dtype: DType) -> int:
    """Round down to what a float type can hold, so that no sample is rounded out of its range."""
    lost = max(abs(number).bit_length() - SIGNIFICANT_BITS[dtype], 0)
    return number >> lost << lost


def whole_numbers(spec: Spec, low: int, high: int | None, generator: Generator | None) -> Tensor:
    """Return numbers from `low` up to `high`, or else through all that the type can count."""
    dtype, first = spec.dtype, index(low)
    check_real(dtype)
    last = last_countable(dtype) if high is None else index(high) - 1
    lowest, highest = max(dtype._lowest, int64._lowest), dtype._highest
    if dtype.is_floating_point:
        highest = min(int(LARGEST[dtype]), int64._highest)
        lowest = max(-int(LARGEST[dtype]), lowest)
    if first < lowest or last > highest:
        raise RuntimeError(
            f"the range from {first} to {last} is out of bounds for {dtype}, which allows "
            f"{lowest} to {highest}"
        )
    if dtype.is_floating_point:
        first, last = -_exact_below(-first, dtype), _exact_below(last, dtype)
    if first > last:
        raise RuntimeError(f"{dtype} has no whole number from {low} up to but not including {high}")
    sampler = next(s for bits, s in distributions.INTEGERS.items() if last - first < 1 << bits)
    parameters = dtypes.wrap(first, int64), dtypes.wrap(last - first, int64)
    return sample(sampler, spec, parameters, generator)

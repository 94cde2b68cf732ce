"""Makes new tensors of samples, for the public ops to share. Specs here are dense."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from operator import index

import numpy as np

from ..._core import dtypes
from ..._core.dtypes import DType, float64, int64, widened
from ..._core.quiet import quietly
from ..._core.settings import settings
from ..._core.spec import Spec, spec_of
from ..._kernel import distributions
from ..._kernel.casts import cast_array
from ..._kernel.distributions import Sampler
from ..._kernel.primitives import ADD
from ..._kernel.routine import Routine, Work
from ..._prims import (
    Tensor,
    apply,
    assemble,
    copy,
    empty,
    from_array,
    positions,
    view,
    view_with,
)
from ..._prims.legacy import run_routine
from ..checks import check_floating, check_real
from ..precision import LARGEST, SIGNIFICANT_BITS
from .generator import Generator, reserve

ONE_TASK = (Work(1),)
_SMALL_WORKS_PER_PLAN = 8  # What one thread samples in the time that deferring would take.


def check_all(rule: str, values: Tensor, is_valid: Tensor) -> None:
    if not is_valid.all():
        raise RuntimeError(f"{rule}, but one is {values[~is_valid][0].item()}")


def float_bits(*numbers: float) -> tuple[int, ...]:
    """Return floats as a sampler takes them. As floats, they would promote its counter."""
    try:
        return struct.unpack(f"{len(numbers)}q", struct.pack(f"{len(numbers)}d", *numbers))
    except struct.error:
        raise TypeError(f"the parameters must be real numbers, but are {numbers}") from None


def _sample_now(sampler: Sampler, spec: Spec, arguments: Sequence[int]) -> Tensor:
    result = empty(spec)
    if not spec.numel:
        return result
    recipe = distributions.fill, (sampler, spec.dtype, len(arguments) - 2)
    run_routine(sampler.name, Routine((recipe,), ONE_TASK, (spec.numel, *arguments)), [result])
    return result


def sample(
    sampler: Sampler, spec: Spec, parameters: Sequence[int], generator: Generator | None
) -> Tensor:
    """Return a real tensor that holds the generator's next samples, in memory order."""
    count, dtype = sampler.count, spec.dtype
    blocks, spare = divmod(spec.numel, count)
    key, first = reserve(generator, blocks + bool(spare))
    if spec.numel < _SMALL_WORKS_PER_PLAN * settings.small or not blocks:
        return _sample_now(sampler, spec, (key, first, *parameters))
    # As views of one tensor, these are the same operands to every primitive; numbers would not be.
    arguments = from_array((key, *parameters), int64)
    shared_key, *shared = (view(arguments, (), (), n) for n in range(len(parameters) + 1))
    counters = apply(ADD, positions(blocks), first)
    pieces = [apply(primitive, shared_key, counters, *shared) for primitive in sampler.primitives]
    regions = [(spec_of(dtype, (blocks,), (count,)), number) for number in range(count)]
    if spare:
        tail, last = spec_of(dtype, (spare,)), dtypes.wrap(first + blocks, int64)
        pieces.append(_sample_now(sampler, tail, (key, last, *parameters)))
        regions.append((tail, blocks * count))
    return view_with(assemble(spec_of(dtype, (spec.numel,)), pieces, regions), spec)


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
    return sample(distributions.BERNOULLI, spec, (round(float(p) * 2**32),), generator)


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
        highest = int(LARGEST[dtype]) if dtype is dtypes.float16 else int64._highest
        lowest = -highest if dtype is dtypes.float16 else lowest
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

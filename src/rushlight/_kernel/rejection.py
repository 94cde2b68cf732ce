"""Samplers whose parameters vary by element, and which take an unknown number of steps.

Each is a primitive of a key, a counter, and its parameters as the bits of float64. An element's
attempts use blocks with its own counter, so no sample depends on how many another needed.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from .._core.dtypes import float64
from . import maths
from .builder import Value, apply, maximum, minimum, where
from .distributions import BLOCK_COST, as_real, even_units, half_turn, log_unit, open_units
from .maths.common import rarely, sqrt
from .philox import block
from .primitives import Primitive

_LOWEST_REJECTION_MEAN = 10.0
_STEPS_PER_CHECK = 8
# A count needs more of either with a probability under 1e-17, and an angle under 1e-14.
_MOST_INVERSION_STEPS = 56
_MOST_ATTEMPTS = 32

# It takes its number and the lanes that are pending. It returns a candidate, and which accept it.
Attempt = Callable[[Value, Value], tuple[Value, Value]]


def _sampler(name: str, emit: Callable[..., Value]) -> Primitive:
    def from_bits(key: Value, counter: Value, *bits: Value) -> Value:
        lanes = max(each.lanes for each in (counter, *bits))
        return emit(key, counter.splat(lanes), *[as_real(b, float64).splat(lanes) for b in bits])

    return Primitive(name, from_bits, cost=4 * BLOCK_COST, result=float64)


def _first_accepted(attempt: Attempt, is_wanted: Value, otherwise: Value) -> Value:
    k = is_wanted.builder
    result, is_pending = k.variable(otherwise), k.variable(is_wanted)
    with k.loop(0, _MOST_ATTEMPTS) as number, k.when(is_pending.get().any()):
        candidate, is_good = attempt(number, is_pending.get())
        is_accepted = is_pending.get() & is_good
        result.set(where(is_accepted, candidate, result.get()))
        is_pending.set(is_pending.get() ^ is_accepted)
    return result.get()


def _by_inversion(
    first_mass: Value, ratio: Callable[[Value], Value], unit: Value, is_wanted: Value
) -> Value:
    """Count the values whose cumulative probability is below `unit`.

    `ratio(n)` is the probability of `n` over that of `n - 1`.
    """
    k = unit.builder
    rest, mass = k.variable(where(is_wanted, unit, -1.0)), k.variable(first_mass)
    count = k.variable(unit.like(0.0))
    with (
        k.loop(1, _MOST_INVERSION_STEPS, _STEPS_PER_CHECK) as first,
        k.when((rest.get() >= mass.get()).any()),
        k.loop(first, first + _STEPS_PER_CHECK) as step,
    ):
        is_further = rest.get() >= mass.get()
        count.set(where(is_further, count.get() + 1.0, count.get()))
        rest.set(where(is_further, rest.get() - mass.get(), -1.0))
        mass.set(maximum(mass.get() * ratio(step.convert(float64)), 0.0))
    return count.get()


def _poisson(key: Value, counter: Value, rate: Value) -> Value:
    """Invert at low rates, and otherwise use Hörmann's transformed rejection (PTRS, 1993)."""
    is_low, log_rate = rate < _LOWEST_REJECTION_MEAN, maths.log(rate)
    b = sqrt(rate) * 2.53 + 0.931
    a = b * 0.02483 - 0.059
    hat_scale, sure_below = 1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2.0)

    def attempt(number: Value, is_pending: Value) -> tuple[Value, Value]:
        unit, height = open_units(block(key, counter, number), float64)
        edge = minimum(unit, 1.0 - unit)
        count = apply("floor", (2.0 * a / edge + b) * (unit - 0.5) + rate + 0.43)
        is_sure = (edge >= 0.07) & (height <= sure_below)
        is_possible = (count >= 0.0) & ((edge >= 0.013) | (height <= edge))

        def is_under_mass() -> Value:
            log_height = maths.log(height * hat_scale / (a / (edge * edge) + b))
            return log_height <= count * log_rate - rate - maths.lgamma(maximum(count, 0.0) + 1.0)

        return count, rarely(is_pending & is_possible & ~is_sure, is_under_mass, is_sure)

    unit = even_units(block(key, counter), float64)[0]
    low = _by_inversion(maths.exp(-rate), lambda n: rate * (1.0 / n), unit, is_low)
    return where(is_low, low, _first_accepted(attempt, ~is_low & (rate < math.inf), rate))


def _binomial(key: Value, counter: Value, trials: Value, chance: Value) -> Value:
    """Count the rarer outcome: by inversion if it is rare, or else by Hörmann's BTRS (1993)."""
    trials, p = maximum(0.0, trials), maximum(0.0, minimum(chance, 1.0 - chance))
    mean, odds = trials * p, p / (1.0 - p)
    is_low, deviation = mean < _LOWEST_REJECTION_MEAN, sqrt(mean * (1.0 - p))
    b = deviation * 2.53 + 1.15
    a = b * 0.0248 + p * 0.01 - 0.0873
    hat_scale, sure_below = (2.83 + 5.1 / b) * deviation, 0.92 - 4.2 / b

    def log_weight(count: Value) -> Value:
        orders = maths.lgamma(count + 1.0) + maths.lgamma(trials - count + 1.0)
        return count * maths.log(odds) - orders

    def attempt(number: Value, is_pending: Value) -> tuple[Value, Value]:
        unit, height = open_units(block(key, counter, number), float64)
        edge = minimum(unit, 1.0 - unit)
        count = apply("floor", (2.0 * a / edge + b) * (unit - 0.5) + mean + 0.5)
        is_possible = (count >= 0.0) & (count <= trials)
        is_sure = (edge >= 0.07) & (height <= sure_below)

        def is_under_mass() -> Value:
            log_height = maths.log(height * hat_scale / (a / (edge * edge) + b))
            mode = apply("floor", mean + p)
            return log_height <= log_weight(where(is_possible, count, mode)) - log_weight(mode)

        is_doubtful = is_pending & is_possible & ~is_sure
        return count, is_possible & rarely(is_doubtful, is_under_mass, is_sure)

    unit, none = even_units(block(key, counter), float64)[0], maths.exp(trials * maths.log1p(-p))
    low = _by_inversion(none, lambda n: (trials - n + 1.0) * odds * (1.0 / n), unit, is_low)
    high = _first_accepted(attempt, ~is_low & (mean < math.inf), mean)
    rarer = where(is_low, minimum(low, trials), high)
    return where(chance > 0.5, trials - rarer, rarer)


def _log_gamma(key: Value, counter: Value, shape: Value) -> Value:
    """Return the logarithm of a gamma sample, by Marsaglia and Tsang's method (2000).

    For a small shape the sample itself would often underflow.
    """
    is_small = shape < 1.0
    d = where(is_small, shape + 1.0, shape) - 1 / 3
    c = 1.0 / sqrt(d * 9.0)

    def attempt(number: Value, is_pending: Value) -> tuple[Value, Value]:
        distance, angle = open_units(block(key, counter, number * 2), float64)
        height, spare = open_units(block(key, counter, number * 2 + 1), float64)
        normal = sqrt(log_unit(distance) * -2.0) * half_turn(angle)[0]
        step = c * normal
        log_cube = maths.log1p(maximum(step, 2.0**-52 - 1.0)) * 3.0
        excess = step * (3.0 + step * (3.0 + step))  # The cube, less 1.
        is_under = log_unit(height) < normal * normal * 0.5 + d * (log_cube - excess)
        shrunk = log_cube + where(is_small, log_unit(spare) / shape, 0.0)
        return shrunk, is_under & (step > -1.0)

    is_usual = (shape > 0.0) & (shape < math.inf)
    logs = _first_accepted(attempt, is_usual, shape.like(0.0)) + maths.log(d)
    return where(shape <= 0.0, -math.inf, logs)


def _von_mises(key: Value, counter: Value, concentration: Value) -> Value:
    """Return an angle about 0, by Best and Fisher's method (1979), from a wrapped Cauchy hat."""
    root = maths.hypot(concentration * 2.0, concentration.like(1.0))
    # These forms of the hat's parameters do not cancel, however large or small they are.
    gap = 1.0 / (root + concentration * 2.0)
    least = (1.0 + gap) * 0.5
    width = sqrt(least / (least + concentration * 2.0))

    def attempt(number: Value, is_pending: Value) -> tuple[Value, Value]:
        unit, height = open_units(block(key, counter, number), float64)
        cosine, sine = half_turn(unit)
        tangent = width * cosine / sine  # Of half the angle.
        square = tangent * tangent
        level = least + concentration * 2.0 * (square / (1.0 + square))
        return maths.atan(tangent) * 2.0, maths.log(level / height) + 1.0 >= level

    is_usual = (concentration >= 0.0) & (concentration < math.inf)
    otherwise = where(concentration.eq(math.inf), concentration.like(0.0), math.nan)
    return _first_accepted(attempt, is_usual, otherwise)


POISSON = _sampler("poisson", _poisson)
BINOMIAL = _sampler("binomial", _binomial)
LOG_GAMMA = _sampler("log_gamma_sample", _log_gamma)
VON_MISES = _sampler("von_mises", _von_mises)

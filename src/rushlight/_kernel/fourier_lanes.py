"""Fourier transforms along one dimension, with a transform in each lane of a vector.

The points go to scratch memory in digit-reversed order, and Cooley and Tukey's passes work on them
in place. A real sequence is transformed as half as many complex numbers, whose spectrum one more
pass turns into its own. An inverse is the conjugate of the transform of the conjugate.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from .._core import native
from .._core.dtypes import Array, DType, float64, int64
from .._core.spec import Spec
from .builder import Builder, Pointer, Value, apply, fma, minimum, where
from .fourier import circle, prime_factors
from .ir import Target
from .matmul.pack import transposed
from .routine import Routine, Work

_WIDEST_VECTOR = 32  # In bytes. Wider ones push the points out of the nearest cache.
_SHORTEST, _LONGEST = 8, 1 << 15
_LONGEST_ALONE = 1 << 13  # If most lanes would be idle.
_POINTS_PER_TASK = 1 << 12
_INTEGERS, _TABLES = 2, 12  # Places among the arguments.


class _Complex(NamedTuple):
    re: Value
    im: Value

    def plus(self, other: _Complex) -> _Complex:
        return _Complex(self.re + other.re, self.im + other.im)

    def minus(self, other: _Complex) -> _Complex:
        return _Complex(self.re - other.re, self.im - other.im)

    def scaled(self, factor: float) -> _Complex:
        return _Complex(self.re * factor, self.im * factor)

    def conjugate(self) -> _Complex:
        return _Complex(self.re, -self.im)

    def times(self, root: Pointer) -> _Complex:
        re, im = root.load(), (root + 1).load()
        return _Complex(fma(self.re, re, -(self.im * im)), fma(self.re, im, self.im * re))

    def crossed(self, other: _Complex) -> tuple[_Complex, _Complex]:
        """Return this minus and plus `i * other`."""
        re, im = self
        return _Complex(re + other.im, im - other.re), _Complex(re - other.im, im + other.re)


def _butterfly(points: list[_Complex]) -> list[_Complex]:
    """Transform two to five points. Those of a constant cancel exactly."""
    a, b, *rest = points
    if not rest:
        return [a.plus(b), a.minus(b)]
    outer, across = b.plus(rest[-1]), b.minus(rest[-1])
    if len(points) == 3:
        return [a.plus(outer), *a.minus(outer.scaled(0.5)).crossed(across.scaled(math.sqrt(0.75)))]
    if len(points) == 4:
        even, (first, last) = a.plus(rest[0]), a.minus(rest[0]).crossed(across)
        return [even.plus(outer), first, even.minus(outer), last]
    inner, within = rest[0].plus(rest[1]), rest[0].minus(rest[1])
    total, gap = outer.plus(inner), outer.minus(inner).scaled(math.sqrt(5) / 4)
    middle, near, far = a.minus(total.scaled(0.25)), math.sin(math.tau / 5), math.sin(math.pi / 5)
    first, last = middle.plus(gap).crossed(across.scaled(near).plus(within.scaled(far)))
    second, third = middle.minus(gap).crossed(across.scaled(far).minus(within.scaled(near)))
    return [a.plus(total), first, second, third, last]


def _radices(points: int) -> list[int]:
    factors = prime_factors(points)
    twos = factors.count(2)
    return [2] * (twos % 2) + [4] * (twos // 2) + factors[twos:]


@cache  # Kernels hold their addresses.
def _tables(length: int, points: int, dtype: DType) -> tuple[Array, Array, Array]:
    """Return the roots of unity, each point's place and then one more, and the radices."""
    cosines, sines = circle(length)
    radices = _radices(points)
    places = np.arange(points).reshape(radices[::-1]).transpose().ravel()
    roots = np.stack([cosines, -sines], 1).astype(dtype._numpy)
    return roots, np.append(places, points).astype(np.int64), np.array(radices, np.int64)


def _lanes(target: Target, dtype: DType) -> int:
    return min(target.vector_bytes, _WIDEST_VECTOR) // dtype.to_real().itemsize


def suits(target: Target, input: Spec, dim: int, length: int, has_real_side: bool) -> bool:
    lanes, inner = _lanes(target, input.dtype), math.prod(input.shape[dim + 1 :])
    longest = _LONGEST if 2 * input.numel >= lanes * input.shape[dim] else _LONGEST_ALONE
    return (
        _SHORTEST <= length <= longest
        and prime_factors(length)[-1] <= 5
        and not (has_real_side and length % 2)
        and (inner == 1 or inner >= lanes)
    )


class _Form(NamedTuple):
    given: DType
    made: DType
    radices: tuple[int, ...]
    is_last: bool  # Whether the dimension is, so that the lanes run across rows.


def plan_in_lanes(
    target: Target,
    input: Spec,
    result: Spec,
    dim: int,
    length: int,
    is_inverse: bool,
    divisor_squared: int,
) -> Routine:
    """Plan as `plan_fourier` does, for what `suits`."""
    given, made, real = input.dtype, result.dtype, input.dtype.to_real()
    outer, inner = math.prod(input.shape[:dim]), math.prod(input.shape[dim + 1 :])
    points, lanes = length if given is made else length // 2, _lanes(target, given)
    groups = -(-outer // lanes) if inner == 1 else outer * -(-inner // lanes)
    per_task, tables = -(-_POINTS_PER_TASK // (points * lanes)), _tables(length, points, real)
    sizes = outer, inner, input.shape[dim], result.shape[dim], groups, per_task, points
    integers = *sizes, len(tables[2]), is_inverse, divisor_squared
    form = _Form(given, made, tuple(sorted(set(_radices(points)))), inner == 1)
    scratch_bytes = (
        (max(points, result.shape[dim] * made.is_complex) + 1) * 2 * lanes * real.itemsize
    )
    work = Work(
        -(-groups // per_task), scratch_bytes, groups * lanes * points * length.bit_length()
    )
    return Routine(((_transform, (form,)),), (work,), (*integers, *map(native.address_of, tables)))


class _Points:
    """The scratch memory, with a vector of real parts and then one of imaginary parts for each."""

    def __init__(self, k: Builder, dtype: DType) -> None:
        self.first, self.lanes = k.scratch(dtype), _lanes(k.target, dtype)

    def part(self, place: Value, part: int) -> Pointer:
        return self.first + place * (2 * self.lanes) + part * self.lanes

    def get(self, place: Value) -> _Complex:
        return _Complex(*[self.part(place, n).load(self.lanes) for n in range(2)])

    def set(self, place: Value, value: _Complex) -> None:
        for n in range(2):
            self.part(place, n).store(value[n])

    def make_real(self, *places: Value) -> None:
        for place in places:
            self.part(place, 1).store(place.builder.const(0, self.first.dtype, self.lanes))


class _Lines:
    """A group of an operand's sequences, whose real numbers go to and from `_Points` in pairs."""

    def __init__(self, k: Builder, form: _Form, word: int, group: Value) -> None:
        dtype, outer, inner = form[word], k.argument(_INTEGERS), k.argument(_INTEGERS + 1)
        assert isinstance(dtype, DType)
        self.k, self.is_last, self.is_complex = k, form.is_last, dtype.is_complex
        self.lanes, parts = _lanes(k.target, dtype), 1 + dtype.is_complex
        reals, first = k.argument(_INTEGERS + 2 + word) * parts, k.pointer(word, dtype.to_real())
        self.pairs, self.inner = reals >> 1, inner
        if form.is_last:
            rows = [minimum(group * self.lanes + n, outer - 1) for n in range(self.lanes)]
            self.starts = [first + row * reals for row in rows]
        else:
            across = (inner + (self.lanes - 1)) // self.lanes
            column = minimum(group % across * self.lanes, inner - self.lanes)
            self.starts = [first + (group // across * reals * inner + column * parts)]
        self.run = self.lanes // 2 if form.is_last else 1  # How many pairs move at a time.

    def _places(self, pair: Value) -> list[Pointer]:
        if self.is_last:
            return [start + pair * 2 for start in self.starts]
        first = self.starts[0] + pair * self.inner * 2
        return [first, first + (self.lanes if self.is_complex else self.inner)]

    def load(self, pair: Value) -> list[Value]:
        vectors = [place.load(self.lanes) for place in self._places(pair)]
        if self.is_last:
            return transposed(vectors)
        parts = [range(n, 2 * self.lanes, 2) for n in range(2)]
        return (
            [vectors[0].shuffle(each, vectors[1]) for each in parts] if self.is_complex else vectors
        )

    def store(self, pair: Value, vectors: list[Value]) -> None:
        lanes = self.lanes
        if self.is_last:
            vectors = transposed(vectors)
        elif self.is_complex:
            order = [lane + part * lanes for lane in range(lanes) for part in range(2)]
            vectors = [vectors[0].shuffle(order[n : n + lanes], vectors[1]) for n in (0, lanes)]
        for place, vector in zip(self._places(pair), vectors, strict=True):
            place.store(vector)


def _transform(k: Builder, form: _Form) -> None:
    writes, groups, per_task, count, _, is_inverse, squared = (
        k.argument(_INTEGERS + n) for n in range(3, 10)
    )
    real, zero, one = form.given.to_real(), k.const(0), k.const(1, float64)
    points, places = _Points(k, real), k.pointer(_TABLES + 1, int64)
    sign = where(is_inverse.ne(0), -one, one).convert(real)
    scale = (1.0 if form.given.is_complex else 0.5) / apply("sqrt", squared.convert(float64))
    scales = [scale.convert(real)] * 2
    scales[1] *= sign if form.made.is_complex else 1.0
    with (
        k.tasks() as task,
        k.loop(task * per_task, minimum((task + 1) * per_task, groups)) as group,
    ):
        source, target = _Lines(k, form, 0, group), _Lines(k, form, 1, group)
        with k.loop(0, source.pairs, source.run) as position:
            vectors = source.load(pair := minimum(position, source.pairs - source.run))
            for n in range(source.run):
                re, im = vectors[2 * n : 2 * n + 2]
                value = _Complex(re, im * sign if form.given.is_complex else im)
                points.set((places + pair + n).load(), value)
        if not form.made.is_complex:
            points.make_real(zero, count)
            _mix_mirrors(k, points, count, places)
        _passes(k, points, count, form)
        if not form.given.is_complex:
            points.set(count, points.get(zero))
            _mix_mirrors(k, points, count, None)
            points.make_real(zero, count)
            with k.loop(count + 1, writes) as place:
                points.set(place, points.get(count * 2 - place).conjugate())
        with k.loop(0, target.pairs, target.run) as position:
            pair = minimum(position, target.pairs - target.run)
            parts = [part for n in range(target.run) for part in points.get(pair + n)]
            vectors = [part * scales[n % 2] for n, part in enumerate(parts)]
            # As in PyTorch, only the inverse of a real input has -0, which decides `angle`.
            target.store(
                pair, [each + 0.0 for each in vectors] if form.given.is_complex else vectors
            )


def _mix_mirrors(k: Builder, points: _Points, count: Value, places: Pointer | None) -> None:
    """Turn the spectrum of a real sequence's pairs into twice its own or, given `places`, back."""
    with k.loop(0, (count >> 1) + 1) as frequency:
        own, mirror = frequency, count - frequency
        if places is not None:
            own, mirror = (places + own).load(), (places + mirror).load()
        a, b = points.get(own), points.get(mirror).conjugate()
        root = k.pointer(_TABLES, points.first.dtype) + frequency * 2
        first, second = a.plus(b).crossed(a.minus(b).times(root))[:: 1 if places is None else -1]
        points.set(own, first)
        points.set(mirror, second.conjugate())


def _passes(k: Builder, points: _Points, count: Value, form: _Form) -> None:
    """Each pass joins the spectra of `span` points into ones that are `radix` times as long."""
    roots, known = k.pointer(_TABLES, points.first.dtype), k.variable(k.const(1))
    with k.loop(0, k.argument(_INTEGERS + 7)) as number:
        radix, span = (k.pointer(_TABLES + 2, int64) + number).load(), known.get()
        joined = span * radix
        step = count // joined * (2 if form.given is form.made else 4)
        for choice in form.radices:
            with (
                k.loop(0, where(radix.eq(choice), count, 0), joined) as start,
                k.loop(0, span) as at,
            ):
                places = [start + span * n + at for n in range(choice)]
                first, *rest = map(points.get, places)
                turned = [each.times(roots + at * (step * n)) for n, each in enumerate(rest, 1)]
                for place, value in zip(places, _butterfly([first, *turned]), strict=True):
                    points.set(place, value)
        known.set(joined)

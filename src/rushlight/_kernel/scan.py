"""Running totals along the middle axis of a contiguous (outer, length, inner) block.

With `inner` above 1, vectors run across it. Otherwise they run along the line, and each is scanned
within its register. A few long lines are cut into chunks: a first stage totals each chunk, and the
second starts each from the totals before it. Only sizes decide the cuts, so threads change no bits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from .._core import dtypes
from .._core.dtypes import DType, float64, int64
from .._core.spec import Spec
from . import arithmetic, maths
from .builder import Builder, Value, Variable, minimum, where
from .casts import cast
from .matmul.problem import ceil_div, floor_power_of_two
from .reductions import MAX, MIN, State, choose
from .routine import Routine, Work
from .terms import identity_of

SEQUENTIAL_BELOW = 4096  # Fewer elements than this are combined strictly in order.
_LANES = 8
_ELEMENTS_PER_TASK = 1 << 15
_WIDEST_BLOCK = 1024  # Columns whose running totals stay in the first-level cache.
_ENOUGH_TASKS = 4  # Chunks read everything twice, which pays only with fewer tasks than this.
_MOST_CHUNKS = 64
_SHORTEST_CHUNK = 256


@dataclass(frozen=True, eq=False)
class Scan:
    """Combines an earlier state with a later one. A state is (value,), or (value, position)."""

    name: str
    combine: Callable[[State, State], State]
    identity: Callable[[DType], float]
    may_regroup: Callable[[DType], bool] = lambda dtype: True
    has_positions: bool = False
    cost: int = 0  # As for `Work`, for each element.

    def accumulator(self, dtype: DType) -> DType:
        if self.has_positions:
            return dtypes.uint8 if dtype is dtypes.bool_ else dtypes.widened(dtype)
        return float64 if dtype.is_floating_point else dtype


def _keep_unless(matches: Callable[[Value, Value], Value]) -> Callable[[State, State], State]:
    def combine(earlier: State, later: State) -> State:
        wins = matches(later[0], earlier[0]) | later[0].ne(later[0])
        return choose(wins, later, earlier)

    return combine


def _never(dtype: DType) -> bool:
    return False


def _add_exponentials(earlier: State, later: State) -> State:
    (a,), (b,) = earlier, later
    gap = where(a.eq(b), 0.0, -abs(a - b))  # Equal infinities have no difference.
    return (arithmetic.maximum(a, b) + maths.log1p(maths.exp_nonpositive(gap)),)


# Regrouped sums of positive terms can step down by a rounding, unless the total has spare digits.
# Regrouped products can overflow after a zero, and give NaN.
CUMSUM = Scan(
    "cumsum",
    lambda a, b: (arithmetic.add(a[0], b[0]),),
    lambda dtype: 0,
    lambda dtype: dtype is not float64,
)
CUMPROD = Scan(
    "cumprod",
    lambda a, b: (arithmetic.multiply(a[0], b[0]),),
    lambda dtype: 1,
    lambda dtype: not dtype.is_floating_point,
)
# Shuffling positions within a register costs more than it saves.
CUMMAX = Scan("cummax", _keep_unless(Value.__ge__), MAX.identity, _never, has_positions=True)
CUMMIN = Scan("cummin", _keep_unless(Value.__le__), MIN.identity, _never, has_positions=True)
LOGCUMSUMEXP = Scan("logcumsumexp", _add_exponentials, lambda dtype: -math.inf, cost=200)


class Form(NamedTuple):
    """The constants that specialise a kernel."""

    scan: Scan
    source: DType
    result: DType
    lanes: int
    is_chunked: bool


class _Sweep:
    """Builds one stage: that which writes the results, or else that which totals the chunks."""

    def __init__(self, k: Builder, form: Form, is_final: bool) -> None:
        self.k, self.form, self.is_final = k, form, is_final
        self.combine = form.scan.combine
        extra = (int64,) if form.scan.has_positions else ()
        self.kinds = (form.scan.accumulator(form.result), *extra)
        count = len(self.kinds)
        self.source = k.pointer(0, form.source)
        self.results = [k.pointer(1 + n, kind) for n, kind in enumerate((form.result, *extra))]
        self.totals = [k.pointer(1 + count + n, kind) for n, kind in enumerate(self.kinds)]
        sizes = [k.argument(1 + 2 * count + n) for n in range(6)]
        self.outer, self.length, self.inner, self.lines_per_task, self.chunk, self.blocks = sizes
        self.chunks = (self.length + self.chunk - 1) // self.chunk

    @contextmanager
    def pieces(self) -> Iterator[tuple[Value, Value, Value]]:
        """Loop over this thread's (line, chunk, block of columns)."""
        with self.k.tasks() as task:
            block, rest = task % self.blocks, task // self.blocks
            chunk, first = rest % self.chunks, rest // self.chunks * self.lines_per_task
            with self.k.loop(first, minimum(first + self.lines_per_task, self.outer)) as line:
                yield line, chunk, block

    def span(self, chunk: Value) -> tuple[Value, Value]:
        return chunk * self.chunk, minimum((chunk + 1) * self.chunk, self.length)

    def identity(self, lanes: int) -> State:
        return identity_of(self.k, self.form.scan.identity(self.kinds[0]), self.kinds, lanes)

    def start(self, first_total: Value, chunk: Value, lanes: int) -> list[Variable]:
        """Return the state at the start of a chunk, given where its line's totals begin."""
        running = [self.k.variable(each) for each in self.identity(lanes)]
        if self.is_final and self.form.is_chunked:
            with self.k.loop(0, chunk) as earlier:
                offset = first_total + earlier * self.inner
                total = tuple((each + offset).load(lanes) for each in self.totals)
                _set(running, self.combine(_get(running), total))
        return running

    def read(self, offset: Value, position: Value, lanes: int) -> State:
        value = cast(cast((self.source + offset).load(lanes), self.form.result), self.kinds[0])
        return (value, position.splat(lanes)) if self.form.scan.has_positions else (value,)

    def write(self, offset: Value, state: State) -> None:
        """Store a state among the results, or the totals."""
        for target, value in zip(
            self.results if self.is_final else self.totals, state, strict=True
        ):
            (target + offset).store(cast(value, target.dtype))

    def scan_lanes(self, state: State) -> State:
        lanes, reach = state[0].lanes, 1
        while reach < lanes:
            picks = range(lanes - reach, 2 * lanes - reach)
            pairs = zip(self.identity(lanes), state, strict=True)
            state = self.combine(tuple(fill.shuffle(picks, each) for fill, each in pairs), state)
            reach *= 2
        return state


def _get(variables: list[Variable]) -> State:
    return tuple(variable.get() for variable in variables)


def _set(variables: list[Variable], state: State) -> None:
    for variable, value in zip(variables, state, strict=True):
        variable.set(value)


def sweep_along(k: Builder, form: Form, is_final: bool) -> None:
    sweep = _Sweep(k, form, is_final)
    with sweep.pieces() as (line, chunk, _):
        running = sweep.start(line * sweep.chunks, chunk, 1)
        for position, lanes, _count in k.vector_loop(*sweep.span(chunk), form.lanes, 1):
            offset, before = line * sweep.length + position, _get(running)
            local = sweep.scan_lanes(sweep.read(offset, position + k.iota(lanes), lanes))
            if is_final:
                sweep.write(offset, sweep.combine(before, local))
            _set(running, sweep.combine(before, tuple(each.shuffle([lanes - 1]) for each in local)))
        if not is_final:
            sweep.write(line * sweep.chunks + chunk, _get(running))


def sweep_across(k: Builder, form: Form, is_final: bool) -> None:
    sweep, lanes = _Sweep(k, form, is_final), form.lanes
    scratch = [
        (k.scratch(int64) + number * _WIDEST_BLOCK).cast(kind)
        for number, kind in enumerate(sweep.kinds)
    ]
    with sweep.pieces() as (line, chunk, block):
        first = block * _WIDEST_BLOCK
        width = minimum(sweep.inner - first, _WIDEST_BLOCK)

        def column(slot: Value) -> Value:
            """The last vector moves back to overlap its neighbour, and repeats its results."""
            return minimum(first + slot, sweep.inner - lanes)

        def keep(slot: Value, state: State) -> None:
            for pointer, value in zip(scratch, state, strict=True):
                (pointer + slot).store(value)

        def kept(slot: Value) -> State:
            return tuple((pointer + slot).load(lanes) for pointer in scratch)

        first_total = line * sweep.chunks * sweep.inner
        with k.loop(0, width, lanes) as slot:
            keep(slot, _get(sweep.start(first_total + column(slot), chunk, lanes)))
        with k.loop(*sweep.span(chunk)) as position, k.loop(0, width, lanes) as slot:
            offset = (line * sweep.length + position) * sweep.inner + column(slot)
            state = sweep.combine(kept(slot), sweep.read(offset, position, lanes))
            keep(slot, state)
            if is_final:
                sweep.write(offset, state)
        if not is_final:
            with k.loop(0, width, lanes) as slot:
                sweep.write(first_total + chunk * sweep.inner + column(slot), kept(slot))


def plan_scan(scan: Scan, source: Spec, dim: int, result: DType) -> Routine:
    """Plan a scan of some elements. Its tensors are the source, the result and any positions."""
    shape = source.shape or (1,)
    outer, length, inner = math.prod(shape[:dim]), shape[dim], math.prod(shape[dim + 1 :])
    may_regroup = scan.may_regroup(result) and outer * length * inner >= SEQUENTIAL_BELOW
    width, blocks = min(inner, _WIDEST_BLOCK), ceil_div(inner, _WIDEST_BLOCK)
    chunk = length
    if may_regroup and outer * blocks < _ENOUGH_TASKS:
        chunk = max(ceil_div(length, _MOST_CHUNKS), _ELEMENTS_PER_TASK // width, _SHORTEST_CHUNK)
        chunk = chunk if length > 2 * chunk else length
    chunks = ceil_div(length, chunk)
    lines_per_task = max(_ELEMENTS_PER_TASK // (chunk * width), 1)
    tasks = ceil_div(outer, lines_per_task) * chunks * blocks
    members = 1 + scan.has_positions
    if inner > 1:
        stage, lanes = sweep_across, min(floor_power_of_two(inner), _LANES)
    else:
        stage, lanes = sweep_along, _LANES if may_regroup else 1
    scratch_bytes = members * _WIDEST_BLOCK * int64.itemsize if inner > 1 else 0
    work = Work(tasks, scratch_bytes, scan.cost * outer * length * inner)
    form = Form(scan, source.dtype, result, lanes, chunks > 1)
    stages = (False, True) if form.is_chunked else (True,)
    totals = outer * chunks * inner if form.is_chunked else 1
    return Routine(
        tuple((stage, (form, is_final)) for is_final in stages),
        (work,) * len(stages),
        (outer, length, inner, lines_per_task, chunk, blocks),
        (totals * int64.itemsize,) * members,
    )

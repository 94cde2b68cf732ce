"""Running totals along the middle axis of a contiguous (outer, length, inner) block, on a GPU.

A warp takes each line, or a lone thread does if neighbouring lines are neighbours in memory. Too
few lines are cut into chunks: one stage totals each chunk, one scans those totals, and the last
adds to each chunk the total before it. With lone threads, a chunk then ends on exactly the next
one's start, so a sum of positive terms never steps down, even with no digits to spare.
"""

from __future__ import annotations

import math
from functools import lru_cache
from itertools import accumulate
from typing import Literal, NamedTuple

from ..._core.dtypes import DType, int64
from ..builder import Builder, Pointer, Value, minimum
from ..casts import cast
from ..matmul.problem import ceil_div
from ..reductions import State, choose
from ..routine import Routine
from ..scan import CUMSUM, SEQUENTIAL_BELOW, Form, Scan
from ..terms import identity_of
from .threads import (
    WARP,
    GridRoutine,
    exchange,
    grid_for,
    join,
    member_number,
    read,
    scan_in_warp,
    team_number,
    write,
)

_ENOUGH_THREADS = 1 << 17
_STEPS_PER_CHUNK = 4
_FEWEST_CHUNKS = 4  # Chunks read everything twice.

Role = Literal["total", "carry", "finish"]


class _GridForm(NamedTuple):
    scan: Scan
    source: DType
    result: DType
    team: int
    lanes: int  # Consecutive elements that a thread takes at each step.
    is_contiguous: bool
    is_chunked: bool


class _Line(NamedTuple):
    """Reads and writes some elements from each of several arrays, which together hold a state."""

    first: Value
    stride: Value
    stop: Value
    lanes: int
    is_contiguous: bool

    def read(self, pointer: Pointer, position: Value) -> list[Value]:
        """Return each lane. Those past the end are zero."""
        k, place = pointer.builder, pointer + self.first + position * self.stride
        exists = [position + lane < self.stop for lane in range(self.lanes)]

        def one_by_one() -> list[Value]:
            return [read(place + self.stride * n, 1, flag) for n, flag in enumerate(exists)]

        if not self.is_contiguous:
            return one_by_one()
        values = k.variable(read(place, self.lanes, exists[-1]))
        with k.when(~exists[-1]):
            values.set(join(one_by_one()))
        whole = values.get()
        return [whole.shuffle([lane]) for lane in range(self.lanes)]

    def write(self, pointer: Pointer, position: Value, values: list[Value]) -> None:
        k, place = pointer.builder, pointer + self.first + position * self.stride
        values = [cast(value, pointer.dtype) for value in values]
        is_whole = (position + self.lanes <= self.stop) & self.is_contiguous
        if self.is_contiguous:
            write(place, join(values), is_whole)
        with k.when(~is_whole):
            for lane, value in enumerate(values):
                write(place + self.stride * lane, value, position + lane < self.stop)


def _sweep(k: Builder, form: _GridForm, role: Role) -> None:
    scan, team, lanes = form.scan, form.team, form.lanes
    extra = (int64,) if scan.has_positions else ()
    kinds = (scan.accumulator(form.result), *extra)
    results = [k.pointer(1 + n, kind) for n, kind in enumerate((form.result, *extra))]
    totals = [k.pointer(1 + len(kinds) + n, kind) for n, kind in enumerate(kinds)]
    outer, length, inner, chunk_length, chunks = (
        k.argument(1 + 2 * len(kinds) + n) for n in range(5)
    )
    all_chunks, identity = chunks, identity_of(k, scan.identity(kinds[0]), kinds, 1)
    if role == "carry":
        length, chunk_length, chunks = chunks, chunks, k.const(1)
    item, member = team_number(k, team, int64), member_number(k, team)
    with k.when(item < outer * chunks * inner):
        column, rest = item % inner, item // inner
        chunk, row = rest % chunks, rest // chunks
        start, stop = chunk * chunk_length, minimum((chunk + 1) * chunk_length, length)
        line = _Line(row * length * inner + column, inner, stop, lanes, form.is_contiguous)
        own_total = (row * all_chunks + chunk) * inner + column
        before, has_earlier = identity, role == "finish" and form.is_chunked
        if has_earlier:
            earlier = tuple(read(each + (own_total - inner), 1, chunk > 0) for each in totals)
            before = choose(chunk > 0, earlier, identity)
        running = [k.variable(each) for each in identity]
        with k.loop(start, stop, team * lanes) as step:
            position = step + member.convert(int64) * lanes
            if role == "carry":
                items = list(zip(*(line.read(each, position) for each in totals), strict=True))
            else:
                values = line.read(k.pointer(0, form.source), position)
                values = [cast(cast(value, form.result), kinds[0]) for value in values]
                items = [(value, position + n)[: len(kinds)] for n, value in enumerate(values)]
            states = _scan_step(scan, tuple(each.get() for each in running), items, team)
            for variable, last in zip(running, states[-1], strict=True):
                variable.set(last if team == 1 else exchange(last, team - 1, team))
            if has_earlier:
                states = [scan.combine(before, state) for state in states]
            for number, target in enumerate({"carry": totals, "finish": results}.get(role, [])):
                line.write(target, position, [state[number] for state in states])
        if role == "total":
            for target, variable in zip(totals, running, strict=True):
                write(target + own_total, variable.get(), member.eq(0))


def _scan_step(scan: Scan, before: State, items: list[State], team: int) -> list[State]:
    """Return the state after each of this thread's items, which follow the earlier members'.

    Items past a line's end need no mask: nothing that comes after them is used.
    """
    if team == 1:
        return list(accumulate(items, scan.combine, initial=before))[1:]
    member, own = member_number(before[0].builder, team), list(accumulate(items, scan.combine))
    total = scan_in_warp(scan.combine, own[-1])
    earlier = tuple(exchange(each, member - 1, team) for each in total)
    before = choose(member > 0, scan.combine(before, earlier), before)
    return [scan.combine(before, state) for state in own]


@lru_cache(maxsize=1 << 10)
def plan_scan(routine: Routine) -> GridRoutine:
    given, (outer, length, inner, *_) = routine.recipes[-1][1][0], routine.integers
    assert isinstance(given, Form)
    scan, source, result = given.scan, given.source, given.result
    is_large = outer * length * inner >= SEQUENTIAL_BELOW
    may_regroup = scan.has_positions or (scan.may_regroup(result) and is_large)
    team = WARP if may_regroup and inner < WARP and length >= WARP else 1
    lanes = 4 if team > 1 else 8
    step, chunks = team * lanes, 1
    if may_regroup or (scan is CUMSUM and length >= SEQUENTIAL_BELOW):
        chunks = min(_ENOUGH_THREADS // (outer * inner * team), length // (_STEPS_PER_CHUNK * step))
        chunks = min(chunks, 2 * math.isqrt(length * team))  # One team scans all their totals.
        chunks = chunks if chunks >= _FEWEST_CHUNKS else 1
    chunk_length = ceil_div(length, chunks * step) * step
    chunks = ceil_div(length, chunk_length)
    form = _GridForm(scan, source, result, team, lanes, inner == 1, chunks > 1)
    roles = ("total", "carry", "finish") if form.is_chunked else ("finish",)
    threads = outer * inner * team
    return GridRoutine(
        tuple((_sweep, (form, role)) for role in roles),
        tuple(grid_for(threads * (1 if role == "carry" else chunks)) for role in roles),
        (outer, length, inner, chunk_length, chunks),
        ((outer * chunks * inner if form.is_chunked else 1) * int64.itemsize,)
        * (1 + scan.has_positions),
    )

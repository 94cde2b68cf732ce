"""Builds the part of a nest that one thread runs."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from functools import reduce

from ..._core.dtypes import DType, bool_, float32, int64
from ..builder import Builder, Operand, Value, minimum, where
from ..nest import Term
from ..reductions import State, total_type
from ..terms import SUM_BLOCK, Accumulator, TermEmitter
from .access import Accessor, Pack, Scope, both
from .nest import Digit, GridNest, divide
from .threads import (
    WARP,
    barrier,
    block_number,
    member_number,
    merge_in_team,
    team_number,
    thread_number,
)

Members = dict[int, tuple[int, ...]]  # For each reduction, the terms that it takes in.


def build_grid_nest(k: Builder, nest: GridNest) -> None:
    ThreadEmitter(k, nest).build()


class ThreadEmitter(TermEmitter[Scope]):
    def __init__(self, k: Builder, nest: GridNest) -> None:
        super().__init__(k, nest.terms, nest.sizes)
        self.nest, self.sharing, self.index_type = nest, nest.sharing, nest.index_type
        self.accessor = Accessor(k, nest)
        self.serial_depth = 0

    def build(self) -> None:
        k, nest, sharing = self.k, self.nest, self.sharing
        items = k.argument(nest.items.number, self.index_type)
        if sharing.team > 1:
            item = team_number(k, sharing.team, self.index_type, nest.threads)
            with k.when(item < items):
                scope = Scope([Pack(self.positions_of(item, nest.digits))])
                self.outer_loops(scope, sharing.parallel)
            return
        item = block_number(k).convert(self.index_type) * (nest.threads * sharing.packs)
        item += thread_number(k).convert(self.index_type)
        with k.when(item < items):
            numbers = [item + number * nest.threads for number in range(sharing.packs)]
            self.own_items([Pack(self.positions_of(n, nest.digits), n < items) for n in numbers])

    def positions_of(self, item: Value, digits: Sequence[Digit]) -> dict[int, Value]:
        positions: dict[int, Value] = {}
        for axis, radix, scale in digits:
            item, digit = (item, item) if radix is None else divide(self.k, item, radix)
            positions[axis] = digit * scale + positions.get(axis, 0)
        return positions

    def own_items(self, packs: list[Pack]) -> None:
        """Emit a lone thread's whole packs at once, and a partial one a lane at a time."""
        k, nest, parallel, lanes = self.k, self.nest, self.sharing.parallel, self.sharing.lanes
        axes, first = nest.outer[:parallel], packs[0].positions

        def emit_whole(others: list[Pack]) -> None:
            varying = frozenset(axes if others else axes[-1:])
            scope = Scope([Pack(first), *others], varying, axes[-1] if axes else None, lanes)
            self.outer_loops(scope, parallel)

        if not nest.has_tail:
            emit_whole(packs[1:])
            return
        # Only tiles pass the end of another axis, and then each thread has one pack.
        exists, axis = k.const(True, bool_), axes[-1]
        for other in {d.axis for d in nest.digits if isinstance(d.radix, int)} - {axis}:
            exists &= first[other] < self.size(other).convert(self.index_type)
        rest = self.size(axis).convert(self.index_type) & -lanes
        with k.when(exists & (first[axis] < rest)):
            emit_whole([Pack(each.positions, each.positions[axis] < rest) for each in packs[1:]])
        if lanes > 1:
            has_rest = reduce(operator.or_, [each.positions[axis].eq(rest) for each in packs])
            with k.when(exists & has_rest):
                for scope in self.serial(Scope([Pack(first)]), axis, rest, self.size(axis)):
                    self.outer_loops(scope, parallel)

    def plain(self, term: Term, scope: Scope) -> Value:
        if term.op == "scalar" and term.dtype is float32:
            # It arrives rounded, since a GPU converts doubles slowly.
            return self.k.emit(Value, "argument", float32, 1, (), term.attr)
        return super().plain(term, scope)

    def source(self, term: Term, inputs: list[Value], scope: Scope) -> Value:
        if term.op == "index":
            return self.accessor.index(term, scope)
        return self.accessor.load(term, inputs, scope)

    def compute(self, targets: Sequence[int], scope: Scope) -> None:
        """Start the plain loads first, so that they are all on their way at once."""
        missing = self.missing(targets, scope)
        terms = self.terms
        super().compute(
            [n for n in missing if terms[n].op == "load" and not terms[n].inputs], scope
        )
        super().compute(targets, scope)

    def outer_loops(self, scope: Scope, depth: int) -> None:
        nest, sharing = self.nest, self.sharing
        # A store outside some of the parallel axes is left to the first item along them.
        depths = [max(store.depth, sharing.parallel) for store in nest.stores]
        inside = [store for store, own in zip(nest.stores, depths, strict=True) if own >= depth]
        self.compute(self.needed_by(inside), scope)
        if sharing.team > 1 and depth == sharing.parallel < len(nest.outer):
            barrier(self.k, sharing.team)  # A result may take the place of what the team has read.
        if depth < len(nest.outer):
            for inner in self.outer_loop(scope, depth):
                self.outer_loops(inner, depth + 1)
        for number, store in enumerate(nest.stores):
            if depths[number] == depth:
                idle = nest.outer[store.depth : sharing.parallel]
                conditions = [self.may_store(scope, pack, idle) for pack in scope.packs]
                self.accessor.store(number, scope, conditions)

    def outer_loop(self, scope: Scope, depth: int) -> Iterator[Scope]:
        axis = self.nest.outer[depth]
        if self.is_spread(axis, scope):
            return self.spread(scope, axis, self.size(axis))
        return self.serial(scope, axis, 0, self.size(axis))

    def may_store(self, scope: Scope, pack: Pack, idle: Sequence[int]) -> Value | None:
        condition = pack.is_valid
        for axis in idle:
            condition = both(condition, pack.positions[axis].eq(0))
        if self.sharing.team > 1 and not scope.is_divided:
            condition = both(condition, member_number(self.k, self.sharing.team).eq(0))
        return condition

    def is_spread(self, axis: int, scope: Scope) -> bool:
        return axis in self.sharing.spread and not scope.is_divided

    def serial(self, scope: Scope, axis: int, start: Operand, stop: Operand) -> Iterator[Scope]:
        first, last = (self.k.value(each).convert(int64) for each in (start, stop))
        self.serial_depth += 1
        with self.k.loop(first, last) as position:
            yield scope.at({axis: position.convert(self.index_type)}, self.terms)
        self.serial_depth -= 1

    def spread(self, scope: Scope, axis: int, size: Value) -> Iterator[Scope]:
        """Deal out an axis among the team, so that neighbours touch neighbouring bytes."""
        k, team, packs, lanes = self.k, self.sharing.team, self.sharing.packs, self.sharing.lanes
        member = member_number(k, team).convert(self.index_type)

        def holding(start: Value, stop: Value, packs: int, lanes: int) -> Scope:
            starts = [start + (member + n * team) * lanes for n in range(packs)]
            held = [Pack(scope.positions | {axis: each}, each < stop) for each in starts]
            values = scope.values_without([axis], self.terms)
            return Scope(held, frozenset([axis]), axis, lanes, values, is_divided=True)

        stop = size.convert(self.index_type)
        if axis in self.sharing.resident:
            inner = scope.residents.setdefault(axis, holding(stop.like(0), stop, packs, lanes))
            inner.values |= scope.values_without([axis], self.terms)
            yield inner
            return
        with k.loop(0, size & -lanes, team * packs * lanes) as start:
            yield holding(start.convert(self.index_type), stop & -lanes, packs, lanes)
        if lanes > 1:
            with k.loop(size & -lanes, size, team) as start:
                yield holding(start.convert(self.index_type), stop, 1, 1)

    def inner_loop(self, axis: int, numbers: list[int], scope: Scope) -> None:
        members, size = self.members_and_size(axis, numbers, scope)
        run = self.reduce_in_team if self.is_spread(axis, scope) else self.reduce_alone
        for number, state in zip(numbers, run(axis, members, scope, size), strict=True):
            scope.values[number] = state[-1].convert(self.terms[number].dtype)

    def items(self, members: Members, scope: Scope) -> list[State]:
        self.compute([member for each in members.values() for member in each], scope)
        return [tuple(scope.values[member] for member in each) for each in members.values()]

    def types(self, number: int, members: Members, *, is_total: bool) -> list[DType]:
        term = self.terms[number]
        if is_total and self.is_blocked(term):
            return [total_type(term.dtype)]
        return [self.terms[member].dtype for member in members[number]]

    def accumulators(self, members: Members, scope: Scope, *, is_total: bool) -> list[Accumulator]:
        return [
            Accumulator(
                self.k,
                self.terms[number].attr[1],
                self.types(number, members, is_total=is_total),
                1 if self.terms[number].axes.isdisjoint(scope.varying) else scope.width,
            )
            for number in members
        ]

    def reduce_in_team(self, axis: int, members: Members, scope: Scope, size: Value) -> list[State]:
        """Fold each thread's lanes pairwise, and then merge the threads likewise."""
        reductions = [self.terms[number].attr[1] for number in members]
        is_resident = axis in self.sharing.resident
        totals = [] if is_resident else self.accumulators(members, scope, is_total=True)
        for inner in self.spread(scope, axis, size):
            mask, states = inner.mask(), []
            assert mask is not None
            for reduction, item in zip(reductions, self.items(members, inner), strict=True):
                identity = item[0].like(reduction.identity(item[0].dtype))
                lanes = (where(mask, item[0], identity), *(n.splat(inner.width) for n in item[1:]))
                states.append(reduction.fold(lanes, 1))
            _merge_into(totals, states)
        if is_resident:  # A pairwise sum needs no spare digits, but a narrowed one needs its range.
            results = [self.terms[number].dtype for number in members]
            states = [(*s[:-1], s[-1].convert(t)) for s, t in zip(states, results, strict=True)]
        else:
            states = [total.get() for total in totals]
        merged = merge_in_team(list(zip(reductions, states, strict=True)), self.sharing.team)
        if self.serial_depth and self.sharing.team > WARP:
            barrier(self.k, self.sharing.team)
        return merged

    def reduce_alone(self, axis: int, members: Members, scope: Scope, size: Value) -> list[State]:
        def sweep(start: Operand, stop: Value) -> list[State]:
            running = self.accumulators(members, scope, is_total=False)
            for inner in self.serial(scope, axis, start, stop):
                _merge_into(running, self.items(members, inner))
            return [each.get() for each in running]

        if not any(self.is_blocked(self.terms[number]) for number in members):
            return sweep(0, size)
        totals = self.accumulators(members, scope, is_total=True)
        with self.k.loop(0, size, SUM_BLOCK) as start:
            _merge_into(totals, sweep(start, minimum(start + SUM_BLOCK, size)))
        return [total.get() for total in totals]


def _merge_into(totals: list[Accumulator], states: list[State]) -> None:
    """Positions may arrive in any order, so `merge` is needed where the CPU has `step`."""
    for total, state in zip(totals, states, strict=False):
        item = tuple(
            each.convert(own.dtype) for each, own in zip(state, total.identity, strict=True)
        )
        total.set(total.reduction.merge(total.get(), item))

"""Builds a nest's loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from .._core.dtypes import DType, int64, uint8, widened
from .builder import Builder, Operand, Pointer, Value, minimum, where
from .casts import cast
from .nest import LOOPS, Index, Nest, Store, Term
from .quantized.loads import DecodingPointer, Source
from .reductions import State, total_type
from .terms import SUM_BLOCK, Accumulator, TermEmitter

Range = tuple[Value, Value]
Place = TypeVar("Place", Pointer, DecodingPointer)


@dataclass
class Scope:
    """What is known inside one loop."""

    positions: dict[int, Value] = field(default_factory=dict)
    values: dict[int, Any] = field(default_factory=dict)
    vector: int | None = None  # The axis whose consecutive positions fill the lanes.
    lanes: int = 1
    count: Value | None = None

    def inside(self, positions: dict[int, Value], **changes: Any) -> Scope:
        return replace(
            self, positions=self.positions | positions, values=dict(self.values), **changes
        )


def build_nest(k: Builder, nest: Nest) -> None:
    rows_per_task, tile_size, tiles = (k.argument(nest.tiling + n) for n in range(3))
    with k.tasks() as task:
        start = (task % tiles if nest.row_axes else task) * tile_size
        first_row = task // tiles * rows_per_task if nest.row_axes else task
        build_block(k, nest, first_row, rows_per_task, (start, start + tile_size))


def build_block(k: Builder, nest: Nest, first_row: Value, rows: Value, tile: Range) -> None:
    """Build the loops over some of a nest's rows, and a range of its tiled axis."""
    emitter, scope = _Emitter(k, nest, tile), Scope()
    if not nest.row_axes:
        emitter.outer_loops(scope, 0)
        return
    emitter.compute(emitter.needed_by(nest.stores), scope)
    for positions in emitter.rows(first_row, rows):
        emitter.outer_loops(scope.inside(positions), nest.row_axes)


class _Emitter(TermEmitter[Scope]):
    def __init__(self, k: Builder, nest: Nest, tile: Range) -> None:
        super().__init__(k, nest.terms, nest.sizes)
        self.nest, self.tile = nest, tile

    def rows(self, first: Value, count: Value) -> Iterator[dict[int, Value]]:
        """Loop over numbered rows, stepping their positions like an odometer to avoid dividing."""
        k, (slowest, *others) = self.k, self.nest.outer[: self.nest.row_axes]
        total, rest, digits = self.size(slowest), first, {}
        for axis in reversed(others):
            digits[axis] = k.variable(rest % self.size(axis))
            total, rest = total * self.size(axis), rest // self.size(axis)
        top = k.variable(rest)
        with k.loop(first, minimum(first + count, total)) as row:
            positions = {axis: digit.get() for axis, digit in digits.items()}
            yield positions | {slowest: top.get() if others else row}
            carry = k.const(1)
            for axis, digit in digits.items():
                following = positions[axis] + carry
                wraps = following.eq(self.size(axis))
                digit.set(where(wraps, 0, following))
                carry = wraps.convert(int64)
            top.set(top.get() + carry)

    def outer_loops(self, scope: Scope, depth: int) -> None:
        nest = self.nest
        needed = self.needed_by(store for store in nest.stores if store.depth >= depth)
        self.compute(needed, scope)
        if depth < len(nest.outer):
            axis = nest.outer[depth]
            start, stop = self.k.const(0), self.size(axis)
            if axis == nest.tiled:
                start, stop = self.tile[0], minimum(self.tile[1], stop)
            is_candidate = depth == len(nest.outer) - 1 or axis in nest.wide
            is_vector = is_candidate and self.fills_lanes(axis, needed, scope)
            for inner in self.loop(scope, axis, start, stop, is_vector):
                self.outer_loops(inner, depth + 1)
        # Stores come last, so that a result may take the place of an operand.
        for store in nest.stores:
            if store.depth == depth:
                self.store(store, scope)

    def fills_lanes(self, axis: int, needed: Sequence[int], scope: Scope) -> bool:
        if scope.vector is not None:
            return False
        for store in self.nest.stores if axis in self.nest.outer else ():
            if store.scatter is not None and (
                axis in self.terms[store.scatter].axes or axis not in dict(store.index.strides)
            ):
                return False  # Two lanes might write one element.
        has_loops = any(self.terms[number].op in LOOPS for number in self.missing(needed, scope))
        return axis in self.nest.wide or not has_loops

    def loop(
        self, scope: Scope, axis: int, start: Operand, stop: Operand, is_vector: bool
    ) -> Iterator[Scope]:
        if not is_vector:
            with self.k.loop(start, stop) as position:
                yield scope.inside({axis: position})
            return
        if self.nest.is_masked_throughout and axis in self.nest.outer:
            with self.k.loop(start, stop, lanes := self.nest.lanes) as position:
                count: Value | None = minimum(stop - position, lanes)
                yield scope.inside({axis: position}, vector=axis, lanes=lanes, count=count)
            return
        for position, lanes, count in self.k.vector_loop(
            start, stop, self.nest.lanes, self.nest.tail_lanes
        ):
            yield scope.inside({axis: position}, vector=axis, lanes=lanes, count=count)

    def source(self, term: Term, inputs: list[Value], scope: Scope) -> Value:
        match term.op:
            case "index":
                first = sum(self.summands(term.attr, scope), self.k.const(0)).convert(term.dtype)
                return first + self.lane_offsets(term.attr, scope, term.dtype)
            case "recall":
                place, lanes = self.kept(self.terms[term.inputs[0]], scope)
                return place.load(lanes)
        return self.load(term, inputs, scope)

    def summands(self, index: Index, scope: Scope) -> list[Value]:
        """Return an index's parts, outermost first, so that partial sums leave the inner loops."""
        parts = [scope.positions[axis] * self.integer(stride) for axis, stride in index.strides]
        return [self.k.argument(index.offset.number), *sorted(parts, key=lambda p: p.block.depth)]

    def lane_stride(self, index: Index, scope: Scope) -> Value | int | None:
        strides = (self.integer(stride) for axis, stride in index.strides if axis == scope.vector)
        return next(strides, None)

    def lane_offsets(self, index: Index, scope: Scope, dtype: DType) -> Operand:
        stride = self.lane_stride(index, scope)
        if stride is None:
            return 0
        return self.k.iota(scope.lanes, dtype) * self.k.value(stride).convert(dtype)

    def address(self, address: Place, index: Index, scope: Scope) -> Place:
        for part in self.summands(index, scope):
            address += part
        return address

    def load(self, term: Term, offsets: list[Value], scope: Scope) -> Value:
        source, index = term.attr
        address: Pointer | DecodingPointer
        if isinstance(source, Source):
            address = self.address(source.pointer(self.k), index, scope)
        else:
            address = self.address(self.k.pointer(source, term.dtype), index, scope)
        if offsets and offsets[0].lanes > 1:
            chosen = offsets[0] + self.lane_offsets(index, scope, int64)
            if isinstance(address, Pointer):
                return address.gather_runs(chosen, scope.count)
            return address.gather(chosen, scope.count)
        if offsets:
            address += offsets[0]
        stride = self.lane_stride(index, scope)
        return address.load() if stride is None else address.load(scope.lanes, scope.count, stride)

    def store(self, store: Store, scope: Scope) -> None:
        values = [scope.values[number].splat(scope.lanes) for number in store.values]
        dtype = values[0].dtype
        address = self.address(self.k.pointer(store.pointer, dtype), store.index, scope)
        if store.scatter is not None:
            address += scope.values[store.scatter]
        stride = self.lane_stride(store.index, scope)
        if (
            isinstance(stride, int)
            and stride == len(values) > 1
            and scope.lanes > 1
            and scope.count is None
        ):
            address.store(_interleave(values))
            return
        access = scope.count, 1 if stride is None else stride
        for number, value in enumerate(values):
            place = address + number
            if store.combine is not None:
                working = widened(dtype)
                old = cast(place.load(scope.lanes, *access), working)
                value = cast(store.combine.emit(old, cast(value, working)), dtype)
            place.store(value, *access)

    def kept(self, keep: Term, scope: Scope) -> tuple[Pointer, int]:
        """Return where in scratch memory a `keep` has its value for this scope, and its lanes."""
        axis, offset = keep.attr
        start = (self.k.scratch(uint8) + self.integer(offset)).cast(keep.dtype)
        if scope.vector in keep.axes:
            return start + scope.positions[axis] * scope.lanes, scope.lanes
        # Scratch rows are padded, so a last partial vector needs no mask.
        return start + scope.positions[axis], scope.lanes if scope.vector == axis else 1

    def inner_loop(self, axis: int, numbers: list[int], scope: Scope) -> None:
        k, terms = self.k, self.terms
        members, size = self.members_and_size(axis, numbers, scope)
        is_vector = self.fills_lanes(axis, [n for each in members.values() for n in each], scope)
        scope.values.update(dict.fromkeys(numbers))  # All that a `keep` needs.
        sums = [number for number in numbers if self.is_blocked(terms[number])]
        if axis in self.nest.short and not any(self.is_widened(terms[each]) for each in sums):
            sums = []
        if not sums:
            for number, state in self.sweep(axis, members, scope, 0, size, is_vector).items():
                scope.values[number] = state[-1]
            return
        totals = {
            number: self.accumulator(number, members[number], scope, total=number in sums)
            for number in numbers
            if terms[number].op == "reduce"
        }
        block = SUM_BLOCK * (self.nest.lanes if is_vector else 1)
        with k.loop(0, size, block) as start:
            states = self.sweep(
                axis, members, scope, start, minimum(start + block, size), is_vector
            )
            for number, state in states.items():
                if number in sums:
                    state = (state[0].convert(total_type(terms[number].dtype)),)
                totals[number].take(state, None)
        for number, total in totals.items():
            scope.values[number] = total.get()[-1].convert(terms[number].dtype)

    def accumulator(
        self,
        number: int,
        members: tuple[int, ...],
        scope: Scope,
        lanes: int = 1,
        total: bool = False,
    ) -> Accumulator:
        term = self.terms[number]
        types = (
            [total_type(term.dtype)] if total else [self.terms[member].dtype for member in members]
        )
        lanes = scope.lanes if scope.vector in term.axes else lanes
        return Accumulator(self.k, term.attr[1], types, lanes)

    def sweep(
        self,
        axis: int,
        members: dict[int, tuple[int, ...]],
        scope: Scope,
        start: Operand,
        stop: Operand,
        is_vector: bool,
    ) -> dict[int, State]:
        """Loop over part of an axis, and return each reduction's state."""
        widths = sorted({self.nest.lanes, self.nest.tail_lanes} if is_vector else {1}, reverse=True)
        accumulators = {
            number: {lanes: self.accumulator(number, inputs, scope, lanes) for lanes in widths}
            for number, inputs in members.items()
            if self.terms[number].op == "reduce"
        }
        for inner in self.loop(scope, axis, start, stop, is_vector):
            self.compute([member for inputs in members.values() for member in inputs], inner)
            for number, inputs in members.items():
                item = tuple(inner.values[member] for member in inputs)
                if number not in accumulators:
                    place, lanes = self.kept(self.terms[number], inner)
                    place.store(item[0].splat(lanes))
                elif is_vector:
                    accumulators[number][inner.lanes].take(item, inner.count)
                else:
                    accumulators[number][1].take(item, None)
        states = {}
        for number, by_lanes in accumulators.items():
            widest, *narrower = by_lanes.values()
            state, reduction = widest.get(), widest.reduction
            for tail in narrower:
                state = reduction.merge(reduction.fold(state, widths[-1]), tail.get())
            states[number] = reduction.fold(state, 1) if is_vector else state
        return states


def _interleave(vectors: list[Value]) -> Value:
    """Return lane 0 of each of two to four vectors, then lane 1 of each, and so on."""
    lanes, both = vectors[0].lanes, range(2 * vectors[0].lanes)
    first = vectors[0].shuffle(both, vectors[1])
    second = vectors[2].shuffle(both, vectors[-1]) if len(vectors) > 2 else None
    order = [which * lanes + lane for lane in range(lanes) for which in range(len(vectors))]
    return first.shuffle(order, second)

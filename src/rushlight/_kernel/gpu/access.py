"""Indices, loads and stores for the positions that one thread holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..._core.dtypes import DType, bool_, int64, widened
from ..builder import Builder, Value, where
from ..casts import cast
from ..nest import Index, Store, Term, Word
from ..quantized.loads import Source
from .nest import DROPPED, GridNest, Run
from .threads import atomic, join, read, write


class Pack(NamedTuple):
    """Consecutive positions: where they start, and unless it is certain, whether they exist."""

    positions: dict[int, Value]
    is_valid: Value | None = None


@dataclass
class Scope:
    """What is known inside one loop. A term with a `varying` axis has every lane of every pack."""

    packs: list[Pack]
    varying: frozenset[int] = frozenset()
    lane_axis: int | None = None
    lanes: int = 1
    values: dict[int, Any] = field(default_factory=dict)
    is_divided: bool = False  # Whether a team's members have different positions.
    runs: dict[int, list[Value]] = field(default_factory=dict)  # By leader, for each pack.
    residents: dict[int, Scope] = field(default_factory=dict)
    positions: dict[int, Value] = field(init=False)

    def __post_init__(self) -> None:
        self.positions = self.packs[0].positions

    @property
    def width(self) -> int:
        return len(self.packs) * self.lanes

    def lanes_of(self, value: Value, pack: int, lanes: int) -> Value:
        """Return the first lanes of one pack."""
        first = pack * self.lanes
        return value.splat(self.width).shuffle(range(first, first + lanes))

    def mask(self) -> Value | None:
        """Return which lanes exist, or None if they all do."""
        flags = [pack.is_valid for pack in self.packs]
        if (known := next((flag for flag in flags if flag is not None), None)) is None:
            return None
        true = known.builder.const(True, bool_)
        return join([(true if flag is None else flag).splat(self.lanes) for flag in flags])

    def values_without(self, axes: Sequence[int], terms: Sequence[Term]) -> dict[int, Any]:
        return {n: value for n, value in self.values.items() if terms[n].axes.isdisjoint(axes)}

    def at(self, positions: dict[int, Value], terms: Sequence[Term]) -> Scope:
        """Return the scope in which every lane has these positions, whatever it had before."""
        return replace(
            self,
            packs=[Pack(pack.positions | positions, pack.is_valid) for pack in self.packs],
            varying=self.varying.difference(positions),
            lane_axis=None if self.lane_axis in positions else self.lane_axis,
            values=self.values_without([*positions], terms),
            runs={},
            residents={},
        )


def both(first: Value | None, second: Value | None) -> Value | None:
    """Join two conditions, where None is one that always holds."""
    return second if first is None else first if second is None else first & second


class Accessor:
    def __init__(self, k: Builder, nest: GridNest) -> None:
        self.k, self.nest = k, nest
        self.runs: dict[tuple[int, int | None], Run] = {(n, axis): r for n, axis, r in nest.runs}
        self.numbers = {id(term): number for number, term in enumerate(nest.terms)}

    def integer(self, number: int | Word, dtype: DType) -> Value:
        if isinstance(number, Word):
            return self.k.argument(number.number, dtype)
        return self.k.const(number, dtype)

    def first(self, index: Index, pack: Pack, dtype: DType) -> Value:
        """Return an index at a pack's first lane. Partial sums leave the inner loops."""
        parts = [
            pack.positions[axis].convert(dtype) * self.integer(stride, dtype)
            for axis, stride in index.strides
        ]
        total = self.integer(index.offset, dtype)
        for part in sorted(parts, key=lambda part: part.block.depth):
            total += part
        return total

    def each(self, index: Index, pack: Pack, scope: Scope, lanes: int, dtype: DType) -> Value:
        """Return an index at each of a pack's lanes."""
        first, stride = self.first(index, pack, dtype), _lane_stride(index, scope)
        if lanes == 1 or stride is None:
            return first.splat(lanes)
        return first + self.k.iota(lanes, dtype) * self.integer(stride, dtype)

    def index(self, term: Term, scope: Scope) -> Value:
        if term.axes.isdisjoint(scope.varying):
            return self.first(term.attr, scope.packs[0], term.dtype)
        return join([self.each(term.attr, p, scope, scope.lanes, term.dtype) for p in scope.packs])

    def load(self, term: Term, offsets: list[Value], scope: Scope) -> Value:
        index, index_type = term.attr[1], self.nest.index_type
        if term.axes.isdisjoint(scope.varying):
            element = _moved(self.first(index, scope.packs[0], index_type), offsets)
            return self.read(term, element, 1, None)
        run = self.runs.get((self.numbers[id(term)], scope.lane_axis))
        if run is not None and scope.lanes > 1:
            return self.load_run(term, run, offsets, scope)
        values, lanes = [], scope.lanes if scope.lane_axis in term.axes else 1
        for number, pack in enumerate(scope.packs):
            further = [scope.lanes_of(each, number, lanes) for each in offsets]
            elements = _moved(self.each(index, pack, scope, lanes, index_type), further)
            own = [self.read(term, each, 1, pack.is_valid) for each in _scalars(elements)]
            values.append(join(own).splat(scope.lanes))
        return join(values)

    def load_run(self, term: Term, run: Run, offsets: list[Value], scope: Scope) -> Value:
        count, index = run.length * scope.lanes, self.nest.terms[run.leader].attr[1]
        if run.leader not in scope.runs:
            wholes = scope.runs[run.leader] = []
            for number, pack in enumerate(scope.packs):
                further = [scope.lanes_of(each, number, 1) for each in offsets]
                start = _moved(self.first(index, pack, self.nest.index_type), further)
                wholes.append(self.read(term, start, count, pack.is_valid, run.is_aligned))
        own = range(run.phase, count, run.length)
        return join([whole.shuffle(own) for whole in scope.runs[run.leader]])

    def read(
        self, term: Term, element: Value, lanes: int, is_valid: Value | None, aligned: bool = False
    ) -> Value:
        source = term.attr[0]
        if not isinstance(source, Source):
            place = self.k.pointer(source, term.dtype) + element
            return read(place, lanes, is_valid, is_aligned=aligned)
        decoder = source.pointer(self.k) + element.convert(int64)
        if is_valid is not None:  # A decoder takes no condition, so it gets the first elements.
            decoder.element = where(is_valid, decoder.element, 0)
        return decoder.load(lanes)

    def store(self, number: int, scope: Scope, conditions: Sequence[Value | None]) -> None:
        """Emit a store for each pack, if its condition holds."""
        store, index_type = self.nest.stores[number], self.nest.index_type
        stride = _lane_stride(store.index, scope)
        lanes = scope.lanes if scope.lane_axis in self.nest.outer[: store.depth] else 1
        values = [scope.values[each] for each in store.values]
        offset = None if store.scatter is None else scope.values[store.scatter]
        is_steady = (
            store.scatter is None or scope.lane_axis not in self.nest.terms[store.scatter].axes
        )
        is_run = stride == len(values) and is_steady
        is_aligned = number in self.nest.aligned_stores
        for n, (pack, condition) in enumerate(zip(scope.packs, conditions, strict=True)):
            own = [scope.lanes_of(value, n, lanes) for value in values]
            further = [] if offset is None else [scope.lanes_of(offset, n, lanes)]
            elements = _moved(self.each(store.index, pack, scope, lanes, index_type), further)
            flags = [both(condition, each.ne(DROPPED)) for o in further for each in _scalars(o)]
            flags = flags or [condition] * lanes
            if is_run and lanes > 1 and not self.nest.sharing.is_atomic:
                order = [which * lanes + lane for lane in range(lanes) for which in range(len(own))]
                self.write(
                    store, elements.shuffle([0]), join(own).shuffle(order), flags[0], is_aligned
                )
                continue
            for lane, (element, flag) in enumerate(zip(_scalars(elements), flags, strict=True)):
                for which, value in enumerate(own):
                    self.write(store, element + which, value.shuffle([lane]), flag)

    def write(
        self, store: Store, element: Value, value: Value, flag: Value | None, aligned: bool = False
    ) -> None:
        k, dtype = self.k, value.dtype
        place = k.pointer(store.pointer, dtype) + element
        if self.nest.sharing.is_atomic:
            with k.when(k.const(True, bool_) if flag is None else flag):
                atomic("Add", place, value)
            return
        if store.combine is not None:
            old = cast(read(place, value.lanes, flag), widened(dtype))
            value = cast(store.combine.emit(old, cast(value, old.dtype)), dtype)
        write(place, value, flag, is_aligned=aligned)


def _lane_stride(index: Index, scope: Scope) -> int | Word | None:
    return next((stride for axis, stride in index.strides if axis == scope.lane_axis), None)


def _moved(elements: Value, offsets: list[Value]) -> Value:
    return elements.convert(int64) + offsets[0] if offsets else elements


def _scalars(vector: Value) -> list[Value]:
    return [vector.shuffle([lane]) for lane in range(vector.lanes)]

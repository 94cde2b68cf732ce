"""What building a nest's loops involves on any processor: which terms to compute, and when."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Generic, Protocol, TypeVar

from .._core.dtypes import DType
from .builder import Builder, Value, first_lanes, minimum, where
from .casts import cast
from .nest import LOOPS, Store, Term, Word
from .reductions import SUM, Reduction, State

# A lane adds this many terms in their own type before its sum joins a wider total.
SUM_BLOCK = 32


class Known(Protocol):
    positions: dict[int, Value]
    values: dict[int, Any]


AnyScope = TypeVar("AnyScope", bound=Known)


def identity_of(k: Builder, number: float, types: Sequence[DType], lanes: int) -> State:
    """Return the state that has this value and, if there is a second type, position 0."""
    return tuple(k.const(*pair, lanes) for pair in zip((number, 0), types, strict=False))


class Accumulator:
    """A reduction's state, held in variables."""

    def __init__(
        self, k: Builder, reduction: Reduction, types: Sequence[DType], lanes: int
    ) -> None:
        self.identity = identity_of(k, reduction.identity(types[0]), types, lanes)
        self.reduction = reduction
        self._variables = [k.variable(start) for start in self.identity]

    def get(self) -> State:
        return tuple(variable.get() for variable in self._variables)

    def set(self, state: State) -> None:
        for variable, value in zip(self._variables, state, strict=True):
            variable.set(value)

    def take(self, item: State, count: Value | None) -> None:
        if count is not None:
            mask = first_lanes(count, self.identity[0].lanes)
            item = (where(mask, item[0], self.identity[0]), *item[1:])
        self.set(self.reduction.step(self.get(), item))


class TermEmitter(ABC, Generic[AnyScope]):
    def __init__(self, k: Builder, terms: Sequence[Term], sizes: Sequence[Word]) -> None:
        self.k, self.terms, self.sizes = k, terms, sizes

    @abstractmethod
    def source(self, term: Term, inputs: list[Value], scope: AnyScope) -> Value:
        """Emit a term that depends on where the loops are: an index, or a read from memory."""

    @abstractmethod
    def inner_loop(self, axis: int, numbers: list[int], scope: AnyScope) -> None:
        """Emit one loop for all the `reduce` and `keep` terms in `numbers`."""

    def integer(self, number: int | Word) -> Value | int:
        return self.k.argument(number.number) if isinstance(number, Word) else number

    def size(self, axis: int) -> Value:
        return self.k.argument(self.sizes[axis].number)

    @staticmethod
    def needed_by(stores: Iterable[Store]) -> list[int]:
        return [n for store in stores for n in (*store.values, store.scatter) if n is not None]

    def missing(self, targets: Sequence[int], scope: AnyScope) -> list[int]:
        """Return the terms that `targets` need and that have no value yet, inputs first."""
        found, stack = set(), list(targets)
        while stack:
            number = stack.pop()
            if number not in found and number not in scope.values:
                found.add(number)
                stack += self.terms[number].inputs
        return sorted(found)

    def compute(self, targets: Sequence[int], scope: AnyScope) -> None:
        """Emit all that `targets` need and that can be known here. Loops merge where they can."""
        waves: dict[int, int] = {}
        batches: dict[tuple[int, int], list[int]] = {}
        for number in self.missing(targets, scope):
            term = self.terms[number]
            waves[number] = max((waves.get(each, 0) for each in term.inputs), default=0)
            if term.axes <= scope.positions.keys():
                is_loop = term.op in LOOPS
                batch = waves[number], term.attr[0] if is_loop else -1
                batches.setdefault(batch, []).append(number)
                waves[number] += is_loop
        for (_, axis), numbers in sorted(batches.items()):
            if axis >= 0:
                self.inner_loop(axis, numbers, scope)
            else:
                for number in numbers:
                    scope.values[number] = self.plain(self.terms[number], scope)

    def plain(self, term: Term, scope: AnyScope) -> Value:
        inputs = [scope.values[number] for number in term.inputs]
        match term.op:
            case "scalar":
                return self.k.argument(term.attr, term.dtype)
            case "cast":
                return cast(inputs[0], term.dtype)
            case "apply":
                return term.attr.emit(*inputs)  # type: ignore[no-any-return]
        return self.source(term, inputs, scope)

    def members_and_size(
        self, axis: int, numbers: list[int], scope: AnyScope
    ) -> tuple[dict[int, tuple[int, ...]], Value]:
        """Return the terms that each loop takes in, and how far along the axis they all go."""
        size = self.size(axis)
        members: dict[int, tuple[int, ...]] = {}
        for number in numbers:
            term = self.terms[number]
            width = 2 if term.op == "reduce" and term.attr[1].beats else 1
            members[number] = term.inputs[:width]
            if len(term.inputs) > width:
                size = minimum(size, scope.values[term.inputs[width]])
        return members, size

    def is_widened(self, term: Term) -> bool:
        return term.dtype is not self.terms[term.inputs[0]].dtype

    def is_blocked(self, term: Term) -> bool:
        """Say whether a term is a sum that would lose digits, or overflow, in its addends' type."""
        return term.attr[1] is SUM and (term.dtype.is_floating_point or self.is_widened(term))

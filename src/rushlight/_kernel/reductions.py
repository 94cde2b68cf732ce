"""The reductions, as a state that takes in one element at a time and merges with other states."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .._core.dtypes import DType, float64
from . import primitives
from .builder import Value, where
from .primitives import Primitive

State = tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Reduction:
    """Combines values with a primitive, or finds the first position of the one that `beats` all.

    Its state is (value,), or (value, position), and its result is the state's last member.
    """

    name: str
    combine: Primitive
    identity: Callable[[DType], float]
    beats: Primitive | None = None

    def step(self, state: State, item: State) -> State:
        """Take in an item that comes after all those in `state`."""
        if self.beats is None:
            return (self.combine.emit(item[0], state[0]),)
        return choose(self.beats.emit(item[0], state[0]), item, state)

    def merge(self, first: State, second: State) -> State:
        if self.beats is None:
            return self.step(first, second)
        is_no_worse = ~self.beats.emit(first[0], second[0])
        wins = self.beats.emit(second[0], first[0]) | (is_no_worse & (second[1] < first[1]))
        return choose(wins, second, first)

    def fold(self, state: State, lanes: int) -> State:
        """Merge a state's lanes pairwise until this many are left."""
        while state[0].lanes > lanes:
            half = state[0].lanes // 2
            low, high = range(half), range(half, 2 * half)
            state = self.merge(
                *(tuple(each.shuffle(part) for each in state) for part in (low, high))
            )
        return state

    def __repr__(self) -> str:
        return self.name


def choose(condition: Value, chosen: State, otherwise: State) -> State:
    return tuple(where(condition, a, b) for a, b in zip(chosen, otherwise, strict=True))


def total_type(dtype: DType) -> DType:
    """Return the type in which the blocks of a sum are added up."""
    return float64 if dtype.is_floating_point else dtype


SUM = Reduction("sum", primitives.ADD, lambda dtype: 0)
PROD = Reduction("prod", primitives.MUL, lambda dtype: 1)
MAX = Reduction("max", primitives.MAXIMUM, lambda dtype: dtype._lowest)
MIN = Reduction("min", primitives.MINIMUM, lambda dtype: dtype._highest)
ARGMAX = Reduction("argmax", MAX.combine, MAX.identity, primitives.EXCEEDS)
ARGMIN = Reduction("argmin", MIN.combine, MIN.identity, primitives.UNDERCUTS)
XOR = Reduction("xor", primitives.XOR, lambda dtype: 0)

"""Many steps of a recurrent cell in one kernel, forwards or back.

The weights are packed once. Sequences do not affect each other, so a task takes a few of them
through all the steps, with their state in scratch memory.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ..._core.dtypes import DType
from ..._core.spec import Spec
from ..builder import Builder, Pointer, Value, minimum
from ..cells import CELLS, IN_A_KERNEL
from ..ir import Target
from ..routine import Routine, Work
from .outer import carry_over, multiply_tile
from .pack import Panels, pack, packed_pitch
from .problem import ceil_div, floor_power_of_two

_HEIGHTS = 6, 5, 4
_MOST_TERMS = 256  # That are summed one after another.
_GATE_COST = 32


class Form(NamedTuple):
    """What is fixed when the kernel is compiled."""

    dtype: DType
    mode: str
    is_backward: bool
    tensors: int
    height: int
    width: int


def plan_recurrence(
    target: Target, mode: str, state: Spec, steps: int, direction: int, is_backward: bool
) -> Routine:
    """The tensors are contiguous, and in the order of `nn.recurrence` or `nn.unwound`."""
    cell, (batch, size), dtype = CELLS[mode], state.shape, state.dtype
    columns, depth = (size, cell.gates * size)[:: 1 if is_backward else -1]
    height = min(batch, min(_HEIGHTS, key=lambda own: -batch % own))
    vectors = 4 if height <= 2 else target.registers // 8
    width = floor_power_of_two(min(columns, vectors * target.lanes(dtype)))
    tensors = 5 + 4 * cell.members - cell.is_additive if is_backward else 4 + 2 * cell.members
    form = Form(dtype, mode, is_backward, tensors, height, width)
    turn = -direction if is_backward else direction
    integers = batch, size, steps, 0 if turn > 0 else steps - 1, turn
    scratch_bytes = height * (width + columns + depth + cell.members * size) * dtype.itemsize
    cost = steps * batch * cell.gates * size * (size // 4 + _GATE_COST)
    panels = ceil_div(columns, width)
    recipes = (pack_weights, (form,)), (go_back if is_backward else go_on, (form,))
    work = Work(1), Work(ceil_div(batch, height), scratch_bytes, cost)
    nbytes = panels * width * packed_pitch(depth) * dtype.itemsize
    return Routine(recipes, work, integers, (nbytes,))


class _Frame:
    """A kernel's arguments, and its scratch memory, which has a line for each sequence."""

    def __init__(self, k: Builder, form: Form) -> None:
        self.k, self.form, self.cell = k, form, CELLS[form.mode]
        self.weights, *self.tensors, self.packed = (
            k.pointer(word, form.dtype) for word in range(form.tensors + 1)
        )
        self.batch, self.size, self.steps, self.start, self.turn = (
            k.argument(form.tensors + 1 + n) for n in range(5)
        )
        sides = self.size, self.size * self.cell.gates
        self.columns, self.depth = sides if form.is_backward else sides[::-1]

    def scratch(self) -> tuple[Pointer, Pointer, list[Pointer]]:
        """Return a product's left operand and its result, and room for each member of the state."""
        height = self.form.height
        left = self.k.scratch(self.form.dtype) + height * self.form.width
        result = left + self.depth * height
        first = result + self.columns * height
        return left, result, [first + self.size * (n * height) for n in range(self.cell.members)]

    def multiply(self) -> None:
        k, (left, result, _), height, width = self.k, self.scratch(), *self.form[-2:]
        one, pitch = k.const(1), packed_pitch(self.depth)
        with k.loop(0, self.columns, width) as column, k.loop(0, self.depth, _MOST_TERMS) as start:
            stop = minimum(start + _MOST_TERMS, self.depth)
            a = Panels(left + start, k.const(height), height, self.depth, one)
            b = Panels(self.packed + start * width, self.columns, width, one, k.const(width), pitch)
            sums = multiply_tile(k, a, k.const(0), b, column, stop - start)
            carry_over(k, sums, k.scratch(self.form.dtype), start, stop, self.depth)
            with k.when(stop.eq(self.depth)):
                corner = result + minimum(column, self.columns - width)
                for line, total in enumerate(sums):
                    (corner + self.columns * line).store(total.get())

    @contextmanager
    def times(self) -> Iterator[Value]:
        with self.k.loop(0, self.steps) as step:
            yield self.start + step * self.turn

    def vectors(self, task: Value, time: Value | int = 0) -> Iterator[tuple[_Vector, _Vector]]:
        """Loop over a task's features. Yield where they are in scratch memory and in the tensors.

        The last task repeats the last sequence if it has too few.
        """
        k, lanes = self.k, self.k.target.lanes(self.form.dtype)
        with k.loop(0, self.form.height) as line:
            row = minimum(task * self.form.height + line, self.batch - 1) + self.batch * time
            for feature, _, count in k.vector_loop(0, self.size, lanes):
                near, far = (_Vector(own, feature, self.size, lanes, count) for own in (line, row))
                yield near, far


class _Vector(NamedTuple):
    """Some features of one row, in any matrix whose rows are a number of gates."""

    row: Value
    feature: Value
    size: Value
    lanes: int
    length: Value | None

    def _places(self, matrix: Pointer, gates: int) -> list[Pointer]:
        return [matrix + (self.row * gates + n) * self.size + self.feature for n in range(gates)]

    def gates(self, matrix: Pointer, gates: int) -> list[Value]:
        return [each.load(self.lanes, self.length) for each in self._places(matrix, gates)]

    def of(self, matrices: Sequence[Pointer]) -> list[Value]:
        return [self.gates(matrix, 1)[0] for matrix in matrices]

    def store_gates(self, matrix: Pointer, values: Sequence[Value]) -> None:
        for place, value in zip(self._places(matrix, len(values)), values, strict=True):
            place.store(value, self.length)

    def store(self, matrices: Sequence[Pointer], values: Sequence[Value]) -> None:
        for matrix, value in zip(matrices, values, strict=True):
            self.store_gates(matrix, [value])


def pack_weights(k: Builder, form: Form) -> None:
    frame = _Frame(k, form)
    strides = (k.const(1), frame.size)[:: 1 if form.is_backward else -1]
    with k.tasks():
        source = Panels(frame.weights, frame.columns, form.width, *strides)
        pack(k, source, frame.depth, frame.packed)


def _taker(tensors: list[Pointer]) -> Callable[[int], list[Pointer]]:
    rest = iter(tensors)
    return lambda count: [next(rest) for _ in range(count)]


def go_on(k: Builder, form: Form) -> None:
    frame = _Frame(k, form)
    cell, (hidden, products, (_, *cells)) = frame.cell, frame.scratch()
    counts, state = (2, cell.members, 1, cell.members), [hidden, *cells]
    (bias, projected), first, (recalled,), after = map(_taker(frame.tensors), counts)
    with k.tasks() as task:
        for near, far in frame.vectors(task):
            near.store(state, far.of(first))
        with frame.times() as time:
            frame.multiply()
            for near, far in frame.vectors(task, time):
                biases = near._replace(row=k.const(0)).gates(bias, cell.gates)
                own = [*map(Value.__add__, near.gates(products, cell.gates), biases)]
                members = cell.step(far.gates(projected, cell.gates), own, near.of(state))
                far.store_gates(recalled, own)
                far.store(after, members)
                near.store(state, members)


def go_back(k: Builder, form: Form) -> None:
    frame = _Frame(k, form)
    cell, (of_recalled, products, carried) = frame.cell, frame.scratch()
    counts = 2, *[cell.members] * 4, 2 - cell.is_additive
    both, before, after, grads, of_first, of_gates = map(_taker(frame.tensors), counts)

    def from_later(near: _Vector) -> list[Value]:
        through_gates, hidden, *cells = near.of([products, *carried])
        return [hidden + through_gates, *cells]

    with k.tasks() as task:
        zero = k.const(0, form.dtype, k.target.lanes(form.dtype))
        for near, _ in frame.vectors(task):
            near.store([products, *carried], [zero] * (1 + cell.members))
        with frame.times() as time:
            for near, far in frame.vectors(task, time):
                given, recalled = (far.gates(each, cell.gates) for each in both)
                slopes = cell.slopes(IN_A_KERNEL, given, recalled, far.of(before), far.of(after))
                totals = [*map(Value.__add__, far.of(grads), from_later(near))]
                *gates, members = cell.pull(IN_A_KERNEL, slopes, totals)
                for matrix, values in zip(of_gates, gates, strict=False):
                    far.store_gates(matrix, values)
                near.store_gates(of_recalled, gates[1])
                near.store(carried, [zero if each is None else each for each in members])
            frame.multiply()
        for near, far in frame.vectors(task):
            far.store(of_first, from_later(near))

"""Kernels for one small step. They take any sizes and strides, so they need no plan.

The arguments are the result's address, each operand, the size of each loop, and then each pointer's
stride in each loop. `steps` has each pointer's innermost stride if that is 0 or 1, and else None.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from .._core.dtypes import DType, int32, int64, widened
from .builder import Builder, Pointer, Value
from .casts import cast
from .primitives import MapForm, Primitive
from .reductions import Reduction
from .terms import Accumulator

Steps = tuple[int | None, ...]

REDUCTION_LANES = 16  # The same on every processor, since NumPy must be able to follow the order.


class _Loops:
    def __init__(self, k: Builder, first_word: int, rank: int, steps: Steps) -> None:
        self._k, self._first, self._rank, self._steps = k, first_word, rank, steps

    def size(self, loop: int) -> Value:
        return self._k.argument(self._first + loop)

    def stride(self, pointer: int, loop: int) -> Value:
        return self._k.argument(self._first + (1 + pointer) * self._rank + loop)

    def step(self, pointer: int, loop: int) -> Value | int:
        known = self._steps[pointer]
        return self.stride(pointer, loop) if known is None else known

    @contextmanager
    def nested(self, loops: range, pointers: Sequence[Pointer]) -> Iterator[list[Pointer]]:
        """Go round some loops, and yield where each pointer has got to."""
        moved = list(pointers)
        with ExitStack() as stack:
            for loop in loops:
                position = stack.enter_context(self._k.loop(0, self.size(loop)))
                moved = [each + position * self.stride(n, loop) for n, each in enumerate(moved)]
            yield moved


def _load(
    row: Pointer, step: Value | int, position: Value, lanes: int, count: Value | None
) -> Value:
    if isinstance(step, int) and not step:
        return row.load()
    return (row + position * step).load(lanes, count, step)


def build_map(
    k: Builder, form: MapForm, are_tensors: tuple[bool, ...], rank: int, steps: Steps
) -> None:
    loops, inner = _Loops(k, 1 + len(are_tensors), rank, steps), rank - 1
    words = [word for word, is_tensor in enumerate(are_tensors, 1) if is_tensor]
    pointers = [k.pointer(0, form.result), *(k.pointer(n, form.types[n - 1]) for n in words)]
    types = [form.result, *form.types, *(dtype for chain in form.casts for dtype in chain)]
    width = k.target.lanes(max(map(widened, types), key=lambda dtype: dtype.itemsize))
    with loops.nested(range(inner), pointers) as rows:
        for position, lanes, count in k.vector_loop(0, loops.size(inner), width):
            operands = []
            for word, (dtype, chain) in enumerate(zip(form.types, form.casts, strict=True), 1):
                if word in words:
                    number = 1 + words.index(word)
                    value = _load(rows[number], loops.step(number, inner), position, lanes, count)
                else:
                    value = k.argument(word, dtype)
                for each in chain:
                    value = cast(value, each)
                operands.append(value)
            result, step = cast(form.primitive.emit(*operands), form.result), loops.step(0, inner)
            (rows[0] + position * step).store(result.splat(lanes), count, step)


def build_gather(k: Builder, dtype: DType, rank: int, steps: Steps) -> None:
    """The operands are the source and the offsets."""
    loops, inner = _Loops(k, 3, rank, steps), rank - 1
    pointers = [k.pointer(0, dtype), k.pointer(1, dtype), k.pointer(2, int64)]
    with loops.nested(range(inner), pointers) as (target, source, offsets):
        out_step, step, offset_step = (loops.step(number, inner) for number in range(3))
        width = k.target.lanes(widened(dtype)) if steps[2] == 0 else 1
        for position, lanes, count in k.vector_loop(0, loops.size(inner), width):
            row = source + _load(offsets, offset_step, position, 1, None)
            value = _load(row, step, position, lanes, count).splat(lanes)
            (target + position * out_step).store(value, count, out_step)


def build_scatter(
    k: Builder, types: tuple[DType, DType], combine: Primitive | None, rank: int, steps: Steps
) -> None:
    """The result is the target, and the operands are the source and the offsets."""
    pointers = [k.pointer(0, types[0]), k.pointer(1, types[1]), k.pointer(2, int64)]
    with _Loops(k, 3, rank, steps).nested(range(rank), pointers) as (target, source, offsets):
        place, value = target + offsets.load(), cast(source.load(), types[0])
        if combine is not None:
            wide = widened(types[0])
            value = cast(combine.emit(cast(place.load(), wide), cast(value, wide)), types[0])
        place.store(value)


def build_reduction(
    k: Builder,
    reduction: Reduction,
    types: tuple[DType, DType],
    is_along: bool,
    kept: int,
    rank: int,
    steps: Steps,
) -> None:
    """Reduce the loops after the first `kept`, taking the terms in order and in the second type.

    The lanes run along the last loop if it `is_along`, and otherwise across the last that is kept.
    """
    (dtype, working), loops = types, _Loops(k, 2, rank, steps)
    result = int64 if reduction.beats else dtype
    pointers = [k.pointer(0, result), k.pointer(1, dtype)]
    state = (working, int32) if reduction.beats else (working,)

    def item(value: Value, position: Value) -> tuple[Value, ...]:
        return (cast(value, working), position.splat(value.lanes))[: len(state)]

    if is_along:
        with loops.nested(range(kept), pointers) as outer:
            total = Accumulator(k, reduction, state, REDUCTION_LANES)
            with loops.nested(range(kept, rank - 1), outer) as (_, row):
                for at, lanes, count in k.vector_loop(0, loops.size(rank - 1), REDUCTION_LANES):
                    value = _load(row, loops.step(1, rank - 1), at, lanes, count).splat(lanes)
                    total.take(item(value, at.convert(int32) + k.iota(lanes, int32)), count)
            outer[0].store(cast(reduction.fold(total.get(), 1)[-1], result))
        return
    with loops.nested(range(kept - 1), pointers) as (target, source):
        width, step = k.target.lanes(widened(dtype)), loops.step(1, kept - 1)
        for at, lanes, count in k.vector_loop(0, loops.size(kept - 1), width):
            total = Accumulator(k, reduction, state, lanes)
            with (
                loops.nested(range(kept, rank - 1), [target, source]) as (_, row),
                k.loop(0, loops.size(rank - 1)) as term,
            ):
                value = _load(row + term * loops.stride(1, rank - 1), step, at, lanes, count)
                total.take(item(value.splat(lanes), term.convert(int32)), None)
            (target + at).store(cast(total.get()[-1], result), count)

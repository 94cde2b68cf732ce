"""Products of a sparse matrix and dense ones, which go along the matrix's rows.

They follow a *walk*: one int64 vector that has where each row's entries start and where the last
ends, then each entry's column, and then where each entry's value is.
"""

from __future__ import annotations

from collections.abc import Iterator

from .._core.dtypes import DType, int64
from .arithmetic import exceeds
from .builder import Builder, Pointer, Value, fma, minimum, where
from .reductions import SUM
from .routine import Recipe, Routine, Work

_BLOCK_BYTES = 256  # Of a result's row. So much stays in registers while the entries are added.
_PRODUCTS_PER_TASK = 1 << 15
_AHEAD = 8  # In entries. The dense rows lie anywhere, so the processor cannot foresee them.
_LINE_BYTES = 64


def _plan(recipe: Recipe, rows: int, count: int, width: int) -> Routine:
    products = (count + rows) * width
    rows_per_task = max(1, _PRODUCTS_PER_TASK * rows // products)
    work = Work(-(-rows // rows_per_task), cost=4 * products)
    return Routine((recipe,), (work,), (rows, count, width, rows_per_task))


def plan_product(dtype: DType, rows: int, count: int, width: int) -> Routine:
    """Plan for (values, dense, walk, out)."""
    block = _BLOCK_BYTES // dtype.itemsize
    return _plan((product, (dtype, width >= block, width % block)), rows, count, width)


def plan_samples(dtype: DType, rows: int, count: int, width: int) -> Routine:
    """Plan for (left, right, walk, out)."""
    return _plan((samples, (dtype,)), rows, count, width)


def plan_extremes(dtype: DType, rows: int, count: int, width: int, is_max: bool) -> Routine:
    """Plan for (values, dense, walk, out)."""
    return _plan((extremes, (dtype, is_max)), rows, count, width)


def _rows(k: Builder) -> Iterator[tuple[Value, Value, Value]]:
    """Yield a row, and the range of its entries."""
    starts, rows, per_task = k.pointer(2, int64), k.argument(4), k.argument(7)
    with k.tasks() as task, k.loop(task * per_task, minimum((task + 1) * per_task, rows)) as row:
        yield row, (starts + row).load(), (starts + row + 1).load()


def _entry(k: Builder, dense: Pointer, entry: Value, reach: int) -> tuple[Pointer, Value]:
    """Return an entry's row of `dense`, and its place. Ask for `reach` elements of a later row."""
    count, width = k.argument(5), k.argument(6)
    columns = k.pointer(2, int64) + (k.argument(4) + 1)
    if reach > 1:
        later = dense + (columns + minimum(entry + _AHEAD, count - 1)).load() * width
        for start in range(0, reach, _LINE_BYTES // dense.dtype.itemsize):
            (later + start).prefetch()
    return dense + (columns + entry).load() * width, (columns + count + entry).load()


def product(k: Builder, dtype: DType, has_blocks: bool, rest: int) -> None:
    values, dense, out = k.pointer(0, dtype), k.pointer(1, dtype), k.pointer(3, dtype)
    width, block = k.argument(6), _BLOCK_BYTES // dtype.itemsize

    def add_up(row: Value, first: Value, last: Value, column: Value, size: int) -> None:
        lanes = k.target.lanes(dtype) if size > 1 else 1
        zeros = k.const(0, dtype, lanes)
        vectors = [
            (at, None if at + lanes <= size else k.const(size - at), k.variable(zeros))
            for at in range(0, size, lanes)
        ]
        with k.loop(first, last) as entry:
            source, place = _entry(k, dense + column, entry, size)
            value = (values + place).load()
            for at, count, total in vectors:
                total.set(fma(value, (source + at).load(lanes, count), total.get()))
        for at, count, total in vectors:
            (out + row * width + column + at).store(total.get(), count)

    for row, first, last in _rows(k):
        if has_blocks:
            with k.loop(0, width - rest, block) as column:
                add_up(row, first, last, column, block)
        if rest:
            add_up(row, first, last, width - rest, rest)


def samples(k: Builder, dtype: DType) -> None:
    left, right, out = k.pointer(0, dtype), k.pointer(1, dtype), k.pointer(3, dtype)
    width, lanes = k.argument(6), k.target.lanes(dtype)
    for row, first, last in _rows(k):
        with k.loop(first, last) as entry:
            source, place = _entry(k, right, entry, _BLOCK_BYTES // dtype.itemsize)
            total = k.variable(k.const(0, dtype, lanes))
            for at, _, count in k.vector_loop(0, width, lanes):
                own = (left + row * width + at).load(lanes, count)
                total.set(fma(own, (source + at).load(lanes, count), total.get()))
            (out + place).store(SUM.fold((total.get(),), 1)[0])


def extremes(k: Builder, dtype: DType, is_max: bool) -> None:
    values, dense, out = k.pointer(0, dtype), k.pointer(1, dtype), k.pointer(3, int64)
    width, lanes = k.argument(6), k.target.lanes(dtype)
    for row, first, last in _rows(k):
        for at, _, count in k.vector_loop(0, width, lanes):
            best, winner = (
                k.variable(k.const(0, dtype, lanes)),
                k.variable(k.const(-1, int64, lanes)),
            )
            with k.loop(first, last) as entry:
                source, place = _entry(k, dense + at, entry, lanes)
                value = (values + place).load()
                found = source.load(lanes, count) * (value if is_max else -value)
                wins = exceeds(found, best.get()) | entry.eq(first)
                best.set(where(wins, found, best.get()))
                winner.set(where(wins, place, winner.get()))
            (out + row * width + at).store(winner.get(), count)

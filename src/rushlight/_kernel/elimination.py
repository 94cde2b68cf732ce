"""Gaussian elimination on many tiny matrices, one in each lane, and the order that pivots give."""

from __future__ import annotations

import math

from .._core.dtypes import DType, int32, int64
from .._core.spec import Spec
from .builder import Builder, Value, maximum, minimum, where
from .matmul.problem import ceil_div
from .routine import Routine, Work

LARGEST = 6  # The code is unrolled, and grows with the cube of this.
FEWEST = 16  # Matrices. No vector has more lanes.
_MATRICES_PER_TASK = 1 << 9
_ORDERS_PER_TASK = 1 << 6

Rows = list[list[Value]]


def plan_elimination(a: Spec, b: Spec | None = None) -> Routine:
    """Plan for the tensors (a, b, result, info). `a` and `b` are 3-d, and the others are dense.

    The result holds column-major solutions. Without `b`, the tensors are (a, result), which holds
    a vector for each matrix, whose product is the determinant.
    """
    count, size, _ = a.shape
    columns = 0 if b is None else b.shape[-1]
    work = Work(ceil_div(count, _MATRICES_PER_TASK), cost=4 * count * size**2 * (size + columns))
    integers = count, *a.strides, *(b or a).strides
    return Routine(((eliminate, (a.dtype, size, columns)),), (work,), integers)


def eliminate(k: Builder, dtype: DType, size: int, columns: int) -> None:
    tensors = 4 if columns else 2
    count, lanes = k.argument(tensors), k.target.lanes(dtype)

    def load_row(operand: int, first: Value, row: int, length: int) -> list[Value]:
        apart, down, across = (k.argument(tensors + 1 + 3 * operand + n) for n in range(3))
        start = k.pointer(operand, dtype) + first * apart + down * row
        return [(start + across * column).load(lanes, stride=apart) for column in range(length)]

    with k.tasks() as task:
        start = task * _MATRICES_PER_TASK
        with k.loop(start, minimum(start + _MATRICES_PER_TASK, count), lanes) as position:
            first = minimum(position, count - lanes)  # The last vector repeats some matrices.
            rows = [
                load_row(0, first, row, size) + load_row(1, first, row, columns)
                for row in range(size)
            ]
            signed_pivots = [_clear_column(rows, column) for column in range(size)]
            info = k.const(0, int32, lanes)
            for number, pivot in reversed(list(enumerate(signed_pivots, 1))):
                info = where(pivot.eq(0.0), number, info)
            if columns:
                (k.pointer(3, int32) + first).store(info)
            results = [x for n in range(columns) for x in _substitute(rows, size + n)]
            results = results or signed_pivots
            target = k.pointer(2 if columns else 1, dtype) + first * len(results)
            for place, value in enumerate(results):
                (target + place).store(value, stride=len(results))


def _clear_column(rows: Rows, column: int) -> Value:
    """Eliminate below the diagonal. Return the pivot, negated for each swap that brought it."""
    top, sign = rows[column], rows[0][0].like(1)
    for row in rows[column + 1 :]:
        swaps = abs(row[column]) > abs(top[column])
        sign = where(swaps, -sign, sign)
        for n in range(column, len(top)):
            top[n], row[n] = where(swaps, row[n], top[n]), where(swaps, top[n], row[n])
    pivot = top[column]
    divisor = where(pivot.eq(0.0), 1.0, pivot)  # Then the whole column is zero already.
    for row in rows[column + 1 :]:
        factor = row[column] / divisor
        for n in range(column + 1, len(top)):
            row[n] = row[n] - factor * top[n]
    return pivot * sign


def _substitute(rows: Rows, column: int) -> list[Value]:
    """Solve the triangle for the right-hand side in this column."""
    known: list[Value] = []
    for number, row in reversed(list(enumerate(rows))):
        rest = row[column]
        for coefficient, value in zip(row[number + 1 :], known, strict=False):
            rest = rest - coefficient * value
        known.insert(0, rest / row[number])
    return known


def plan_row_order(pivots: Spec, rows: int, is_undone: bool) -> Routine:
    """Plan for contiguous int32 pivots, counted from 1, and a contiguous int64 result."""
    count, swaps = math.prod(pivots.shape[:-1]), pivots.shape[-1]
    first, step = (swaps - 1, -1) if is_undone else (0, 1)
    work = Work(ceil_div(count, _ORDERS_PER_TASK))
    return Routine(((_swap_rows, ()),), (work,), (count, swaps, rows, first, step))


def _swap_rows(k: Builder) -> None:
    count, swaps, rows, first, step = map(k.argument, range(2, 7))
    with k.tasks() as task:
        start = task * _ORDERS_PER_TASK
        with k.loop(start, minimum(start + _ORDERS_PER_TASK, count)) as matrix:
            pivots, order = (
                k.pointer(0, int32) + matrix * swaps,
                k.pointer(1, int64) + matrix * rows,
            )
            with k.loop(0, rows) as row:
                (order + row).store(row)
            with k.loop(0, swaps) as number:
                row = first + number * step
                other = minimum(maximum((pivots + row).load().convert(int64), 1), rows) - 1
                own, theirs = (order + row).load(), (order + other).load()
                (order + row).store(theirs)
                (order + other).store(own)

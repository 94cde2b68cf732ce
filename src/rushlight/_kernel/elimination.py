"""Gaussian elimination on many tiny matrices, one in each lane, with partial pivoting."""

from __future__ import annotations

from .._core.dtypes import DType, int32
from .._core.spec import Spec
from .builder import Builder, Value, minimum, where
from .matmul.problem import ceil_div
from .routine import Routine, Work

LARGEST = 6  # The code is unrolled, and grows with the cube of this.
FEWEST = 1 << 10  # Matrices. It is more than any vector has lanes.
_MATRICES_PER_TASK = 1 << 9
_TENSORS = 4

Rows = list[list[Value]]


def plan_elimination(a: Spec, b: Spec | None) -> Routine:
    """Plan for the tensors (a, b, result, info). `a` and `b` are 3-d, and the others are dense.

    The result holds column-major solutions. Without `b`, it holds a vector for each matrix, whose
    product is the determinant.
    """
    count, size, _ = a.shape
    columns = 0 if b is None else b.shape[-1]
    work = Work(ceil_div(count, _MATRICES_PER_TASK), cost=4 * count * size**2 * (size + columns))
    integers = count, *a.strides, *(b or a).strides
    return Routine(((eliminate, (a.dtype, size, columns)),), (work,), integers)


def eliminate(k: Builder, dtype: DType, size: int, columns: int) -> None:
    count, lanes = k.argument(_TENSORS), k.target.lanes(dtype)

    def load_row(operand: int, first: Value, row: int, length: int) -> list[Value]:
        apart, down, across = (k.argument(_TENSORS + 1 + 3 * operand + n) for n in range(3))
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
            (k.pointer(3, int32) + first).store(info)
            results = [x for n in range(columns) for x in _substitute(rows, size + n)]
            results = results or signed_pivots
            target = k.pointer(2, dtype) + first * len(results)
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

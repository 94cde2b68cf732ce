"""A batched product as a list of axes, in the simplest form that has the same result."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..._core import dtypes
from ..._core.dtypes import DType
from ..._core.spec import Spec


def accumulator(dtype: DType) -> DType:
    """Return the type of the sums. Narrow integers wrap alike whether early or at the end."""
    return dtypes.int32 if dtype._is_integer and dtype.itemsize < 4 else dtypes.widened(dtype)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def floor_power_of_two(number: int) -> int:
    return 1 << (number.bit_length() - 1)


class Axis(NamedTuple):
    """A size and each operand's stride, cut into `blocks` blocks of at least `tile` elements."""

    size: int
    a: int
    b: int
    out: int
    tile: int = 1
    blocks: int = 1

    @property
    def longest_block(self) -> int:
        """Return a bound on a block's size, counting an overlapping last tile in full."""
        return (ceil_div(self.size // self.tile, self.blocks) + 1) * self.tile

    def cut(self, length: int) -> Axis:
        """Cut into even blocks of about `length` elements or fewer."""
        return self._replace(blocks=ceil_div(self.size // self.tile, ceil_div(length, self.tile)))

    def steps_over(self, inner: Axis) -> bool:
        """Say whether this axis continues where `inner` ends, so that the two can be one."""
        ends = inner.a * inner.size, inner.b * inner.size, inner.out * inner.size
        return (self.a, self.b, self.out) == ends


class Problem(NamedTuple):
    """`out[..., row, column]` is the sum over `depth` of `a * b`."""

    dtype: DType
    batch: tuple[Axis, ...]  # At least one.
    rows: Axis
    columns: Axis
    depth: Axis
    decodes: tuple[bool, bool] = (False, False)  # Whether `a` and `b` are quantized.

    @property
    def axes(self) -> tuple[Axis, ...]:
        """Return the axes in the order of the tasks, which keeps neighbours on one part of `b`."""
        return (*self.batch, self.depth, self.columns, self.rows)

    @property
    def tasks(self) -> int:
        return math.prod(axis.blocks for axis in self.axes)

    def transposed(self) -> Problem:
        """Return the product of the transposes, in which `a` and `b` change places."""
        *batch, depth, rows, columns = [axis._replace(a=axis.b, b=axis.a) for axis in self.axes]
        turned = _canonical(self.dtype, batch, rows, columns, depth)
        return turned._replace(decodes=self.decodes[::-1])


def problem_of(a: Spec, b: Spec, out: Spec) -> Problem:
    *batch_shape, m, n = out.shape
    rows = Axis(m, a.strides[-2], 0, out.strides[-2])
    columns = Axis(n, 0, b.strides[-1], out.strides[-1])
    depth = Axis(a.shape[-1], a.strides[-1], b.strides[-2], 0)
    batch: list[Axis] = []
    for dim in reversed(range(len(batch_shape))):
        axis = Axis(batch_shape[dim], a.strides[dim], b.strides[dim], out.strides[dim])
        if axis.size == 1:
            continue
        if rows.size == 1 and axis.b == 0:
            rows = axis
        elif axis.steps_over(rows):
            rows = rows._replace(size=rows.size * axis.size)
        elif batch and axis.steps_over(batch[0]):
            batch[0] = batch[0]._replace(size=batch[0].size * axis.size)
        else:
            batch.insert(0, axis)
    return _canonical(a.dtype, batch, rows, columns, depth)


def _canonical(dtype: DType, batch: list[Axis], rows: Axis, columns: Axis, depth: Axis) -> Problem:
    """Give each axis of one element fixed strides, so that they cannot affect the plan."""
    return Problem(
        dtype,
        tuple(batch) or (Axis(1, 0, 0, 0),),
        rows if rows.size > 1 else Axis(1, 0, 0, 0),
        columns if columns.size > 1 else Axis(1, 0, 0, 1),
        depth if depth.size > 1 else Axis(1, 1, 0, 0),
    )

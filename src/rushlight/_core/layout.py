"""Arithmetic on shapes and strides. Strides count elements and may be negative."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, overload

Shape = tuple[int, ...]
Strides = tuple[int, ...]

MAX_RANK = 64


class Size(tuple[int, ...]):
    """A tensor's shape: a tuple of integers.

    >>> rushlight.zeros(2, 3, 4).shape[1:]
    torch.Size([3, 4])
    """

    __slots__ = ()

    def __new__(cls, sizes: Iterable[SupportsIndex] = ()) -> Size:
        given = tuple(sizes)
        try:
            return tuple.__new__(cls, map(operator.index, given))
        except TypeError:
            raise TypeError(f"torch.Size() takes an iterable of 'int', not {given}") from None

    def numel(self) -> int:
        """Return the product of the sizes.

        >>> rushlight.Size([2, 3]).numel()
        6
        """
        return math.prod(self)

    @overload
    def __getitem__(self, key: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, key: slice) -> Size: ...
    def __getitem__(self, key: Any) -> int | Size:
        found: Any = tuple.__getitem__(self, key)
        return tuple.__new__(Size, found) if type(key) is slice else found

    def __add__(self, other: tuple[int, ...]) -> Size:  # type: ignore[override]
        return Size(tuple.__add__(self, other))

    def __radd__(self, other: tuple[int, ...]) -> Size:
        return Size(tuple.__add__(other, self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, count: SupportsIndex) -> Size:
        return Size(tuple.__mul__(self, count))

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


def integers(values: Any) -> tuple[int, ...]:
    """Read sizes or dimensions given as `f(2, 3)`, `f((2, 3))` or one bare integer."""
    if not isinstance(values, (tuple, list)):
        values = (values,)
    elif len(values) == 1 and isinstance(values[0], (tuple, list)):
        values = values[0]
    try:
        return tuple(map(operator.index, values))
    except TypeError:
        raise TypeError(f"expected integers, but got {values!r}") from None


def wrap_dim(dim: SupportsIndex, rank: int) -> int:
    """Count `dim` from the front. A 0-d tensor answers to dimensions 0 and -1."""
    number, count = operator.index(dim), rank or 1
    if not -count <= number < count:
        raise IndexError(
            f"dimension {number} is out of range for a {rank}-d tensor, "
            f"which allows {-count} to {count - 1}"
        )
    return number % count


def wrap_dims(dims: Any, rank: int) -> tuple[int, ...]:
    """Count one dimension, or each of several distinct ones, from the front."""
    wrapped = tuple([wrap_dim(dim, rank) for dim in integers(dims)])
    if len(set(wrapped)) < len(wrapped):
        repeated = max(wrapped, key=wrapped.count)
        raise RuntimeError(f"dimension {repeated} appears more than once in {list(integers(dims))}")
    return wrapped


def broadcast_pair(shape: Sequence[int], other: Sequence[int]) -> Shape | None:
    """Return the shape that two broadcast to, if there is one."""
    if len(shape) < len(other):
        shape, other = other, shape
    result = list(shape)
    for dim, size in enumerate(other, len(shape) - len(other)):
        if result[dim] == 1:
            result[dim] = size
        elif size != 1 and size != result[dim]:
            return None
    return tuple(result)


def broadcast_shapes(*shapes: Sequence[int]) -> Shape:
    result: Shape = ()
    for shape in shapes:
        if (both := broadcast_pair(result, shape)) is None:
            back = next(
                n for n in range(1, len(result) + 1) if len({1, result[-n], shape[-n]}) == 3
            )
            listed = " and ".join([str(list(each)) for each in shapes])
            raise RuntimeError(
                f"shapes {listed} do not broadcast: dimension {max(map(len, shapes)) - back} has "
                f"sizes {result[-back]} and {shape[-back]}, which must be equal or 1"
            )
        result = both
    return result


def broadcast_strides(shape: Shape, strides: Strides, target: Shape) -> Strides:
    """Return the strides that show a tensor of `shape` as one of shape `target`."""
    added = len(target) - len(shape)
    shown = [0] * len(target)
    for dim, size in enumerate(shape, added):
        if dim >= 0 and size == target[dim]:
            shown[dim] = strides[dim - added]
        elif dim < 0 or size != 1:
            raise RuntimeError(f"shape {list(shape)} does not broadcast to shape {list(target)}")
    return tuple(shown)


def contiguous_strides(shape: Shape) -> Strides:
    strides, step = [1] * len(shape), 1
    for dim in range(len(shape) - 1, 0, -1):
        step *= shape[dim] or 1
        strides[dim - 1] = step
    return tuple(strides)


def channels_last_strides(shape: Shape) -> Strides:
    return strides_in_order(shape, (1, *range(len(shape) - 1, 1, -1), 0))


def strides_in_order(shape: Sequence[int], fastest_first: Iterable[int]) -> Strides:
    strides, step = [0] * len(shape), 1
    for dim in fastest_first:
        strides[dim] = step
        step *= shape[dim]
    return tuple(strides)


def has_strides(shape: Shape, strides: Strides, expected: Strides) -> bool:
    """Compare strides where they matter: in the dimensions that have several elements."""
    if strides == expected or 1 not in shape:
        return strides == expected
    return not [
        dim for dim in range(len(shape)) if shape[dim] > 1 and strides[dim] != expected[dim]
    ]


def is_dense(shape: Shape, strides: Strides) -> bool:
    """Say whether the elements fill a run of memory, starting at the first, in some order."""
    step, pairs = 1, [(strides[dim], shape[dim]) for dim in range(len(shape))]
    pairs.sort()
    for stride, size in pairs:
        if size > 1 and stride != step:
            return 0 in shape
        step *= size
    return True


def extent(shape: Shape, strides: Strides) -> tuple[int, int]:
    """Return the lowest offset from the first element, and one past the highest."""
    if 0 in shape:
        return 0, 0
    low, high = 0, 1
    for dim in range(len(shape)):
        if (reach := (shape[dim] - 1) * strides[dim]) < 0:
            low += reach
        else:
            high += reach
    return low, high


def may_overlap_itself(shape: Shape, strides: Strides) -> bool:
    """Say no if each stride steps over all that the smaller ones reach."""
    reach = 0
    for dim in range(len(shape) - 1, -1, -1):  # Most need no sorting.
        if shape[dim] > 1 and strides[dim] <= reach:
            break
        reach += (shape[dim] - 1) * abs(strides[dim])
    else:
        return False
    reach = 0
    for stride, size in sorted(zip(map(abs, strides), shape, strict=True)):
        if size > 1 and stride <= reach:
            return 0 not in shape
        reach += (size - 1) * stride
    return False


def memory_order(shape: Shape, operands: Sequence[Strides]) -> list[int]:
    """Order the dimensions from fastest to slowest; the first operand with an opinion decides."""

    def slower(first: int, second: int) -> int:
        for strides in operands:
            a, b = abs(strides[first]), abs(strides[second])
            if a and b and (a != b or shape[first] > shape[second]):
                return 1 if a >= b else -1
        return 0

    # The comparison is not transitive, so the result depends on this being an insertion sort.
    order = list(reversed(range(len(shape))))
    for start in range(1, len(order)):
        moving = start
        for position in reversed(range(start)):
            verdict = slower(order[position], order[moving])
            if verdict < 0:
                break
            if verdict > 0:
                order[position], order[moving] = order[moving], order[position]
                moving = position
    return order


def preserved_strides(shape: Shape, strides: Strides) -> Strides:
    """Return the strides of a copy: dense, in the original's memory order."""
    if is_dense(shape, strides) and min(strides, default=0) >= 0:
        return strides
    return strides_in_order(shape, memory_order(shape, [strides]))


def elementwise_strides(shape: Shape, operands: Sequence[tuple[Shape, Strides]]) -> Strides:
    """Return the strides that PyTorch gives an elementwise result. A scalar has shape ()."""
    contiguous = contiguous_strides(shape)
    if all(own == shape for own, _ in operands):
        formats = [contiguous, channels_last_strides(shape)] if len(shape) == 4 else [contiguous]
        for expected in formats:
            if 0 in shape or all(has_strides(*operand, expected) for operand in operands):
                return expected
        if len({strides for _, strides in operands}) == 1 and is_dense(*operands[0]):
            return preserved_strides(*operands[0])
    order = memory_order(shape, [broadcast_strides(*operand, shape) for operand in operands])
    return contiguous if order == sorted(order, reverse=True) else strides_in_order(shape, order)

"""Checks the counts, shapes and strides that a file claims."""

from __future__ import annotations

import math

from .._core import layout
from .errors import FileError, brief


def checked_count(number: object, what: str) -> int:
    if type(number) is not int or not 0 <= number < 1 << 63:
        raise FileError(f"{what} is {brief(number)}, not a whole number from 0 to 2**63 - 1")
    return number


def check_rank(rank: int) -> None:
    if rank > layout.MAX_RANK:
        raise FileError(f"{rank:,} dimensions are more than the limit of {layout.MAX_RANK}")


def checked_shape(sizes: object) -> layout.Shape:
    if not isinstance(sizes, tuple | list):
        raise FileError(f"the shape is {brief(sizes)}, not a list of sizes")
    check_rank(len(sizes))
    shape = tuple([checked_count(size, "a size in the shape") for size in sizes])
    # NumPy counts the bytes, and leaves the zeros out as it does.
    if math.prod([size for size in shape if size]) >= 1 << 59:
        raise FileError(f"shape {list(shape)} has more elements than any file can hold")
    return shape


def checked_layout(
    sizes: object, steps: object, offset: object, count: int
) -> tuple[layout.Shape, layout.Strides, int]:
    """Return a shape, strides and an offset that stay within `count` elements."""
    shape, start = checked_shape(sizes), checked_count(offset, "the offset")
    steps = layout.contiguous_strides(shape) if steps is None else steps
    if not (
        isinstance(steps, tuple | list)
        and len(steps) == len(shape)
        and all(type(step) is int and abs(step) < 1 << 59 for step in steps)
    ):
        raise FileError(f"the strides do not fit shape {list(shape)}")
    low, high = layout.extent(shape, tuple(steps))
    if high and not 0 <= start + low < start + high <= count:
        raise FileError(
            f"a tensor of shape {list(shape)}, strides {list(steps)} and offset {start} reaches "
            f"outside its storage, which has {count:,} elements"
        )
    return shape, tuple(steps), start if high else min(start, count)

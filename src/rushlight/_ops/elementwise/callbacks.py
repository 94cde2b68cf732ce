"""Runs a Python function on each element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._graph import Tensor, array_of, assign, broadcast, check_distinct, from_array, op
from ..precision import widen
from .common import dtype_of


@op
def _read(target: Tensor, *others: Tensor) -> list[list[Any]]:
    check_distinct(target)
    for other in others:
        if dtype_of(other) is not target._spec.dtype:
            raise TypeError(f"expected a {target._spec.dtype} tensor, but got {other._spec.dtype}")
    columns = [broadcast(widen(each), target._spec.shape) for each in (target, *others)]
    return [array_of(column).ravel().tolist() for column in columns]


@op
def _write(target: Tensor, numbers: list[Any]) -> None:
    dtype = dtypes.widened(target._spec.dtype)
    if dtype._is_integer:
        numbers = [dtypes.wrap(int(number), dtype) for number in numbers]
    else:
        convert = complex if dtype.is_complex else float if dtype.is_floating_point else bool
        numbers = [convert(number) for number in numbers]
    assign(target, from_array(np.array(numbers, dtype._numpy).reshape(target._spec.shape)))


def _overwrite(function: Callable[..., Any], target: Tensor, *others: Tensor) -> Tensor:
    # The function runs between two ops rather than inside one, so it is ordinary user code.
    _write(target, [function(*row) for row in zip(*_read(target, *others), strict=True)])
    return target


def apply_(input: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replace each element `x` with `callable(x)`, in row-major order. It runs at Python's speed.

    >>> rushlight.tensor([1, 2]).apply_(lambda x: x * 10)
    tensor([10, 20])
    """
    return _overwrite(callable, input)


def map_(input: Tensor, other: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
    """Replace each element `x` with `callable(x, y)`, where `y` is the one in `other`.

    >>> rushlight.tensor([1, 5]).map_(rushlight.tensor([3, 4]), max)
    tensor([3, 5])
    """
    return _overwrite(callable, input, other)


def map2_(input: Tensor, x: Tensor, y: Tensor, callable: Callable[[Any, Any, Any], Any]) -> Tensor:
    """Replace each element with `callable` of it and of the elements of `x` and `y`.

    >>> t = rushlight.tensor([1, 2])
    >>> t.map2_(t + 1, t + 2, lambda a, b, c: a * b * c)
    tensor([ 6, 24])
    """
    return _overwrite(callable, input, x, y)

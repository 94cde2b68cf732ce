"""Runs a Python function on each element."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._dispatch import op
from ..._lazy.state import current
from ..._prims import Tensor, array_of, assign, broadcast, check_distinct, from_array
from ..precision import widen
from .common import dtype_of


def _read(target: Tensor, *others: Tensor) -> list[list[Any]]:
    check_distinct(target)
    for other in others:
        if dtype_of(other) is not target._spec.dtype:
            raise TypeError(f"expected a {target._spec.dtype} tensor, but got {other._spec.dtype}")
    columns = [broadcast(widen(each), target._spec.shape) for each in (target, *others)]
    return [array_of(column).ravel().tolist() for column in columns]


def _write(target: Tensor, numbers: list[Any]) -> None:
    dtype = dtypes.widened(target._spec.dtype)
    if dtype._is_integer:
        numbers = [dtypes.wrap(int(number), dtype) for number in numbers]
    else:
        convert = complex if dtype.is_complex else float if dtype.is_floating_point else bool
        numbers = [convert(number) for number in numbers]
    assign(target, from_array(np.array(numbers, dtype._numpy).reshape(target._spec.shape)))


@cache
def _as_op(step: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Make a step an op whose errors carry the name that the user called."""
    renamed = wraps(step)(lambda *arguments: step(*arguments))
    renamed.__name__ = name
    return op(renamed, writes=step is _write)


def _overwrite(name: str, function: Callable[..., Any], target: Tensor, *others: Tensor) -> Tensor:
    if current().is_grad_enabled and any(
        getattr(t, "requires_grad", False) for t in (target, *others)
    ):
        raise RuntimeError(
            f"Can't call {name}() on a tensor that requires grad, since the function has no "
            "derivative; detach() it first"
        )
    # The function runs between two ops rather than inside one, so it is ordinary user code.
    rows = zip(*_as_op(_read, name)(target, *others), strict=True)
    _as_op(_write, name)(target, [function(*row) for row in rows])
    return target


def apply_(input: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replace each element `x` with `callable(x)`, in row-major order. It runs at Python's speed.

    >>> rushlight.tensor([1, 2]).apply_(lambda x: x * 10)
    tensor([10, 20])
    """
    return _overwrite("apply_", callable, input)


def map_(input: Tensor, other: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
    """Replace each element `x` with `callable(x, y)`, where `y` is the one in `other`.

    >>> rushlight.tensor([1, 5]).map_(rushlight.tensor([3, 4]), max)
    tensor([3, 5])
    """
    return _overwrite("map_", callable, input, other)


def map2_(input: Tensor, x: Tensor, y: Tensor, callable: Callable[[Any, Any, Any], Any]) -> Tensor:
    """Replace each element with `callable` of it and of the elements of `x` and `y`.

    >>> t = rushlight.tensor([1, 2])
    >>> t.map2_(t + 1, t + 2, lambda a, b, c: a * b * c)
    tensor([ 6, 24])
    """
    return _overwrite("map2_", callable, input, x, y)

"""The standard's statistics, scans and truth tests."""

from __future__ import annotations

import math
from collections.abc import Callable

from .._core import dtypes, layout
from .._core.dtypes import DType
from .._dispatch import op
from .._ops import reductions, shaping
from .._ops.reductions.common import reduced_shape
from .._prims import Tensor, cast
from .creation import as_tuple
from .data_types import inexact
from .manipulation import Axes, only_axis


def _axes(x: Tensor, axis: Axes | None) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else layout.wrap_dims(as_tuple(axis), x.ndim)


def reduced(
    function: Callable[[Tensor, tuple[int, ...]], Tensor],
    x: Tensor,
    axis: Axes | None,
    keepdims: bool,
) -> Tensor:
    """Reduce over some axes. An empty tuple means none here, but would mean all to the op."""
    axes = _axes(x, axis)
    if not axes:
        return function(x.unsqueeze(-1), (x.ndim,))
    result = function(x, axes)
    return result.reshape(reduced_shape(x, axes, keepdims)) if keepdims else result


def total_dtype(x: Tensor, dtype: DType | None) -> DType:
    """Return the type of a sum or a product. Unlike PyTorch's, an unsigned one stays unsigned."""
    if dtype is not None or x.is_floating_point() or x.is_complex():
        return dtype or x.dtype
    return dtypes.uint64 if x.dtype._kind == "unsigned" else dtypes.int64


@op
def sum(
    x: Tensor, /, *, axis: Axes | None = None, dtype: DType | None = None, keepdims: bool = False
) -> Tensor:
    """Return the sum over some axes, or over all.

    >>> xp = rushlight.array_api
    >>> xp.sum(xp.ones((2, 3), dtype=xp.uint8), axis=1)
    tensor([3, 3], dtype=torch.uint64)
    """
    dtype = total_dtype(x, dtype)
    return reduced(lambda x, axes: x.sum(axes, dtype=dtype), x, axis, keepdims)


@op
def prod(
    x: Tensor, /, *, axis: Axes | None = None, dtype: DType | None = None, keepdims: bool = False
) -> Tensor:
    """Return the product over some axes, or over all.

    >>> xp = rushlight.array_api
    >>> xp.prod(xp.asarray([[1, 2], [3, 4]]), axis=(0, 1))
    tensor(24)
    """
    dtype = total_dtype(x, dtype)

    def multiply(x: Tensor, axes: tuple[int, ...]) -> Tensor:
        leading = x.movedim(axes, tuple(range(len(axes))))
        return leading.flatten(0, len(axes) - 1).prod(0, dtype=dtype)

    return reduced(multiply, x, axis, keepdims)


@op
def max(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Return the largest element over some axes, or over all.

    >>> xp = rushlight.array_api
    >>> xp.max(xp.asarray([[1, 4], [3, 2]]), axis=0)
    tensor([3, 4])
    """
    return reduced(reductions.amax, x, axis, keepdims)


@op
def min(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Return the smallest element over some axes, or over all.

    >>> xp = rushlight.array_api
    >>> xp.min(xp.asarray([[1, 4], [3, 2]]), axis=0)
    tensor([1, 2])
    """
    return reduced(reductions.amin, x, axis, keepdims)


@op
def mean(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Return the mean over some axes, or over all.

    >>> xp = rushlight.array_api
    >>> xp.mean(xp.asarray([1.0, 2.0]))
    tensor(1.5000)
    """
    return reduced(reductions.mean, inexact(x), axis, keepdims)


def _spread(
    function: Callable[..., Tensor], x: Tensor, axis: Axes | None, correction: float, keepdims: bool
) -> Tensor:
    def measure(x: Tensor, axes: tuple[int, ...]) -> Tensor:
        result = function(x, axes, correction=correction)
        has_freedom = math.prod([x.shape[each] for each in axes]) > correction
        return result if has_freedom else result.fill_(math.nan)

    return reduced(measure, inexact(x), axis, keepdims)


@op
def var(
    x: Tensor, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """Return the sum of squared deviations, over the count less `correction`.

    >>> xp = rushlight.array_api
    >>> xp.var(xp.asarray([1.0, 5.0]))
    tensor(4.)
    """
    return _spread(reductions.var, x, axis, correction, keepdims)


@op
def std(
    x: Tensor, /, *, axis: Axes | None = None, correction: float = 0.0, keepdims: bool = False
) -> Tensor:
    """Return the square root of `var`.

    >>> xp = rushlight.array_api
    >>> xp.std(xp.asarray([1.0, 5.0]))
    tensor(2.)
    """
    return _spread(reductions.std, x, axis, correction, keepdims)


@op
def all(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Say whether no element is zero, over some axes or over all.

    >>> xp = rushlight.array_api
    >>> xp.all(xp.asarray([[1, 0], [1, 1]]), axis=1)
    tensor([False,  True])
    """
    return reduced(reductions.all, cast(x, dtypes.bool_), axis, keepdims)


@op
def any(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Say whether some element is not zero, over some axes or over all.

    >>> xp = rushlight.array_api
    >>> xp.any(xp.asarray([[1, 0], [0, 0]]), axis=1)
    tensor([ True, False])
    """
    return reduced(reductions.any, cast(x, dtypes.bool_), axis, keepdims)


@op
def count_nonzero(x: Tensor, /, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """Count the elements that are not zero, over some axes or over all.

    >>> xp = rushlight.array_api
    >>> xp.count_nonzero(xp.eye(3))
    tensor(3)
    """
    return reduced(reductions.count_nonzero, x, axis, keepdims)


def _with_initial(totals: Tensor, axis: int, initial: int) -> Tensor:
    shape = (*totals.shape[:axis], 1, *totals.shape[axis + 1 :])
    return shaping.cat([totals.new_full(shape, initial), totals], axis)


@op
def cumulative_sum(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Return the running sums along an axis, after a 0 with `include_initial`.

    >>> xp = rushlight.array_api
    >>> xp.cumulative_sum(xp.asarray([1, 2, 3]), include_initial=True)
    tensor([0, 1, 3, 6])
    """
    axis = only_axis(x, axis)
    totals = shaping.atleast_1d(x).cumsum(axis, dtype=total_dtype(x, dtype))
    return _with_initial(totals, axis, 0) if include_initial else totals


@op
def cumulative_prod(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Return the running products along an axis, after a 1 with `include_initial`.

    >>> xp = rushlight.array_api
    >>> xp.cumulative_prod(xp.asarray([2, 3, 4]))
    tensor([ 2,  6, 24])
    """
    axis = only_axis(x, axis)
    totals = shaping.atleast_1d(x).cumprod(axis, dtype=total_dtype(x, dtype))
    return _with_initial(totals, axis, 1) if include_initial else totals


@op
def diff(
    x: Tensor,
    /,
    n: int = 1,  # The standard makes it a keyword, but scikit-learn passes it by position.
    *,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Return the differences of neighbours along an axis, taken `n` times.

    >>> xp = rushlight.array_api
    >>> xp.diff(xp.asarray([1, 4, 9]))
    tensor([3, 5])
    """
    return x.diff(n, axis, prepend, append)

"""Differences between neighbours, slopes, and integration by the trapezoid rule."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from ..._core import promotion
from ..._core.dtypes import DType, bool_, int64, uint8
from ..._core.layout import integers, wrap_dim, wrap_dims
from ..._dispatch import op
from ..._prims import Tensor, cast, clone, result_type
from ..checks import check_choice
from ..precision import widen
from ..scalars import as_content
from ..shaping import cat


def _axis(input: Tensor, dim: int) -> int:
    if not input._spec.shape:
        raise IndexError(f"dimension {dim} was given, but the tensor has no dimensions")
    return wrap_dim(dim, len(input._spec.shape))


def _neighbours(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """Return all but the last slice, and all but the first."""
    size = input._spec.shape[dim]
    count = max(size - 1, 0)
    return input.narrow(dim, 0, count), input.narrow(dim, size - count, count)


@op
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Subtract each element from the next along `dim`, `n` times, after joining on the ends given.

    >>> rushlight.tensor([1, 4, 9, 16]).diff()
    tensor([3, 5, 7])
    """
    if not input._spec.shape:
        raise RuntimeError("the input must have at least one dimension, but it has none")
    if operator.index(n) < 0:
        raise RuntimeError(f"n is {n}, but it must be 0 or more")
    dim = _axis(input, dim)
    pieces = [piece for piece in (prepend, input, append) if piece is not None]
    if n and len(pieces) > 1:
        input = cat(pieces, dim)
    rounds = min(n, input._spec.shape[dim])
    for _ in range(rounds):
        earlier, later = _neighbours(input, dim)
        input = later != earlier if input._spec.dtype is bool_ else later - earlier
    return input if rounds else clone(input)


Spacing = float | Tensor  # A step, or the coordinates of the points.


def _for_subtracting(input: Tensor, dtype: DType | None = None) -> Tensor:
    """Widen, but keep integers exact: a float could not tell large neighbours apart."""
    return cast(input, int64) if input._spec.dtype._is_integer else widen(input, dtype)


def _slopes(y: Tensor, spacing: Spacing, edge_order: int) -> tuple[Tensor, Tensor, Tensor]:
    """Estimate the first, inner and last slopes along the last dimension, by parabolas."""
    if isinstance(spacing, Tensor):
        if spacing.shape != y.shape[-1:]:
            raise RuntimeError(
                f"the coordinates have shape {list(spacing.shape)}, but must be [{y.size(-1)}]"
            )
        steps = _for_subtracting(spacing).diff()
        chords = y.diff() / steps
        before, after = steps[:-1], steps[1:]
        inner = (chords[..., :-1] * after + chords[..., 1:] * before) / (before + after)
    else:
        chords, inner = y.diff() / spacing, (y[..., 2:] - y[..., :-2]) / spacing / 2
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:  # A parabola's chord has the mean of the slopes at its ends.
        first, last = 2 * first - inner[..., :1], 2 * last - inner[..., -1:]
    return first, inner, last


@op
def gradient(
    input: Tensor,
    *,
    spacing: Spacing | Sequence[Spacing] | None = None,
    dim: int | Sequence[int] | None = None,
    edge_order: int = 1,
) -> tuple[Tensor, ...]:
    """Estimate the slope at each element, along each of `dim` or of all the dimensions.

    `spacing` is one step, or else a step or a vector of coordinates for each dimension.

    >>> rushlight.gradient(rushlight.tensor([0.0, 1.0, 4.0, 9.0]), edge_order=2)
    (tensor([0., 2., 4., 6.]),)
    """
    dtype, rank = input._spec.dtype, input.ndim
    if dtype in (bool_, uint8):
        raise RuntimeError(f"{dtype} is not supported; use a type with negative numbers")
    check_choice("edge_order", edge_order, (1, 2), RuntimeError)
    dims = range(rank) if dim is None else wrap_dims(integers(dim), rank)
    steps = (
        spacing
        if isinstance(spacing, Sequence)
        else [1 if spacing is None else spacing] * len(dims)
    )
    if len(steps) != len(dims):
        raise RuntimeError(f"there are {len(steps)} spacings, but {len(dims)} dimensions")
    results = []
    for own, step in zip(dims, steps, strict=True):
        if input.size(own) <= edge_order:
            raise RuntimeError(
                f"dimension {own} has size {input.size(own)}, but needs at least {edge_order + 1}"
            )
        if isinstance(step, Tensor) and not step.ndim:
            step = as_content(step)  # type: ignore[assignment]
        wanted = promotion.floating(result_type(input, step))
        pieces = _slopes(_for_subtracting(input, wanted).movedim(own, -1), step, edge_order)
        results.append(cast(cat([piece.movedim(-1, own) for piece in pieces], own), wanted))
    return tuple(results)


def _trapezoids(
    y: Tensor, x: Tensor | None, dx: float | None, dim: int
) -> tuple[Tensor, int, DType]:
    """Return the widened areas, their dimension counted from the back, and the result's type."""
    if x is not None and dx is not None:
        raise TypeError("got both `x` and `dx`, but only one is allowed")
    if isinstance(dx, complex):
        raise RuntimeError(f"dx is {dx}, but it must be real")
    if y._spec.dtype is bool_ or (x is not None and x._spec.dtype is bool_):
        raise RuntimeError(f"{bool_} is not supported; the type must be a kind of number")
    shape = y._spec.shape
    dim = _axis(y, dim) - len(shape)
    dtype = promotion.floating(y._spec.dtype if x is None else result_type(y, x))
    left, right = _neighbours(widen(y), dim)
    if x is None:
        return (left + right) * ((1 if dx is None else dx) / 2), dim, dtype
    if len(x._spec.shape) == 1:
        x = x.reshape(x._spec.numel, *[1] * (-dim - 1))
    x = x.reshape(*[1] * (len(shape) - len(x._spec.shape)), *x._spec.shape)
    if shape[dim] and x._spec.shape[dim] != shape[dim]:
        raise RuntimeError(
            f"x has {x._spec.shape[dim]} points along the dimension, but it must have one for each "
            f"of y's {shape[dim]}"
        )
    start, stop = _neighbours(x.narrow(dim, 0, shape[dim]), dim)
    return (left + right) * (widen(stop) - widen(start)) / 2, dim, dtype


@op
def trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1
) -> Tensor:
    """Integrate along `dim` by the trapezoid rule, at the points `x` or in steps of `dx`.

    >>> rushlight.trapezoid(rushlight.tensor([1.0, 3.0, 3.0]), dx=2)
    tensor(10.)
    """
    areas, dim, dtype = _trapezoids(y, x, dx, dim)
    if x is None and y._spec.dtype._is_integer and y._spec.shape[dim]:
        # As in PyTorch, the whole is summed in int64, and only the sum of the two ends can wrap.
        ends = y.select(dim, 0) + y.select(dim, -1)
        return (y.sum(dim) - ends * 0.5) * (1 if dx is None else dx)
    return cast(areas.sum(dim), dtype if y._spec.shape[dim] else y._spec.dtype)


trapz = trapezoid


@op
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1
) -> Tensor:
    """Return the running integral that ends in `trapezoid`.

    >>> rushlight.cumulative_trapezoid(rushlight.tensor([1.0, 3.0, 3.0]))
    tensor([2., 5.])
    """
    areas, dim, dtype = _trapezoids(y, x, dx, dim)
    return cast(areas.cumsum(dim), dtype)

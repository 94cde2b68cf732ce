"""Means and variances of real tensors that keep their range, and are exact on equal values.

Each result keeps the reduced dimensions.
"""

from __future__ import annotations

import math
from typing import Any

from ..._core.dtypes import float64
from ..._kernel.primitives import FLOATS, same
from ..._prims import Tensor, apply, cast, view
from ..elementwise.common import from_formula, select
from ..precision import widen
from ..totals import average, reduced_count, total
from .common import reduced_shape


def _variance(squares: Any, drift: Any, count: Any, freedom: Any, if_infinite: Any) -> Any:
    least = squares - drift * (drift / count)
    unbounded = squares * if_infinite
    return select(squares < math.inf, select(least < 0.0, 0.0, least), unbounded) / freedom


def _mean(origin: Any, drift: Any, count: Any) -> Any:
    return origin + drift / count


_VARIANCE = from_formula("variance", _variance, kinds=FLOATS, cost=12)
_MEAN = from_formula(
    "mean", _mean, kinds=FLOATS, cost=5, derivatives=(same, lambda grad, z: grad / z)
)


def _first(input: Tensor, dims: tuple[int, ...]) -> Tensor:
    """Return one of the elements that go into each result, or zero if there are none."""
    if not input._spec.numel:
        return total(input, dims, True)
    return view(input, reduced_shape(input, dims, True), input._spec.strides)


def centre(input: Tensor, dims: tuple[int, ...]) -> Tensor:
    """Return the mean, in the type that `widen` gives.

    A sum in the elements' own type would miss the mean of equal ones by a rounding, and a
    normalisation would magnify that. So it is taken in a wider type, or else from the first.
    """
    dtype = input._spec.dtype
    if dtype._is_half:
        return average(widen(input), dims, True)
    if dtype is not float64:
        return cast(average(cast(input, float64), dims, True), dtype)
    origin, count = _first(input, dims), reduced_count(input, dims)
    share = 0.5 ** count.bit_length()  # It scales exactly, and keeps the sum finite.
    return apply(_MEAN, origin, total((input - origin) * share, dims, True), count * share)


def moments(input: Tensor, dims: tuple[int, ...], correction: float) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance in float64, which holds the square of any narrower number.

    Deviations from a point other than the mean have a sum that is not zero, and that drift says
    how much too large their squares are. From one of the elements, it costs at most as many digits
    as their count has. Narrower types can spare those, so they take one pass.
    """
    is_narrow, count = input._spec.dtype is not float64, reduced_count(input, dims)
    origin = cast(_first(input, dims), float64) if is_narrow else centre(input, dims)
    deviations = input - origin
    drift, squares = total(deviations, dims, True), total(deviations * deviations, dims, True)
    # Narrow squares cannot overflow, so an element was infinite, and there is no variance.
    if_infinite = math.nan if is_narrow else 1.0
    variance = apply(_VARIANCE, squares, drift, count, max(count - correction, 0), if_infinite)
    return apply(_MEAN, origin, drift, count) if is_narrow else origin, variance

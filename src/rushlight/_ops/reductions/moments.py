"""Means and variances of real tensors that lose no range on the way, and are exact on equal values.

Each result keeps the reduced dimensions.
"""

from __future__ import annotations

from ..._core.dtypes import float64
from ..._graph import Tensor, apply, cast, view
from ..._kernel.primitives import MAXIMUM, MINIMUM
from ..precision import widen
from ..totals import average, reduced_count, total
from .common import NEARLY_LARGEST, reduced_shape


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
    return origin + total((input - origin) * share, dims, True) / (count * share)


def moments(input: Tensor, dims: tuple[int, ...], correction: float) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance in float64, which holds any square of a narrower type.

    Deviations from a point other than the mean have a sum that is not zero, and that drift says
    how much too large their squares are. From one of the elements, it costs at most as many digits
    as their count has. Narrower types can spare those, so they take one pass.
    """
    is_narrow, count = input._spec.dtype is not float64, reduced_count(input, dims)
    origin = cast(_first(input, dims), float64) if is_narrow else centre(input, dims)
    deviations = cast(input, float64) - origin
    drift = total(deviations, dims, True)
    shift = drift / count
    excess = apply(MINIMUM, drift * shift, NEARLY_LARGEST[float64])  # Never inf - inf.
    squares = apply(MAXIMUM, total(deviations * deviations, dims, True) - excess, 0.0)
    return origin + shift if is_narrow else origin, squares / max(count - correction, 0)

"""Window functions. They are worked out in float64, and rounded once."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Unpack

from ..._core.dtypes import DType, float64
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, cast, copy, from_array, positions
from ..creation.options import Options
from .frequencies import sampling


def sampled(
    curve: Callable[[Tensor], Tensor],
    length: int,
    periodic: bool,
    dtype: DType | None,
    options: Options,
) -> Tensor:
    """Sample a curve from -1 to 1. A periodic window stops one step short of 1."""
    length, dtype = sampling(length, dtype, options)
    if length <= 1:
        return copy(1, spec_of(dtype, (length,)))
    middle = (length if periodic else length - 1) / 2
    return cast(curve((cast(positions(length), float64) - middle) / middle), dtype)


@op
def hann_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return a raised cosine. A periodic window suits `stft`, and a symmetric one filter design.

    >>> rushlight.hann_window(4)
    tensor([0.0000, 0.5000, 1.0000, 0.5000])
    """
    return hamming_window(window_length, periodic, 0.5, 0.5, dtype=dtype, **options)


@op
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return `alpha - beta * cos(angle)` over one turn.

    >>> rushlight.hamming_window(3, periodic=False)
    tensor([0.0800, 1.0000, 0.0800])
    """

    def curve(place: Tensor) -> Tensor:
        return (place * math.pi).cos() * beta + alpha

    return sampled(curve, window_length, periodic, dtype, options)


@op
def blackman_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return `0.42 - 0.5 * cos(angle) + 0.08 * cos(2 * angle)` over one turn.

    >>> rushlight.blackman_window(4)
    tensor([0.0000, 0.3400, 1.0000, 0.3400])
    """

    def curve(place: Tensor) -> Tensor:
        cosine = (place * math.pi).cos()
        return (cosine + 1) * (cosine * 0.16 + 0.34)  # Factored, so that the ends are exactly 0.

    return sampled(curve, window_length, periodic, dtype, options)


@op
def bartlett_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return a triangle.

    >>> rushlight.bartlett_window(5, periodic=False)
    tensor([0.0000, 0.5000, 1.0000, 0.5000, 0.0000])
    """
    return sampled(lambda place: 1 - place.abs(), window_length, periodic, dtype, options)


@op
def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return a Kaiser window, which narrows as `beta` grows.

    >>> rushlight.kaiser_window(3, periodic=False, beta=2.0)
    tensor([0.4387, 1.0000, 0.4387])
    """

    def curve(place: Tensor) -> Tensor:
        return ((1 - place * place).sqrt() * beta).i0() / from_array(float(beta)).i0()

    return sampled(curve, window_length, periodic, dtype, options)

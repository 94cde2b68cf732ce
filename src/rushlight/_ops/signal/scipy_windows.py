"""SciPy's forms of the windows, which are symmetric unless told otherwise."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Unpack

from ..._core.dtypes import DType, float32, float64
from ..._dispatch import op
from ..._prims import Tensor, cast, positions
from ..checks import check_choice
from ..creation.options import Options, as_dtype, check_options
from . import windows


def _checked(length: int, dtype: DType | None, options: Options) -> DType:
    if length < 0:
        raise ValueError(f"M is {length}, but it must be 0 or more")
    check_choice("dtype", dtype := as_dtype(dtype), [float32, float64])
    check_options(options)
    return dtype


def _span(length: int, sym: bool) -> int:
    """Return the distance between the ends. A periodic window leaves its last point out."""
    return length - 1 if sym or length == 1 else length


def _around(centre: float, length: int, dtype: DType, curve: Callable[[Tensor], Tensor]) -> Tensor:
    return cast(curve(cast(positions(length), float64) - centre), dtype)


@op
def bartlett(
    M: int, *, sym: bool = True, dtype: DType | None = None, **options: Unpack[Options]
) -> Tensor:
    """Return a triangle.

    >>> rushlight.signal.windows.bartlett(4)
    tensor([0.0000, 0.6667, 0.6667, 0.0000])
    """
    return windows.bartlett_window(M, not sym, dtype=_checked(M, dtype, options), **options)


@op
def blackman(
    M: int, *, sym: bool = True, dtype: DType | None = None, **options: Unpack[Options]
) -> Tensor:
    """Return Blackman's sum of three cosines.

    >>> rushlight.signal.windows.blackman(4)
    tensor([0.0000, 0.6300, 0.6300, 0.0000])
    """
    return windows.blackman_window(M, not sym, dtype=_checked(M, dtype, options), **options)


@op
def hann(
    M: int, *, sym: bool = True, dtype: DType | None = None, **options: Unpack[Options]
) -> Tensor:
    """Return a raised cosine that is 0 at its ends.

    >>> rushlight.signal.windows.hann(4)
    tensor([0.0000, 0.7500, 0.7500, 0.0000])
    """
    return windows.hann_window(M, not sym, dtype=_checked(M, dtype, options), **options)


@op
def hamming(
    M: int, *, sym: bool = True, dtype: DType | None = None, **options: Unpack[Options]
) -> Tensor:
    """Return a raised cosine that is 0.08 at its ends.

    >>> rushlight.signal.windows.hamming(4)
    tensor([0.0800, 0.7700, 0.7700, 0.0800])
    """
    return windows.hamming_window(M, not sym, dtype=_checked(M, dtype, options), **options)


@op
def general_hamming(
    M: int,
    *,
    alpha: float = 0.54,
    sym: bool = True,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return `alpha - (1 - alpha) * cos(angle)` over one turn.

    >>> rushlight.signal.windows.general_hamming(4, alpha=0.6)
    tensor([0.2000, 0.8000, 0.8000, 0.2000])
    """
    return windows.hamming_window(
        M, not sym, alpha, 1 - alpha, dtype=_checked(M, dtype, options), **options
    )


@op
def kaiser(
    M: int,
    *,
    beta: float = 12.0,
    sym: bool = True,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return a Kaiser window, which narrows as `beta` grows.

    >>> rushlight.signal.windows.kaiser(4, beta=3)
    tensor([0.2049, 0.8712, 0.8712, 0.2049])
    """
    if beta < 0:
        raise ValueError(f"beta is {beta}, but it must be 0 or more")
    return windows.kaiser_window(M, not sym, beta, dtype=_checked(M, dtype, options), **options)


@op
def general_cosine(
    M: int,
    *,
    a: Iterable[float],
    sym: bool = True,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return the sum of `(-1)**k * a[k] * cos(k * angle)` over one turn.

    >>> rushlight.signal.windows.general_cosine(4, a=[0.6, 0.4])
    tensor([0.2000, 0.8000, 0.8000, 0.2000])
    """
    dtype = _checked(M, dtype, options)
    if not isinstance(a, Iterable):
        raise TypeError(f"a must be a sequence of numbers, not {a!r}")
    if not (weights := [*a]):
        raise ValueError("a must have at least one number")

    def curve(place: Tensor) -> Tensor:
        terms = [(place * (k * math.pi)).cos() * weight for k, weight in enumerate(weights)]
        return sum(terms[1:], terms[0])

    return windows.sampled(curve, M, not sym, dtype, options)


@op
def nuttall(
    M: int, *, sym: bool = True, dtype: DType | None = None, **options: Unpack[Options]
) -> Tensor:
    """Return Nuttall's sum of four cosines, whose side lobes are least.

    >>> rushlight.signal.windows.nuttall(4)[1:3]
    tensor([0.5292, 0.5292])
    """
    weights = 0.3635819, 0.4891775, 0.1365995, 0.0106411
    return general_cosine(M, a=weights, sym=sym, dtype=dtype, **options)


@op
def cosine(
    M: int, *, sym: bool = True, dtype: DType | None = None, **options: Unpack[Options]
) -> Tensor:
    """Return half a wave, which is 0 half a step beyond each end.

    >>> rushlight.signal.windows.cosine(4)
    tensor([0.3827, 0.9239, 0.9239, 0.3827])
    """
    dtype, span = _checked(M, dtype, options), _span(M, sym)
    return _around(span / 2, M, dtype, lambda x: (x * (math.pi / max(span + 1, 1))).cos())


@op
def gaussian(
    M: int,
    *,
    std: float = 1.0,
    sym: bool = True,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return a bell curve, whose standard deviation is `std` points.

    >>> rushlight.signal.windows.gaussian(4)
    tensor([0.3247, 0.8825, 0.8825, 0.3247])
    """
    dtype = _checked(M, dtype, options)
    if std <= 0:
        raise ValueError(f"std is {std}, but it must be positive")
    return _around(_span(M, sym) / 2, M, dtype, lambda x: ((x / std).square() * -0.5).exp())


@op
def exponential(
    M: int,
    *,
    center: float | None = None,
    tau: float = 1.0,
    sym: bool = True,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return `exp(-abs(n - center) / tau)`. Only a periodic window takes a `center`.

    >>> rushlight.signal.windows.exponential(4)
    tensor([0.2231, 0.6065, 0.6065, 0.2231])
    """
    dtype = _checked(M, dtype, options)
    if tau <= 0:
        raise ValueError(f"tau is {tau}, but it must be positive")
    if sym and center is not None:
        raise ValueError(f"center is {center}, but it must be None in a symmetric window")
    center = _span(M, sym) / 2 if center is None else center
    return _around(center, M, dtype, lambda x: (x.abs() / -tau).exp())

"""The frequencies of a transform's terms, and their order."""

from __future__ import annotations

import math
import operator
from typing import Unpack

from ..._core import layout, promotion
from ..._core.dtypes import DType, float32
from ..._core.settings import settings
from ..._dispatch import op
from ..._prims import Tensor, cast, clone, positions
from ..creation.options import Options, check_options
from ..shaping.common import Integers


def sampling(count: int, dtype: DType | None, options: Options) -> tuple[int, DType]:
    """Check the arguments of a factory that samples a curve, and return its length and type."""
    check_options(options)
    count, dtype = operator.index(count), settings.default_dtype if dtype is None else dtype
    if not isinstance(dtype, DType):
        raise TypeError(f"dtype must be a dtype such as rushlight.float32, not {dtype!r}")
    if promotion.floating(dtype) is not dtype:
        raise RuntimeError(f"dtype must be a floating-point type, not {dtype}")
    if count < 0:
        raise RuntimeError(f"the length must be 0 or more, not {count}")
    return count, dtype


def _per_unit(cycles: Tensor, duration: float, dtype: DType) -> Tensor:
    """Divide as PyTorch does, since programs scale the result back and truncate it."""
    wide = cast(cycles, promotion.promote_types(dtype.to_real(), float32))
    return cast(wide * (1 / duration if duration else math.inf), dtype)


@op
def fftfreq(
    n: int,
    d: float = 1.0,
    *,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return the frequency of each term of the `fft` of `n` samples that are `d` apart.

    >>> rushlight.fft.fftfreq(4)
    tensor([ 0.0000,  0.2500, -0.5000, -0.2500])
    """
    n, dtype = sampling(n, dtype, options)
    cycles = positions(n)
    return _per_unit(cycles.where(cycles < (n + 1) // 2, cycles - n), n * d, dtype)


@op
def rfftfreq(
    n: int,
    d: float = 1.0,
    *,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return the frequency of each term of the `rfft` of `n` samples that are `d` apart.

    >>> rushlight.fft.rfftfreq(4, d=0.5)
    tensor([0.0000, 0.5000, 1.0000])
    """
    n, dtype = sampling(n, dtype, options)
    return _per_unit(positions(n // 2 + 1), n * d, dtype)


def _rolled_by_half(input: Tensor, dim: Integers | None, direction: int) -> Tensor:
    shape = input._spec.shape
    dims = tuple(range(len(shape))) if dim is None else layout.integers(dim)
    if not dims:
        return clone(input)
    return input.roll([direction * (input.size(each) // 2) for each in dims], dims)


@op
def fftshift(input: Tensor, dim: Integers | None = None) -> Tensor:
    """Move the term of frequency zero to the middle, in these dimensions or in all.

    >>> rushlight.fft.fftshift(rushlight.tensor([0, 1, 2, -2, -1]))
    tensor([-2, -1,  0,  1,  2])
    """
    return _rolled_by_half(input, dim, 1)


@op
def ifftshift(input: Tensor, dim: Integers | None = None) -> Tensor:
    """Undo `fftshift`.

    >>> rushlight.fft.ifftshift(rushlight.tensor([-2, -1, 0, 1, 2]))
    tensor([ 0,  1,  2, -2, -1])
    """
    return _rolled_by_half(input, dim, -1)

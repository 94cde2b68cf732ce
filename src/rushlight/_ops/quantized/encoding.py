"""Turns rows of float32 into codes and scales. The block schemes give ggml's own bytes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._core.dtypes import Array, DType, float16, int8, uint8
from ..._prims import Tensor, cast, check_none, make_ready, positions
from ..shaping import cat

_JUST_UNDER_HALF = 0.5 - 2.0**-25  # Adding it and truncating rounds halves away from zero.
_LARGEST_SCALE = float.fromhex("0x1.020406p121")  # Any larger float32 overflows times 127.


def _refuse(scheme: str, peaks: Array) -> None:
    if not np.isfinite(peaks).all():
        raise ValueError(
            f"{scheme} cannot hold NaN or infinity, since its scales come from the data"
        )
    raise ValueError(
        f"{scheme} cannot hold {abs(peaks).max():g}, since its float16 scale would overflow"
    )


def _check_scales(scheme: str, peaks: Tensor, scales: Tensor) -> None:
    make_ready(peaks, scales)
    check_none(~scales.isfinite(), partial(_refuse, scheme), peaks)


def _inverse(scales: Tensor) -> Tensor:
    inverse = 1 / scales
    return inverse.where(inverse.isfinite(), 0)


def _with_scales(scales: Tensor, codes: Tensor) -> Tensor:
    return cat([scales.view(uint8), codes.view(uint8)], 1)


def _q8_0(blocks: Tensor) -> tuple[Tensor, ...]:
    peaks = blocks.abs().amax(1, keepdim=True)
    scales = peaks / 127
    _check_scales("q8_0", peaks, stored := cast(scales, float16))
    scaled = blocks * _inverse(scales)
    codes = (scaled.abs() + _JUST_UNDER_HALF).copysign(scaled)
    return (_with_scales(stored, cast(codes, int8)),)


def _q4_0(blocks: Tensor) -> tuple[Tensor, ...]:
    is_peak = positions(blocks.size(1)) == blocks.abs().argmax(1, keepdim=True)
    peaks = blocks.where(is_peak, 0).sum(1, keepdim=True)  # A gather would store the floats.
    scales = peaks / -8
    _check_scales("q4_0", peaks, stored := cast(scales, float16))
    codes = cast((blocks * _inverse(scales) + 8.5).clamp(max=15), uint8)
    return (_with_scales(stored, codes[:, :16] | (codes[:, 16:] << 4)),)


def _int8(rows: Tensor) -> tuple[Tensor, ...]:
    peaks = rows.abs().amax(1, keepdim=True)
    scales = (peaks / 127).clamp(max=_LARGEST_SCALE)
    _check_scales("int8", peaks, peaks)  # The scales are finite if these are.
    return cast((rows / scales.where(scales > 0, 1)).round().clamp(-127, 127), int8), scales


# Each takes one block to a row, and gives the parts with one block to a row.
ENCODERS: dict[str, Callable[[Tensor], tuple[Tensor, ...]]] = {
    "int8": _int8,
    "q8_0": _q8_0,
    "q4_0": _q4_0,
}


def affine_codes(values: Tensor, scales: Tensor, zero_points: Tensor, dtype: DType) -> Tensor:
    """Round as PyTorch does, saturating. NaN gives the zero point."""
    steps = (values * (1 / scales)).round()
    codes = steps.where(steps == steps, 0) + zero_points
    return cast(codes.clamp(dtype._lowest, dtype._highest), dtype)

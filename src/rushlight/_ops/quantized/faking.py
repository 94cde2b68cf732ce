"""Rounding floats as quantizing would, to train a model that will be quantized."""

from __future__ import annotations

from ..._core.dtypes import float32, int64
from ..._core.layout import wrap_dim
from ..._dispatch import op
from ..._prims import Tensor, cast, check_none, composite, detached
from ..checks import check_floating
from ..precision import widen

__all__ = ["fake_quantize_per_channel_affine", "fake_quantize_per_tensor_affine"]


def _codes(input: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
    scaled = widen(input) * scale.reciprocal()
    if zero_point.dtype.is_floating_point:
        return (scaled + zero_point).round()
    return scaled.round() + zero_point


@composite
def _faked(input: Tensor, scale: Tensor, zero_point: Tensor, *, low: int, high: int) -> Tensor:
    codes = _codes(input, scale, zero_point).nan_to_num(low).clamp(low, high)
    return cast((codes - zero_point) * scale, input.dtype)


@_faked.derivative("input")
def _of_faked(
    grad: Tensor, input: Tensor, scale: Tensor, zero_point: Tensor, low: int, high: int
) -> Tensor:
    codes = _codes(detached(input), scale, zero_point)
    return grad * ((codes >= low) & (codes <= high))


def _fake(input: Tensor, scale: Tensor, zero_point: Tensor, low: int, high: int) -> Tensor:
    def refuse(points: object) -> None:
        raise RuntimeError(f"zero_point is {points}, but it must be from {low} to {high}")

    check_floating(input.dtype)
    if low > high:
        raise RuntimeError(f"quant_min is {low}, but it must be at most quant_max, {high}")
    if not zero_point.dtype.is_floating_point:
        check_none((zero_point < low) | (zero_point > high), refuse, zero_point)
    return _faked(input, detached(cast(scale, float32)), detached(zero_point), low=low, high=high)


@op
def fake_quantize_per_tensor_affine(
    input: Tensor, scale: float | Tensor, zero_point: int | Tensor, quant_min: int, quant_max: int
) -> Tensor:
    """Quantize and dequantize. The gradient passes straight through, except where it clamps.

    >>> rushlight.fake_quantize_per_tensor_affine(rushlight.tensor([0.26, 9.0]), 0.1, 0, 0, 15)
    tensor([0.3000, 1.5000])
    """
    if not isinstance(scale, Tensor):
        scale = input.new_full((), scale, dtype=float32)
    if not isinstance(zero_point, Tensor):
        zero_point = input.new_full((), zero_point, dtype=int64)
    return _fake(input, scale.reshape(()), zero_point.reshape(()), quant_min, quant_max)


@op
def fake_quantize_per_channel_affine(
    input: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int
) -> Tensor:
    """Do `fake_quantize_per_tensor_affine`, with a scale and a zero point for each index of `axis`.

    >>> scales, points = rushlight.tensor([0.1, 0.5]), rushlight.zeros(2).int()
    >>> rushlight.fake_quantize_per_channel_affine(rushlight.ones(2) / 3, scales, points, 0, 0, 15)
    tensor([0.3000, 0.5000])
    """
    count = input.size(axis)
    if not scale.shape == zero_point.shape == (count,):
        raise RuntimeError(
            f"scale and zero_point must be vectors of {count}, but have shapes {list(scale.shape)} "
            f"and {list(zero_point.shape)}"
        )
    shape = count, *[1] * (input.ndim - 1 - wrap_dim(axis, input.ndim))
    return _fake(input, scale.view(shape), zero_point.view(shape), quant_min, quant_max)

"""The operators of `ops.torchvision`, with the arguments that torchvision passes them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._prims import Tensor
from . import deforming
from .averaging import Sampling, average_bins, channels_read, spread_bins
from .boxes import box_iou_rotated, nms
from .pooling import pool_bins, unpool_bins

Pair = tuple[Tensor, Tensor]


def roi_align(
    input: Tensor, rois: Tensor, scale: float, rows: int, columns: int, ratio: int, aligned: bool
) -> Tensor:
    return average_bins(input, rois, Sampling(scale, (rows, columns), ratio, aligned, False))


def qroi_align(
    input: Tensor,
    rois: Tensor,
    scale: float,
    zero: int,
    rois_scale: float,
    rois_zero: int,
    *rest: Any,
) -> Tensor:
    """Take and give the integers of quantized tensors. The result has the input's scale."""
    means = roi_align(input.float() - zero, (rois.float() - rois_zero) * rois_scale, *rest)
    return (means.round() + zero).to(input.dtype)


def qnms(dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Take the integers of quantized tensors, since no scale or shift changes an overlap."""
    return nms(dets.float(), scores.float(), iou_threshold)


def roi_align_backward(grad: Tensor, rois: Tensor, scale: float, *rest: Any) -> Tensor:
    rows, columns, *shape, ratio, aligned = rest
    how = Sampling(scale, (rows, columns), ratio, aligned, False)
    return spread_bins(grad, rois, tuple(shape), how)


def ps_roi_align(
    input: Tensor, rois: Tensor, scale: float, rows: int, columns: int, ratio: int | None
) -> Pair:
    result = average_bins(input, rois, Sampling(scale, (rows, columns), ratio, True, True))
    return result, channels_read(result)


def ps_roi_align_backward(grad: Tensor, rois: Tensor, channels: Tensor, *rest: Any) -> Tensor:
    scale, rows, columns, ratio, *shape = rest
    how = Sampling(scale, (rows, columns), ratio, True, True)
    return spread_bins(grad, rois, tuple(shape), how)


def ps_roi_pool(input: Tensor, rois: Tensor, scale: float, rows: int, columns: int) -> Pair:
    return ps_roi_align(input, rois, scale, rows, columns, None)


def ps_roi_pool_backward(grad: Tensor, rois: Tensor, channels: Tensor, *rest: Any) -> Tensor:
    return ps_roi_align_backward(grad, rois, channels, *rest[:3], None, *rest[3:])


def roi_pool(input: Tensor, rois: Tensor, scale: float, rows: int, columns: int) -> Pair:
    return pool_bins(input, rois, scale, (rows, columns))


def roi_pool_backward(grad: Tensor, rois: Tensor, places: Tensor, *rest: Any) -> Tensor:
    return unpool_bins(grad, rois, places, rest[3:])


def _geometry(numbers: Sequence[int]) -> deforming.Geometry:
    stride, padding, dilation = [(numbers[i], numbers[i + 1]) for i in (0, 2, 4)]
    return deforming.Geometry(stride, padding, dilation, *numbers[6:8])


def deform_conv2d(
    input: Tensor, weight: Tensor, offset: Tensor, mask: Tensor, bias: Tensor, *rest: Any
) -> Tensor:
    scales = mask if rest[-1] else None
    return deforming.deform_conv2d(input, weight, offset, scales, bias, _geometry(rest))


def deform_conv2d_backward(grad: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    return deforming.deform_conv2d_gradients(grad, list(rest[:5]), rest[-1], _geometry(rest[5:]))


_REGIONS = "Tensor input, Tensor rois"
_BINS = "float spatial_scale, SymInt pooled_height, SymInt pooled_width"
_SHAPE = "SymInt batch_size, SymInt channels, SymInt height, SymInt width"
_RATIO = "int sampling_ratio"
_SCALES = "float input_scale, int input_zero_point, float rois_scale, int rois_zero_point"
_GRAD = "Tensor grad, Tensor rois"
_MAPPED = f"{_GRAD}, Tensor channel_mapping, {_BINS}"
_DEFORMED = (
    "Tensor input, Tensor weight, Tensor offset, Tensor mask, Tensor bias, SymInt stride_h, "
    "SymInt stride_w, SymInt pad_h, SymInt pad_w, SymInt dilation_h, SymInt dilation_w, "
    "SymInt groups, SymInt offset_groups, bool use_mask"
)
_PAIR, _FIVE = "(Tensor, Tensor)", "(Tensor, Tensor, Tensor, Tensor, Tensor)"

OPERATORS: dict[str, Callable[..., Any]] = {
    "nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor": nms,
    "qnms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor": qnms,
    f"qroi_align({_REGIONS}, {_SCALES}, {_BINS}, {_RATIO}, bool aligned) -> Tensor": qroi_align,
    "box_iou_rotated(Tensor boxes1, Tensor boxes2) -> Tensor": box_iou_rotated,
    f"roi_align({_REGIONS}, {_BINS}, {_RATIO}, bool aligned) -> Tensor": roi_align,
    f"_roi_align_backward({_GRAD}, {_BINS}, {_SHAPE}, {_RATIO}, bool aligned) -> Tensor": (
        roi_align_backward
    ),
    f"ps_roi_align({_REGIONS}, {_BINS}, {_RATIO}) -> {_PAIR}": ps_roi_align,
    f"_ps_roi_align_backward({_MAPPED}, {_RATIO}, {_SHAPE}) -> Tensor": ps_roi_align_backward,
    f"ps_roi_pool({_REGIONS}, {_BINS}) -> {_PAIR}": ps_roi_pool,
    f"_ps_roi_pool_backward({_MAPPED}, {_SHAPE}) -> Tensor": ps_roi_pool_backward,
    f"roi_pool({_REGIONS}, {_BINS}) -> {_PAIR}": roi_pool,
    f"_roi_pool_backward({_GRAD}, Tensor argmax, {_BINS}, {_SHAPE}) -> Tensor": roi_pool_backward,
    f"deform_conv2d({_DEFORMED}) -> Tensor": deform_conv2d,
    f"_deform_conv2d_backward(Tensor grad, {_DEFORMED}) -> {_FIVE}": deform_conv2d_backward,
    "_cuda_version() -> int": lambda: -1,  # None was linked, so none can differ from the GPU's.
}

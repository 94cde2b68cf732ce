"""Pooling, as reductions over windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._core import dtypes, layout
from ..._dispatch import op
from ..._prims import Tensor, linear_in, positions
from ..._prims.nn import Window
from ..layouts import finish, is_channels_last
from .common import Sizes, along, check_filled, check_spatial
from .pooled import window_maxima, window_sums, window_winners
from .windows import windows_of

# The maxima alone or, with `return_indices`, a pair of them and their positions.
Maxima = Any


def _pool_windows(
    count: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> list[Window]:
    check_spatial(input, count)
    check_filled(input, count + 1)
    if not (input._spec.dtype._is_integer or input._spec.dtype.is_floating_point):
        raise NotImplementedError(f"{input._spec.dtype} is not supported; use a real number type")
    stride = kernel_size if stride is None or not layout.integers(stride) else stride
    windows = windows_of(count, kernel_size, stride, padding, dilation)
    if any(window.before > window.taps // 2 for window in windows):
        raise RuntimeError(
            f"padding is {padding}, but it must be at most half of kernel_size, {kernel_size}"
        )
    return list(map(_rounded_up, windows, input.shape[-count:])) if ceil_mode else windows


def _rounded_up(window: Window, size: int) -> Window:
    """Pad for one more place, if that covers the rest and starts inside the input."""
    places = window.places(size + window.stride - 1)
    places -= (places - 1) * window.stride >= window.before + size
    return window._replace(after=max(window.after, window.reach(places) - window.before - size))


def finish_pooled(result: Tensor, input: Tensor, count: int, keeps_format: bool) -> Tensor:
    """PyTorch keeps channels last for some of the ops only. It pools sequences as images."""
    if not (keeps_format and input.ndim == count + 2):
        return finish(result, result._spec.dtype)
    if count == 1:
        return finish_pooled(result.unsqueeze(2), input.unsqueeze(2), 2, True).squeeze(2)
    return finish(result, result._spec.dtype, is_channels_last(input._spec))


def max_pool(
    input: Tensor, windows: Sequence[Window], return_indices: bool, keeps_format: bool | None = None
) -> Maxima:
    count, windows = len(windows), tuple(windows)
    keeps_format = count > 1 or return_indices if keeps_format is None else keeps_format
    values = finish_pooled(window_maxima(input, windows=windows), input, count, keeps_format)
    if not return_indices:
        return values
    return values, finish_pooled(window_winners(input, windows).long(), input, count, keeps_format)


def _average_pool(
    input: Tensor,
    windows: Sequence[Window],
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    if divisor_override == 0:
        raise RuntimeError("divisor_override is 0, but it must be another number or None")
    count, dtype = len(windows), input._spec.dtype
    sums = linear_in(window_sums(input, windows=tuple(windows)), input)
    divisor: Tensor | int = divisor_override or 1
    for dim, window in enumerate(() if divisor_override else windows, input.ndim - count):
        size, margin = input._spec.shape[dim], window.before if count_include_pad else 0
        if max(window.before, window.after) <= margin:
            divisor = divisor * window.taps
            continue
        counter = dtypes.int32 if size + window.taps < 1 << 30 else dtypes.int64
        starts = positions(window.places(size), counter) * window.stride - window.before
        lengths = (starts + window.taps).clamp(max=size + margin) - starts.clamp(min=-margin)
        divisor = along(lengths.to(sums._spec.dtype), dim, input.ndim) * divisor
    means = sums.div(divisor, rounding_mode="trunc" if dtype._is_integer else None)
    return finish_pooled(means.to(dtype), input, count, count < 3)


@op
def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Maxima:
    """Return each window's maximum and, with `return_indices`, where it is.

    >>> x = rushlight.tensor([[1.0, 3.0, 2.0, 6.0]])
    >>> rushlight.nn.functional.max_pool1d(x, 2)
    tensor([[3., 6.]])
    """
    windows = _pool_windows(1, input, kernel_size, stride, padding, dilation, ceil_mode)
    return max_pool(input, windows, return_indices)


@op
def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Maxima:
    """Do `max_pool1d` in two dimensions. An index counts through an image by rows.

    >>> x = rushlight.arange(8.0).view(1, 2, 4)
    >>> rushlight.nn.functional.max_pool2d(x, 2)
    tensor([[[5., 7.]]])
    """
    windows = _pool_windows(2, input, kernel_size, stride, padding, dilation, ceil_mode)
    return max_pool(input, windows, return_indices)


@op
def max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Maxima:
    """Do `max_pool1d` in three dimensions.

    >>> x = rushlight.arange(16.0).view(1, 2, 2, 4)
    >>> rushlight.nn.functional.max_pool3d(x, 2)
    tensor([[[[13., 15.]]]])
    """
    windows = _pool_windows(3, input, kernel_size, stride, padding, dilation, ceil_mode)
    return max_pool(input, windows, return_indices)


@op
def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Return each window's mean. The stride is the kernel's size by default.

    >>> x = rushlight.tensor([[1.0, 3.0, 2.0, 6.0]])
    >>> rushlight.nn.functional.avg_pool1d(x, 2)
    tensor([[2., 4.]])
    """
    windows = _pool_windows(1, input, kernel_size, stride, padding, 1, ceil_mode)
    return _average_pool(input, windows, count_include_pad, None)


@op
def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Do `avg_pool1d` in two dimensions. `divisor_override` replaces each window's size.

    >>> x = rushlight.arange(8.0).view(1, 2, 4)
    >>> rushlight.nn.functional.avg_pool2d(x, 2)
    tensor([[[2.5000, 4.5000]]])
    """
    check_spatial(input, 2, IndexError if input.ndim < 3 else RuntimeError)  # As PyTorch has it.
    windows = _pool_windows(2, input, kernel_size, stride, padding, 1, ceil_mode)
    return _average_pool(input, windows, count_include_pad, divisor_override)


@op
def avg_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Do `avg_pool1d` in three dimensions.

    >>> x = rushlight.arange(16.0).view(1, 2, 2, 4)
    >>> rushlight.nn.functional.avg_pool3d(x, 2)
    tensor([[[[6.5000, 8.5000]]]])
    """
    windows = _pool_windows(3, input, kernel_size, stride, padding, 1, ceil_mode)
    return _average_pool(input, windows, count_include_pad, divisor_override)

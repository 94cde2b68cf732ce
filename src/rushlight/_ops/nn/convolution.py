"""Convolution and transposed convolution, in one to three dimensions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

from ..._core import dtypes
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, apart, cast, join_parts, nn, parts, result_type
from ..._prims.nn import Window
from ..._prims.products import as_factor
from ..checks import check_choice
from ..layouts import finish, is_channels_last
from ..linalg.multiply import product
from . import filtering
from .common import (
    Sizes,
    along,
    check_operand_dtypes,
    check_spatial,
    per_axis,
    runs_along_channels,
)
from .windows import count_places, slide, windows_of

nn.convolution.composite = filtering.convolution
nn.transposed_convolution.composite = filtering.transposed_convolution
nn.matched_filters.composite = filtering.matched_filters

# Takes a real (batch, channels, *sizes) input and a weight, and gives a new tensor.
Convolver = Callable[[Tensor, Tensor], Tensor]


def _correlate(input: Tensor, weight: Tensor, windows: Sequence[Window], groups: int) -> Tensor:
    (batch, _, *sizes), (filters, depth, *taps) = input._spec.shape, weight._spec.shape
    places = count_places(sizes, windows)
    if groups == math.prod(taps) == 1 and runs_along_channels(input):
        pixels = slide(input, windows).view(batch, depth, *places).movedim(1, -1)
        return product(pixels, weight.view(filters, depth).t(), is_wide=True).movedim(-1, 1)
    return nn.convolved(input, weight, tuple(windows), groups)


def convolve_with(
    convolve: Convolver, input: Tensor, weight: Tensor, bias: Tensor | None
) -> Tensor:
    """Deal with the batch, the types, the bias and the memory format around a convolution."""
    dtype, is_batched = input._spec.dtype, input.ndim == weight.ndim
    input = input if is_batched else input.unsqueeze(0)
    if dtype.is_complex:
        (a, b), (c, d) = parts(input), parts(weight)
        real, imaginary = convolve(a, c) - convolve(b, d), convolve(a, d) + convolve(b, c)
        result = join_parts(real, imaginary, spec_of(dtype, real._spec.shape))
    else:
        result = convolve(as_factor(input), as_factor(weight))
    if bias is not None:
        result = result + along(bias, 1, result.ndim)
    result = finish(result, dtype, is_channels_last(input._spec) or is_channels_last(weight._spec))
    return result if is_batched else result.squeeze(0)


def check_operands(
    count: int, input: Tensor, weight: Tensor, bias: Tensor | None, groups: int, transposed: bool
) -> None:
    check_spatial(input, count)
    check_operand_dtypes(input, weight=weight, bias=bias)
    if input._spec.dtype is dtypes.bool_:
        raise NotImplementedError(f"{dtypes.bool_} is not supported; use a type of numbers")
    shape = weight._spec.shape
    if len(shape) != count + 2:
        raise RuntimeError(f"the weight has shape {list(shape)}, but it must be {count + 2}-d")
    if groups < 1 or shape[0] % groups or not shape[0]:
        raise RuntimeError(
            f"groups is {groups}, but it must be positive and divide the weight's first size, "
            f"{shape[0]}, which must be positive too"
        )
    wanted, made = (shape[0], shape[1] * groups) if transposed else (shape[1] * groups, shape[0])
    if input._spec.shape[-count - 1] != wanted:
        raise RuntimeError(
            f"the input has shape {list(input.shape)}, but a weight of shape {list(shape)} with "
            f"groups={groups} needs {wanted} channels"
        )
    if bias is not None and bias._spec.shape != (made,):
        raise RuntimeError(f"the bias has shape {list(bias.shape)}, but it must be [{made}]")


def same_margins(span: int) -> tuple[int, int]:
    """Return the padding that keeps a dimension's size under a kernel of this span."""
    return (span - 1) // 2, span // 2


def convolution_windows(
    weight: Tensor, stride: Sizes, padding: Sizes | str, dilation: Sizes
) -> list[Window]:
    margins = 0 if isinstance(padding, str) else padding
    windows = windows_of(weight.ndim - 2, weight._spec.shape[2:], stride, margins, dilation)
    if isinstance(padding, str):
        check_choice("padding", padding, ("valid", "same"), RuntimeError)
    if padding == "same":
        if any(window.stride > 1 for window in windows):
            raise RuntimeError(f"stride is {stride}, but padding='same' needs a stride of 1")
        windows = [Window(w.taps, 1, w.dilation, *same_margins(w.span)) for w in windows]
    return windows


def _convolve(
    count: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    check_operands(count, input, weight, bias, groups, False)
    windows = convolution_windows(weight, stride, padding, dilation)
    if any(window.before != window.after for window in windows):
        input = apart(input)  # PyTorch saves a padded copy.
    return convolve_with(lambda x, w: _correlate(x, w, windows, groups), input, weight, bias)


def _convolve_transposed(
    count: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    output_padding: Sizes,
    groups: int,
    dilation: Sizes,
) -> Tensor:
    check_operands(count, input, weight, bias, groups, True)
    windows = windows_of(count, weight._spec.shape[2:], stride, padding, dilation)
    extras = per_axis("output_padding", output_padding, count, 0)
    places, sizes = input._spec.shape[-count:], []
    for axis, (window, extra) in enumerate(zip(windows, extras, strict=True)):
        if extra >= max(window.stride, window.dilation):
            raise RuntimeError(
                f"output_padding is {output_padding}, but it must be less than either the stride, "
                f"{stride}, or the dilation, {dilation}"
            )
        windows[axis] = window._replace(after=window.after - extra)
        sizes.append(window.reach(places[axis]) - 2 * window.before + extra)
    if min(*sizes, *places) < 1:
        raise RuntimeError(f"an input of size {list(places)} gives the impossible size {sizes}")
    options = {"windows": tuple(windows), "groups": groups, "sizes": tuple(sizes)}
    return convolve_with(partial(nn.transposed_convolution, **options), input, weight, bias)


@op
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide (filters, channels / groups, length) weights along signals, without flipping them.

    `padding` may also be "valid" or "same".

    >>> signal, kernel = rushlight.tensor([[1.0, 2.0, 4.0]]), rushlight.tensor([[[-1.0, 1.0]]])
    >>> rushlight.conv1d(signal, kernel)
    tensor([[1., 2.]])
    """
    return _convolve(1, input, weight, bias, stride, padding, dilation, groups)


@op
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Do `conv1d` in two dimensions, on (batch, channels, height, width) images.

    >>> rushlight.conv2d(rushlight.ones(1, 2, 3), rushlight.ones(1, 1, 3, 3), padding="same")
    tensor([[[4., 6., 4.],
             [4., 6., 4.]]])
    """
    return _convolve(2, input, weight, bias, stride, padding, dilation, groups)


@op
def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Do `conv1d` in three dimensions, on (batch, channels, depth, height, width) volumes.

    >>> rushlight.conv3d(rushlight.ones(1, 2, 2, 3), rushlight.ones(1, 1, 2, 2, 2))
    tensor([[[[8., 8.]]]])
    """
    return _convolve(3, input, weight, bias, stride, padding, dilation, groups)


@op
def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """Add up a copy of the (channels, filters / groups, length) weights for each input element.

    >>> signal, kernel = rushlight.tensor([[1.0, 2.0]]), rushlight.ones(1, 1, 3)
    >>> rushlight.nn.functional.conv_transpose1d(signal, kernel, stride=2)
    tensor([[1., 1., 3., 2., 2.]])
    """
    return _convolve_transposed(
        1, input, weight, bias, stride, padding, output_padding, groups, dilation
    )


@op
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """Do `conv_transpose1d` in two dimensions.

    >>> image, kernel = rushlight.ones(3, 4, 4), rushlight.ones(3, 5, 2, 2)
    >>> rushlight.nn.functional.conv_transpose2d(image, kernel, stride=2).shape
    torch.Size([5, 8, 8])
    """
    return _convolve_transposed(
        2, input, weight, bias, stride, padding, output_padding, groups, dilation
    )


@op
def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """Do `conv_transpose1d` in three dimensions.

    >>> volume, kernel = rushlight.ones(3, 4, 4, 4), rushlight.ones(3, 5, 2, 2, 2)
    >>> rushlight.nn.functional.conv_transpose3d(volume, kernel).shape
    torch.Size([5, 5, 5, 5])
    """
    return _convolve_transposed(
        3, input, weight, bias, stride, padding, output_padding, groups, dilation
    )


@op
def xcorr2(input: Tensor, kernel: Tensor, mode: str = "valid") -> Tensor:
    """Cross-correlate a matrix with a kernel, where they overlap wholly or ("full") at all.

    >>> rushlight.tensor([[1, 2, 3]]).xcorr2(rushlight.tensor([[1, 10]]))
    tensor([[21, 32]])
    """
    check_choice("mode", mode, ("valid", "full"))
    if input.ndim != 2 or kernel.ndim != 2:
        raise RuntimeError(
            f"the shapes are {list(input.shape)} and {list(kernel.shape)}, but both must be 2-d"
        )
    dtype = result_type(input, kernel)
    padding = [size - 1 for size in kernel.shape] if mode == "full" else 0
    return conv2d(cast(input, dtype)[None], cast(kernel, dtype)[None, None], padding=padding)[0]


@op
def conv2(input: Tensor, kernel: Tensor, mode: str = "valid") -> Tensor:
    """Convolve a matrix with a kernel, which is `xcorr2` with the kernel flipped.

    >>> rushlight.tensor([[1, 2, 3]]).conv2(rushlight.tensor([[1, 10]]), "full")
    tensor([[ 1, 12, 23, 30]])
    """
    return xcorr2(input, kernel.flip(tuple(range(kernel.ndim))), mode)

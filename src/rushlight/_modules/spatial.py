"""Layers that pool, pad or resize."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .._ops.nn import padding, pooling, resampling, windows
from .._ops.nn.common import Sizes
from .._tensor import Tensor
from .module import Module
from .settings import repeated


class _AvgPool(Module):
    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode = padding, ceil_mode
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def _pool(self, function: Callable[..., Tensor], input: Tensor, *rest: object) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return function(input, *window, self.ceil_mode, self.count_include_pad, *rest)


class AvgPool1d(_AvgPool):
    """Applies `functional.avg_pool1d`.

    >>> rushlight.nn.AvgPool1d(2)(rushlight.arange(4.0).view(1, 4))
    tensor([[0.5000, 2.5000]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return self._pool(pooling.avg_pool1d, input)


class AvgPool2d(_AvgPool):
    """Applies `functional.avg_pool2d`.

    >>> rushlight.nn.AvgPool2d(2)(rushlight.arange(4.0).view(1, 2, 2))
    tensor([[[1.5000]]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return self._pool(pooling.avg_pool2d, input, self.divisor_override)


class MaxPool2d(Module):
    """Applies `functional.max_pool2d`.

    >>> rushlight.nn.MaxPool2d(2)(rushlight.arange(4.0).view(1, 2, 2))
    tensor([[[3.]]])
    """

    _shown = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation = padding, dilation
        self.return_indices, self.ceil_mode = return_indices, ceil_mode

    def forward(self, input: Tensor) -> pooling.Maxima:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return pooling.max_pool2d(input, *window, self.ceil_mode, self.return_indices)


class AdaptiveAvgPool2d(Module):
    """Applies `functional.adaptive_avg_pool2d`.

    >>> rushlight.nn.AdaptiveAvgPool2d(1)(rushlight.arange(4.0).view(1, 2, 2))
    tensor([[[1.5000]]])
    """

    _shown = ("output_size",)

    def __init__(self, output_size: pooling.OutputSize) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool2d(input, self.output_size)


class Upsample(Module):
    """Applies `functional.interpolate`.

    >>> rushlight.nn.Upsample(scale_factor=2)(rushlight.tensor([[[1.0, 2.0]]]))
    tensor([[[1., 1., 2., 2.]]])
    """

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.mode, self.align_corners = size, mode, align_corners
        self.scale_factor = float(scale_factor) if isinstance(scale_factor, int) else scale_factor
        self.recompute_scale_factor = recompute_scale_factor
        self._shown = ("size" if scale_factor is None else "scale_factor", "mode")

    def forward(self, input: Tensor) -> Tensor:
        settings = self.mode, self.align_corners, self.recompute_scale_factor
        return resampling.interpolate(input, self.size, self.scale_factor, *settings)


class PixelShuffle(Module):
    """Applies `functional.pixel_shuffle`.

    >>> rushlight.nn.PixelShuffle(2)(rushlight.ones(4, 3, 3)).shape
    torch.Size([1, 6, 6])
    """

    _shown = ("upscale_factor",)

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return windows.pixel_shuffle(input, self.upscale_factor)


class _Pad2d(Module):
    _mode: str

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = repeated(4)(padding)

    def forward(self, input: Tensor) -> Tensor:
        return padding.pad(input, self.padding, self._mode)

    def extra_repr(self) -> str:
        return str(self.padding)


class ZeroPad2d(_Pad2d):
    """Adds zeros on the left, right, top and bottom.

    >>> rushlight.nn.ZeroPad2d((1, 0, 0, 0))(rushlight.tensor([[[1.0, 2.0]]]))
    tensor([[[0., 1., 2.]]])
    """

    _mode = "constant"


class ReflectionPad2d(_Pad2d):
    """Mirrors an image at its left, right, top and bottom.

    >>> rushlight.nn.ReflectionPad2d((1, 0, 0, 0))(rushlight.tensor([[[1.0, 2.0]]]))
    tensor([[[2., 1., 2.]]])
    """

    _mode = "reflect"


class ReplicationPad2d(_Pad2d):
    """Repeats an image's left, right, top and bottom edges.

    >>> rushlight.nn.ReplicationPad2d((1, 0, 0, 0))(rushlight.tensor([[[1.0, 2.0]]]))
    tensor([[[1., 1., 2.]]])
    """

    _mode = "replicate"

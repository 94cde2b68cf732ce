"""Layers that resize images, or rearrange their pixels."""

from __future__ import annotations

from collections.abc import Sequence

from .._ops.nn import rarer_layers, resampling, windows
from .._ops.nn.common import Sizes
from .._tensor import Tensor
from .module import Module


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

    def forward(self, input: Tensor) -> Tensor:
        settings = self.mode, self.align_corners, self.recompute_scale_factor
        return resampling.interpolate(input, self.size, self.scale_factor, *settings)

    def extra_repr(self) -> str:
        name = "size" if self.scale_factor is None else "scale_factor"
        return f"{name}={getattr(self, name)!r}, mode={self.mode!r}"


class PixelShuffle(Module):
    """Applies `functional.pixel_shuffle`.

    >>> rushlight.nn.PixelShuffle(2)(rushlight.ones(4, 3, 3)).shape
    torch.Size([1, 6, 6])
    """

    _shown_ = ("upscale_factor",)

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return windows.pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(Module):
    """Applies `functional.pixel_unshuffle`.

    >>> rushlight.nn.PixelUnshuffle(2)(rushlight.ones(1, 6, 6)).shape
    torch.Size([4, 3, 3])
    """

    _shown_ = ("downscale_factor",)

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = downscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return windows.pixel_unshuffle(input, self.downscale_factor)


class Unfold(Module):
    """Applies `functional.unfold`.

    >>> rushlight.nn.Unfold(2)(rushlight.ones(1, 3, 4, 4)).shape
    torch.Size([1, 12, 9])
    """

    _shown_ = ("kernel_size", "dilation", "padding", "stride")

    def __init__(
        self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.dilation = dilation
        self.padding = padding
        self.stride = stride

    def forward(self, input: Tensor) -> Tensor:
        return windows.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(Module):
    """Applies `functional.fold`.

    >>> rushlight.nn.Fold(4, 2)(rushlight.ones(1, 12, 9)).shape
    torch.Size([1, 3, 4, 4])
    """

    _shown_ = ("output_size", "kernel_size", "dilation", "padding", "stride")

    def __init__(
        self,
        output_size: Sizes,
        kernel_size: Sizes,
        dilation: Sizes = 1,
        padding: Sizes = 0,
        stride: Sizes = 1,
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.kernel_size = kernel_size
        self.dilation = dilation
        self.padding = padding
        self.stride = stride

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.dilation, self.padding, self.stride
        return windows.fold(input, self.output_size, *window)


class UpsamplingNearest2d(Upsample):
    """An `Upsample` that takes the nearest pixel.

    >>> rushlight.nn.UpsamplingNearest2d((1, 3))(rushlight.tensor([[[[0.0, 4.0]]]]))
    tensor([[[[0., 0., 4.]]]])
    """

    def __init__(
        self, size: Sizes | None = None, scale_factor: float | Sequence[float] | None = None
    ) -> None:
        super().__init__(size, scale_factor, "nearest")


class UpsamplingBilinear2d(Upsample):
    """A bilinear `Upsample` that keeps the corners in place.

    >>> rushlight.nn.UpsamplingBilinear2d((1, 3))(rushlight.tensor([[[[0.0, 4.0]]]]))
    tensor([[[[0., 2., 4.]]]])
    """

    def __init__(
        self, size: Sizes | None = None, scale_factor: float | Sequence[float] | None = None
    ) -> None:
        super().__init__(size, scale_factor, "bilinear", align_corners=True)


class ChannelShuffle(Module):
    """Applies `functional.channel_shuffle`.

    >>> rushlight.nn.ChannelShuffle(2)(rushlight.arange(4).view(1, 4, 1)).flatten()
    tensor([0, 2, 1, 3])
    """

    _shown_ = ("groups",)

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = groups

    def forward(self, input: Tensor) -> Tensor:
        return rarer_layers.channel_shuffle(input, self.groups)

"""Layers that pool."""

from __future__ import annotations

from collections.abc import Callable

from .._ops.nn import adaptive_pooling, pooling
from .._ops.nn.common import Sizes
from .._tensor import Tensor
from .module import Module
from .settings import repeated


class _AvgPoolNd(Module):
    _shown_ = ("kernel_size", "stride", "padding")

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

    def _pool_(self, function: Callable[..., Tensor], input: Tensor, *rest: object) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return function(input, *window, self.ceil_mode, self.count_include_pad, *rest)


class AvgPool1d(_AvgPoolNd):
    """Applies `functional.avg_pool1d`.

    >>> rushlight.nn.AvgPool1d(2)(rushlight.arange(4.0).view(1, 4))
    tensor([[0.5000, 2.5000]])
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        window = map(repeated(1), (kernel_size, kernel_size if stride is None else stride, padding))
        kernel_size, stride, padding = window
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)

    def forward(self, input: Tensor) -> Tensor:
        return self._pool_(pooling.avg_pool1d, input)


class AvgPool2d(_AvgPoolNd):
    """Applies `functional.avg_pool2d`.

    >>> rushlight.nn.AvgPool2d(2)(rushlight.arange(4.0).view(1, 2, 2))
    tensor([[[1.5000]]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return self._pool_(pooling.avg_pool2d, input, self.divisor_override)


class AvgPool3d(_AvgPoolNd):
    """Applies `functional.avg_pool3d`.

    >>> rushlight.nn.AvgPool3d(2)(rushlight.arange(8.0).view(1, 2, 2, 2))
    tensor([[[[3.5000]]]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return self._pool_(pooling.avg_pool3d, input, self.divisor_override)


class _MaxPoolNd(Module):
    _function_: Callable[..., pooling.Maxima]
    _shown_ = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")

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
        return self._function_(input, *window, self.ceil_mode, self.return_indices)


class MaxPool1d(_MaxPoolNd):
    """Applies `functional.max_pool1d`.

    >>> rushlight.nn.MaxPool1d(2)(rushlight.arange(2.0).view(1, 2))
    tensor([[1.]])
    """

    _function_ = staticmethod(pooling.max_pool1d)


class MaxPool2d(_MaxPoolNd):
    """Applies `functional.max_pool2d`.

    >>> rushlight.nn.MaxPool2d(2)(rushlight.arange(4.0).view(1, 2, 2))
    tensor([[[3.]]])
    """

    _function_ = staticmethod(pooling.max_pool2d)


class MaxPool3d(_MaxPoolNd):
    """Applies `functional.max_pool3d`.

    >>> rushlight.nn.MaxPool3d(2)(rushlight.arange(8.0).view(1, 2, 2, 2))
    tensor([[[[7.]]]])
    """

    _function_ = staticmethod(pooling.max_pool3d)


class _AdaptiveAvgPoolNd(Module):
    _function_: Callable[..., Tensor]
    _shown_ = ("output_size",)

    def __init__(self, output_size: adaptive_pooling.OutputSize) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return self._function_(input, self.output_size)


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """Applies `functional.adaptive_avg_pool1d`.

    >>> rushlight.nn.AdaptiveAvgPool1d(1)(rushlight.arange(2.0).view(1, 2))
    tensor([[0.5000]])
    """

    _function_ = staticmethod(adaptive_pooling.adaptive_avg_pool1d)


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """Applies `functional.adaptive_avg_pool2d`.

    >>> rushlight.nn.AdaptiveAvgPool2d(1)(rushlight.arange(4.0).view(1, 2, 2))
    tensor([[[1.5000]]])
    """

    _function_ = staticmethod(adaptive_pooling.adaptive_avg_pool2d)


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """Applies `functional.adaptive_avg_pool3d`.

    >>> rushlight.nn.AdaptiveAvgPool3d(1)(rushlight.arange(8.0).view(1, 2, 2, 2))
    tensor([[[[3.5000]]]])
    """

    _function_ = staticmethod(adaptive_pooling.adaptive_avg_pool3d)


class _AdaptiveMaxPoolNd(Module):
    _function_: Callable[..., pooling.Maxima]
    _shown_ = ("output_size",)

    def __init__(
        self, output_size: adaptive_pooling.OutputSize, return_indices: bool = False
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.return_indices = return_indices

    def forward(self, input: Tensor) -> pooling.Maxima:
        return self._function_(input, self.output_size, self.return_indices)


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """Applies `functional.adaptive_max_pool1d`.

    >>> rushlight.nn.AdaptiveMaxPool1d(1)(rushlight.arange(2.0).view(1, 2))
    tensor([[1.]])
    """

    _function_ = staticmethod(adaptive_pooling.adaptive_max_pool1d)


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """Applies `functional.adaptive_max_pool2d`.

    >>> rushlight.nn.AdaptiveMaxPool2d(1)(rushlight.arange(4.0).view(1, 2, 2))
    tensor([[[3.]]])
    """

    _function_ = staticmethod(adaptive_pooling.adaptive_max_pool2d)


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """Applies `functional.adaptive_max_pool3d`.

    >>> rushlight.nn.AdaptiveMaxPool3d(1)(rushlight.arange(8.0).view(1, 2, 2, 2))
    tensor([[[[7.]]]])
    """

    _function_ = staticmethod(adaptive_pooling.adaptive_max_pool3d)

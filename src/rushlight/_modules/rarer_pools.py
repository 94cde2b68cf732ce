"""Layers that unpool, or pool by fractions or by a power."""

from __future__ import annotations

from collections.abc import Callable

from .._ops.nn import rarer_pooling
from .._ops.nn.common import Sizes
from .._ops.nn.pooling import Maxima
from .._ops.nn.rarer_pooling import Ratios
from .._tensor import Tensor
from .module import Module
from .settings import repeated


class _MaxUnpool(Module):
    _count_: int
    _function_: Callable[..., Tensor]
    _shown_ = ("kernel_size", "stride", "padding")

    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        super().__init__()
        window = kernel_size, kernel_size if stride is None else stride, padding
        self.kernel_size, self.stride, self.padding = map(repeated(self._count_), window)

    def forward(self, input: Tensor, indices: Tensor, output_size: Sizes | None = None) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return self._function_(input, indices, *window, output_size)


class MaxUnpool1d(_MaxUnpool):
    """Applies `functional.max_unpool1d`.

    >>> pooled = rushlight.nn.MaxPool1d(2, return_indices=True)(rushlight.ones(1, 4))
    >>> rushlight.nn.MaxUnpool1d(2)(*pooled).shape
    torch.Size([1, 4])
    """

    _count_ = 1
    _function_ = staticmethod(rarer_pooling.max_unpool1d)


class MaxUnpool2d(_MaxUnpool):
    """Applies `functional.max_unpool2d`.

    >>> pooled = rushlight.nn.MaxPool2d(2, return_indices=True)(rushlight.ones(1, 4, 4))
    >>> rushlight.nn.MaxUnpool2d(2)(*pooled).shape
    torch.Size([1, 4, 4])
    """

    _count_ = 2
    _function_ = staticmethod(rarer_pooling.max_unpool2d)


class MaxUnpool3d(_MaxUnpool):
    """Applies `functional.max_unpool3d`.

    >>> pooled = rushlight.nn.MaxPool3d(2, return_indices=True)(rushlight.ones(1, 4, 4, 4))
    >>> rushlight.nn.MaxUnpool3d(2)(*pooled).shape
    torch.Size([1, 4, 4, 4])
    """

    _count_ = 3
    _function_ = staticmethod(rarer_pooling.max_unpool3d)


class _FractionalMaxPool(Module):
    _count_: int
    _function_: Callable[..., Maxima]

    def __init__(
        self,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: Ratios | None = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        if (output_size is None) == (output_ratio is None):
            raise ValueError("give either output_size or output_ratio, but not both")
        each = repeated(self._count_)
        self.kernel_size, self.return_indices = each(kernel_size), return_indices
        self.output_size = None if output_size is None else each(output_size)
        self.output_ratio = None if output_ratio is None else each(output_ratio)
        if min(self.kernel_size) < 1:
            raise ValueError(f"kernel_size is {kernel_size}, but it must be positive")
        if not all(0 < ratio < 1 for ratio in self.output_ratio or ()):
            raise ValueError(f"output_ratio is {output_ratio}, but it must be between 0 and 1")
        self.register_buffer("_random_samples", _random_samples)

    def forward(self, input: Tensor) -> Maxima:
        sizes = self.kernel_size, self.output_size, self.output_ratio
        return self._function_(input, *sizes, self.return_indices, self._random_samples)


class FractionalMaxPool2d(_FractionalMaxPool):
    """Applies `functional.fractional_max_pool2d`.

    >>> rushlight.nn.FractionalMaxPool2d(2, output_size=3)(rushlight.ones(1, 5, 5)).shape
    torch.Size([1, 3, 3])
    """

    _count_ = 2
    _function_ = staticmethod(rarer_pooling.fractional_max_pool2d)


class FractionalMaxPool3d(_FractionalMaxPool):
    """Applies `functional.fractional_max_pool3d`.

    >>> rushlight.nn.FractionalMaxPool3d(2, output_size=3)(rushlight.ones(1, 5, 5, 5)).shape
    torch.Size([1, 3, 3, 3])
    """

    _count_ = 3
    _function_ = staticmethod(rarer_pooling.fractional_max_pool3d)


class _LPPool(Module):
    _function_: Callable[..., Tensor]
    _shown_ = ("norm_type", "kernel_size", "stride", "ceil_mode")

    def __init__(
        self,
        norm_type: float,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size, self.stride, self.ceil_mode = (
            norm_type,
            kernel_size,
            stride,
            ceil_mode,
        )

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.ceil_mode
        return self._function_(input, float(self.norm_type), *window)


class LPPool1d(_LPPool):
    """Applies `functional.lp_pool1d`.

    >>> rushlight.nn.LPPool1d(1, 2)(rushlight.ones(1, 2))
    tensor([[2.]])
    """

    _function_ = staticmethod(rarer_pooling.lp_pool1d)


class LPPool2d(_LPPool):
    """Applies `functional.lp_pool2d`.

    >>> rushlight.nn.LPPool2d(1, 2)(rushlight.ones(1, 2, 2))
    tensor([[[4.]]])
    """

    _function_ = staticmethod(rarer_pooling.lp_pool2d)


class LPPool3d(_LPPool):
    """Applies `functional.lp_pool3d`.

    >>> rushlight.nn.LPPool3d(1, 2)(rushlight.ones(1, 2, 2, 2))
    tensor([[[[8.]]]])
    """

    _function_ = staticmethod(rarer_pooling.lp_pool3d)

"""Layers that convolve."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._core import layout
from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._ops.checks import check_choice
from .._ops.nn import convolution, padding
from .._ops.nn.common import Sizes, check_spatial, per_axis
from .._ops.nn.windows import windows_of
from .._tensor import Tensor
from .weighted import Weighted, changed_settings


class _ConvNd(Weighted):
    """Programs derive their own convolutions from this, so its arguments are PyTorch's."""

    padding: tuple[int, ...] | str

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes | str,
        dilation: Sizes,
        transposed: bool,
        output_padding: Sizes,
        groups: int,
        bias: bool,
        padding_mode: str,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups is {groups}, but it must be positive and divide both {in_channels} and "
                f"{out_channels} channels"
            )
        check_choice("padding_mode", padding_mode, ("zeros", "reflect", "replicate", "circular"))
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = layout.integers(kernel_size)
        self.stride = per_axis("stride", stride, self._count_, 1)
        self.dilation = per_axis("dilation", dilation, self._count_, 1)
        if isinstance(padding, str):
            check_choice("padding", padding, ("valid", "same"))
            if padding == "same" and max(self.stride) > 1:
                raise ValueError(f"stride is {stride}, but padding='same' needs a stride of 1")
        else:
            padding = per_axis("padding", padding, self._count_, 0)
        self.padding, self.padding_mode = padding, padding_mode
        self._reversed_padding_repeated_twice = self._amounts_()
        self.transposed = transposed
        self.output_padding = per_axis("output_padding", output_padding, self._count_, 0)
        if transposed:
            shape = (in_channels, out_channels // groups, *self.kernel_size)
        else:
            shape = (out_channels, in_channels // groups, *self.kernel_size)
        self._create_(device, dtype, weight=shape, bias=out_channels if bias else None)

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        if "transposed" not in vars(self) and "kernel_size" in vars(self):  # It was pickled by 0.1.
            self.transposed = "output_padding" in vars(self)
            vars(self).setdefault("output_padding", (0,) * self._count_)
            self._reversed_padding_repeated_twice = self._amounts_()

    @property
    def _count_(self) -> int:
        """How many spatial dimensions there are."""
        return len(self.kernel_size)

    def _margins_(self, axis: int) -> tuple[int, int]:
        if not isinstance(self.padding, str):
            return self.padding[axis], self.padding[axis]
        span = (self.kernel_size[axis] - 1) * self.dilation[axis] + 1
        return convolution.same_margins(span) if self.padding == "same" else (0, 0)

    def _amounts_(self) -> tuple[int, ...]:
        """Return the padding as `pad` takes it."""
        return tuple(n for axis in reversed(range(self._count_)) for n in self._margins_(axis))

    def extra_repr(self) -> str:
        zeros = (0,) * self._count_
        return (
            f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}, "
            f"stride={self.stride}"
            + changed_settings(self, padding=zeros, dilation=(1,) * self._count_)
            + changed_settings(self, output_padding=zeros, groups=1)
            + ", bias=False" * (self.bias is None)
            + changed_settings(self, padding_mode="zeros")
        )


class _Convolution(_ConvNd):
    _function_: Callable[..., Tensor]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        window = per_axis("kernel_size", kernel_size, self._count_, 1), stride, padding, dilation
        super().__init__(
            in_channels, out_channels, *window, False, 0, groups, bias, padding_mode, device, dtype
        )

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        margins: Sizes | str = self.padding
        if self.padding_mode != "zeros":
            input, margins = padding.pad(input, self._amounts_(), self.padding_mode), 0
        return self._function_(
            input, weight, bias, self.stride, margins, self.dilation, self.groups
        )

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Convolution):
    """Applies `functional.conv1d`, after padding as `padding_mode` says.

    >>> rushlight.nn.Conv1d(2, 4, 3, stride=2)(rushlight.ones(1, 2, 9)).shape
    torch.Size([1, 4, 4])
    """

    _count_ = 1
    _function_ = staticmethod(convolution.conv1d)


class Conv2d(_Convolution):
    """Applies `functional.conv2d`, after padding as `padding_mode` says.

    >>> rushlight.nn.Conv2d(3, 8, 3, padding=1)(rushlight.ones(1, 3, 5, 5)).shape
    torch.Size([1, 8, 5, 5])
    """

    _count_ = 2
    _function_ = staticmethod(convolution.conv2d)


class Conv3d(_Convolution):
    """Applies `functional.conv3d`, after padding as `padding_mode` says.

    >>> rushlight.nn.Conv3d(1, 2, 3)(rushlight.ones(1, 1, 4, 4, 4)).shape
    torch.Size([1, 2, 2, 2, 2])
    """

    _count_ = 3
    _function_ = staticmethod(convolution.conv3d)


class _ConvTransposeNd(_ConvNd):
    padding: tuple[int, ...]


class _TransposedConvolution(_ConvTransposeNd):
    _function_: Callable[..., Tensor]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        check_choice("padding_mode", padding_mode, ("zeros",))
        window = per_axis("kernel_size", kernel_size, self._count_, 1), stride, padding, dilation
        shape = in_channels, out_channels, *window
        super().__init__(*shape, True, output_padding, groups, bias, "zeros", device, dtype)

    def _padding_to_(self, input: Tensor, output_size: Sequence[int]) -> tuple[int, ...]:
        """Return the output padding that gives these sizes, which may be the whole shape."""
        count = self._count_
        check_spatial(input, count)
        if len(output_size) not in (count, input.ndim):
            raise ValueError(
                f"output_size is {list(output_size)}, but must have {count} or {input.ndim} sizes"
            )
        windows = windows_of(count, self.kernel_size, self.stride, self.padding, self.dilation)
        extras = []
        for window, old, new in zip(
            windows, input.shape[-count:], output_size[-count:], strict=True
        ):
            least = window.reach(old) - 2 * window.before
            if not least <= new < least + window.stride:
                raise ValueError(
                    f"output_size asks for {new}, but an input of size {old} gives from {least} to "
                    f"{least + window.stride - 1}"
                )
            extras.append(new - least)
        return tuple(extras)

    def _output_padding(
        self, input: Tensor, output_size: Sequence[int] | None, *own_settings: Any, **named: Any
    ) -> Any:
        """Subclasses call this, and pass it the layer's own settings."""
        return self.output_padding if output_size is None else self._padding_to_(input, output_size)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self._output_padding(input, output_size)
        settings = self.stride, self.padding, extra, self.groups, self.dilation
        return self._function_(input, self.weight, self.bias, *settings)


class ConvTranspose1d(_TransposedConvolution):
    """Applies `functional.conv_transpose1d`.

    >>> rushlight.nn.ConvTranspose1d(2, 4, 2, stride=2)(rushlight.ones(1, 2, 5)).shape
    torch.Size([1, 4, 10])
    """

    _count_ = 1
    _function_ = staticmethod(convolution.conv_transpose1d)


class ConvTranspose2d(_TransposedConvolution):
    """Applies `functional.conv_transpose2d`.

    >>> rushlight.nn.ConvTranspose2d(2, 4, 2, stride=2)(rushlight.ones(1, 2, 3, 3)).shape
    torch.Size([1, 4, 6, 6])
    """

    _count_ = 2
    _function_ = staticmethod(convolution.conv_transpose2d)


class ConvTranspose3d(_TransposedConvolution):
    """Applies `functional.conv_transpose3d`.

    >>> rushlight.nn.ConvTranspose3d(1, 2, 2, stride=2)(rushlight.ones(1, 1, 2, 2, 2)).shape
    torch.Size([1, 2, 4, 4, 4])
    """

    _count_ = 3
    _function_ = staticmethod(convolution.conv_transpose3d)

"""Layers that multiply by a weight, or look rows up in one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Self

from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._ops.checks import check_choice
from .._ops.creation import empty
from .._ops.nn import convolution, layers, padding
from .._ops.nn.common import Sizes, check_spatial, per_axis
from .._ops.nn.windows import windows_of
from .._tensor import Tensor
from .initializers import fans, initialize
from .module import Module
from .parameter import Parameter


def add_parameters(
    module: Module, device: DeviceLike, dtype: DType | None, **shapes: Sizes | None
) -> None:
    for name, shape in shapes.items():
        if shape is None:
            module.register_parameter(name, None)
        else:
            setattr(module, name, Parameter(empty(shape, device=device, dtype=dtype)))


class Weighted(Module):
    """A layer with a `weight` and a `bias`, which are None if they have no shape."""

    weight: Parameter
    bias: Parameter | None

    def _create_(self, device: DeviceLike, dtype: DType | None, **shapes: Sizes | None) -> None:
        add_parameters(self, device, dtype, **shapes)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Give the parameters their initial values, from the same distributions as PyTorch's.

        >>> layer = rushlight.nn.Linear(100, 3)
        >>> layer.reset_parameters()
        >>> layer.weight.abs().max() <= 0.1
        tensor(True)
        """
        bound = 1 / math.sqrt(fans(self.weight)[0] or math.inf)
        initialize("kaiming_uniform_", self.weight, a=math.sqrt(5))  # That gives the same bound.
        initialize("uniform_", self.bias, -bound, bound)


class Linear(Weighted):
    """Applies `functional.linear`.

    >>> rushlight.nn.Linear(4, 3)(rushlight.ones(2, 4)).shape
    torch.Size([2, 3])
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        shape = out_features, in_features
        self._create_(device, dtype, weight=shape, bias=out_features if bias else None)

    def forward(self, input: Tensor) -> Tensor:
        return layers.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


class Embedding(Weighted):
    """Applies `functional.embedding`. The row at `padding_idx` starts as zeros.

    >>> rushlight.nn.Embedding(10, 2, padding_idx=0)(rushlight.tensor([0]))
    tensor([[0., 0.]])
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        layers.check_padding_index(padding_idx, num_embeddings)
        self.num_embeddings, self.embedding_dim = shape = num_embeddings, embedding_dim
        self.padding_idx = padding_idx and padding_idx % num_embeddings
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        if _weight is None:
            self.weight = Parameter(empty(shape, device=device, dtype=dtype), not _freeze)
            self.reset_parameters()
        elif _weight.shape == shape:
            self.weight = Parameter(_weight, not _freeze)
        else:
            raise AssertionError(f"the weight has shape {list(_weight.shape)}, not {list(shape)}")

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        """Return a layer whose weight is a view of this matrix.

        >>> rushlight.nn.Embedding.from_pretrained(rushlight.eye(2))(rushlight.tensor(1))
        tensor([0., 1.])
        """
        rows, width = embeddings.shape
        return cls(  # By name, since a subclass may take them in another order.
            num_embeddings=rows,
            embedding_dim=width,
            padding_idx=padding_idx,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            sparse=sparse,
            _weight=embeddings,
            _freeze=freeze,
        )

    def reset_parameters(self) -> None:
        initialize("normal_", self.weight)
        self._fill_padding_idx_with_zero()

    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            self.weight[self.padding_idx] = 0

    def forward(self, input: Tensor) -> Tensor:
        return layers.embedding(input, self.weight, self.padding_idx, self.max_norm, self.norm_type)

    def extra_repr(self) -> str:
        changed = changed_settings(self, padding_idx=None, max_norm=None, norm_type=2.0)
        changed += changed_settings(self, scale_grad_by_freq=False, sparse=False)
        return f"{self.num_embeddings}, {self.embedding_dim}{changed}"


def changed_settings(module: Module, **defaults: object) -> str:
    """List those of these settings that the module has, where they are not the default."""
    settings = {name: getattr(module, name, default) for name, default in defaults.items()}
    return "".join(f", {name}={own}" for name, own in settings.items() if own != defaults[name])


class _Convolution(Weighted):
    _count_: int  # Of spatial dimensions.
    _function_: Callable[..., Tensor]
    padding: tuple[int, ...] | str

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
        super().__init__()
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups is {groups}, but it must be positive and divide both {in_channels} and "
                f"{out_channels} channels"
            )
        check_choice("padding_mode", padding_mode, ("zeros", "reflect", "replicate", "circular"))
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = per_axis("kernel_size", kernel_size, self._count_, 1)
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
        self.transposed = isinstance(self, _TransposedConvolution)
        if self.transposed:
            shape = (in_channels, out_channels // groups, *self.kernel_size)
        else:
            shape = (out_channels, in_channels // groups, *self.kernel_size)
            self.output_padding = (0,) * self._count_
        self._create_(device, dtype, weight=shape, bias=out_channels if bias else None)

    def _margins_(self, axis: int) -> tuple[int, int]:
        if not isinstance(self.padding, str):
            return self.padding[axis], self.padding[axis]
        span = (self.kernel_size[axis] - 1) * self.dilation[axis] + 1
        return convolution.same_margins(span) if self.padding == "same" else (0, 0)

    def _amounts_(self) -> tuple[int, ...]:
        """Return the padding as `pad` takes it."""
        return tuple(n for axis in reversed(range(self._count_)) for n in self._margins_(axis))

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        margins: Sizes | str = self.padding
        if self.padding_mode != "zeros":
            input, margins = padding.pad(input, self._amounts_(), self.padding_mode), 0
        return self._function_(
            input, weight, bias, self.stride, margins, self.dilation, self.groups
        )

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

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


class _TransposedConvolution(_Convolution):
    padding: tuple[int, ...]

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
        self.output_padding = per_axis("output_padding", output_padding, self._count_, 0)
        window = kernel_size, stride, padding, dilation
        super().__init__(in_channels, out_channels, *window, groups, bias, "zeros", device, dtype)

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

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = (
            self.output_padding if output_size is None else self._padding_to_(input, output_size)
        )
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

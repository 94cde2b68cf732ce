"""Layers that learn a size from their first input, and then become the ordinary layer."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

from .._autograd.modes import no_grad
from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._ops.nn.common import Sizes, check_spatial
from .._tensor import Tensor
from .convolutions import Conv1d, Conv2d, Conv3d, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d
from .norms import (
    BatchNorm1d,
    BatchNorm2d,
    BatchNorm3d,
    InstanceNorm1d,
    InstanceNorm2d,
    InstanceNorm3d,
    _BatchNorm,
    _InstanceNorm,
)
from .uninitialized import UninitializedBuffer, UninitializedParameter, is_lazy
from .weighted import Linear


def _uninitialized(module: Any) -> dict[str, Any]:
    members = module._parameters | module._buffers
    return {name: each for name, each in members.items() if is_lazy(each)}


class LazyModuleMixin:
    """A base, before `Module`, of a layer whose `initialize_parameters` sees its first arguments.

    The layer then becomes a `cls_to_become`, if it has one. Loading a state gives it shapes too.

    >>> layer = rushlight.nn.LazyLinear(3)
    >>> isinstance(layer, rushlight.nn.modules.lazy.LazyModuleMixin)
    True
    """

    cls_to_become: Any = None

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._load_hook = self._register_load_state_dict_pre_hook(self._lazy_load_hook)
        self._initialize_hook = self.register_forward_pre_hook(
            self._infer_parameters, with_kwargs=True
        )

    def _lazy_load_hook(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        for name, own in _uninitialized(self).items():
            if isinstance(given := state_dict.get(prefix + name), Tensor) and not is_lazy(given):
                own.materialize(given.shape)

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Give the uninitialized tensors shapes and values. A subclass defines this.

        >>> layer = rushlight.nn.LazyLinear(3)
        >>> layer.initialize_parameters(rushlight.ones(2, 4))
        >>> layer.weight.shape
        torch.Size([3, 4])
        """
        raise NotImplementedError(f"{type(self).__name__} does not define `initialize_parameters`")

    def has_uninitialized_params(self) -> bool:
        """Say whether any of the layer's own parameters and buffers has no shape yet.

        >>> rushlight.nn.LazyLinear(3).has_uninitialized_params()
        True
        """
        return bool(_uninitialized(self))

    def _infer_parameters(self, module: Any, args: tuple[Any, ...], kwargs: Any = None) -> None:
        module.initialize_parameters(*args, **(kwargs or {}))
        if module.has_uninitialized_params():
            raise RuntimeError(f"{module._get_name()} has not initialized all its tensors")
        for name in "_load_hook", "_initialize_hook":
            vars(module).pop(name).remove()
        if module.cls_to_become is not None:
            module.__class__ = module.cls_to_become


class _Lazy(LazyModuleMixin):
    """It is made with an unknown size of 0, and `_shapes_` says what that size leads to."""

    def _postpone_(self: Any, bias: bool, device: DeviceLike, dtype: DType | None) -> None:
        for name in ("weight", "bias")[: 1 + bool(bias)]:
            setattr(self, name, UninitializedParameter(True, device, dtype))

    def reset_parameters(self: Any) -> None:
        if not self.has_uninitialized_params():
            super().reset_parameters()  # type: ignore[misc]

    @no_grad()
    def initialize_parameters(self: Any, input: Tensor, *args: Any, **kwargs: Any) -> None:
        weight, others = self._shapes_(input)
        if tensors := _uninitialized(self):
            for name, tensor in tensors.items():
                tensor.materialize(weight if name == "weight" else others)
            self.reset_parameters()


class LazyLinear(_Lazy, Linear):
    """A `Linear` that takes `in_features` from its first input.

    >>> layer = rushlight.nn.LazyLinear(3)
    >>> _ = layer(rushlight.ones(2, 4))
    >>> layer
    Linear(in_features=4, out_features=3, bias=True)
    """

    cls_to_become = Linear

    def __init__(
        self,
        out_features: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__(0, out_features, False)
        self._postpone_(bias, device, dtype)

    def _shapes_(self, input: Tensor) -> tuple[Sizes, Sizes]:
        self.in_features = input.size(-1) if is_lazy(self.weight) else self.weight.size(1)
        return (self.out_features, self.in_features), self.out_features


class _LazyConvXdMixin(_Lazy):
    def _shapes_(self: Any, input: Tensor) -> tuple[Sizes, Sizes]:
        check_spatial(input, self._count_)
        self.in_channels = input.size(-1 - self._count_)
        if self.in_channels % self.groups:
            raise ValueError(
                f"groups is {self.groups}, but must divide {self.in_channels} channels"
            )
        whole, split = (self.out_channels, self.in_channels)[:: -1 if self.transposed else 1]
        return (whole, split // self.groups, *self.kernel_size), self.out_channels


class _LazyConvolution(_LazyConvXdMixin):
    def __init__(
        self,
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
        window = kernel_size, stride, padding, dilation
        super().__init__(0, out_channels, *window, groups, False, padding_mode)
        self._postpone_(bias, device, dtype)


class _LazyTransposed(_LazyConvXdMixin):
    def __init__(
        self,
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
        window = kernel_size, stride, padding, output_padding
        super().__init__(0, out_channels, *window, groups, False, dilation, padding_mode)
        self._postpone_(bias, device, dtype)


class LazyConv1d(_LazyConvolution, Conv1d):
    """A `Conv1d` that takes `in_channels` from its first input.

    >>> rushlight.nn.LazyConv1d(4, 1)(rushlight.ones(3, 2)).shape
    torch.Size([4, 2])
    """

    cls_to_become = Conv1d


class LazyConv2d(_LazyConvolution, Conv2d):
    """A `Conv2d` that takes `in_channels` from its first input.

    >>> rushlight.nn.LazyConv2d(4, 1)(rushlight.ones(3, 2, 2)).shape
    torch.Size([4, 2, 2])
    """

    cls_to_become = Conv2d


class LazyConv3d(_LazyConvolution, Conv3d):
    """A `Conv3d` that takes `in_channels` from its first input.

    >>> rushlight.nn.LazyConv3d(4, 1)(rushlight.ones(3, 2, 2, 2)).shape
    torch.Size([4, 2, 2, 2])
    """

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyTransposed, ConvTranspose1d):
    """A `ConvTranspose1d` that takes `in_channels` from its first input.

    >>> rushlight.nn.LazyConvTranspose1d(4, 1)(rushlight.ones(3, 2)).shape
    torch.Size([4, 2])
    """

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyTransposed, ConvTranspose2d):
    """A `ConvTranspose2d` that takes `in_channels` from its first input.

    >>> rushlight.nn.LazyConvTranspose2d(4, 1)(rushlight.ones(3, 2, 2)).shape
    torch.Size([4, 2, 2])
    """

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyTransposed, ConvTranspose3d):
    """A `ConvTranspose3d` that takes `in_channels` from its first input.

    >>> rushlight.nn.LazyConvTranspose3d(4, 1)(rushlight.ones(3, 2, 2, 2)).shape
    torch.Size([4, 2, 2, 2])
    """

    cls_to_become = ConvTranspose3d


class _LazyNormBase(_Lazy):
    _ranks_: Any = property(attrgetter("cls_to_become._ranks_"))

    def __init__(
        self: Any,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(0, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        if affine:
            self._postpone_(bias, device, dtype)
        for name in ("running_mean", "running_var") if track_running_stats else ():
            setattr(self, name, UninitializedBuffer(False, device, dtype))

    def _shapes_(self: Any, input: Tensor) -> tuple[Sizes, Sizes]:
        self._check_input_dim(input)
        is_unbatched = isinstance(self, _InstanceNorm) and input.ndim < self._ranks_[-1]
        self.num_features = input.size(0 if is_unbatched else 1)
        return self.num_features, self.num_features


class LazyBatchNorm1d(_LazyNormBase, _BatchNorm):
    """A `BatchNorm1d` that takes `num_features` from its first input.

    >>> layer = rushlight.nn.LazyBatchNorm1d()
    >>> layer(rushlight.ones(2, 3, 2)).size(1), layer.num_features
    (3, 3)
    """

    cls_to_become = BatchNorm1d


class LazyBatchNorm2d(_LazyNormBase, _BatchNorm):
    """A `BatchNorm2d` that takes `num_features` from its first input.

    >>> layer = rushlight.nn.LazyBatchNorm2d()
    >>> layer(rushlight.ones(2, 3, 2, 2)).size(1), layer.num_features
    (3, 3)
    """

    cls_to_become = BatchNorm2d


class LazyBatchNorm3d(_LazyNormBase, _BatchNorm):
    """A `BatchNorm3d` that takes `num_features` from its first input.

    >>> layer = rushlight.nn.LazyBatchNorm3d()
    >>> layer(rushlight.ones(2, 3, 2, 2, 2)).size(1), layer.num_features
    (3, 3)
    """

    cls_to_become = BatchNorm3d


class LazyInstanceNorm1d(_LazyNormBase, _InstanceNorm):
    """A `InstanceNorm1d` that takes `num_features` from its first input.

    >>> layer = rushlight.nn.LazyInstanceNorm1d()
    >>> layer(rushlight.ones(2, 3, 2)).size(1), layer.num_features
    (3, 3)
    """

    cls_to_become = InstanceNorm1d


class LazyInstanceNorm2d(_LazyNormBase, _InstanceNorm):
    """A `InstanceNorm2d` that takes `num_features` from its first input.

    >>> layer = rushlight.nn.LazyInstanceNorm2d()
    >>> layer(rushlight.ones(2, 3, 2, 2)).size(1), layer.num_features
    (3, 3)
    """

    cls_to_become = InstanceNorm2d


class LazyInstanceNorm3d(_LazyNormBase, _InstanceNorm):
    """A `InstanceNorm3d` that takes `num_features` from its first input.

    >>> layer = rushlight.nn.LazyInstanceNorm3d()
    >>> layer(rushlight.ones(2, 3, 2, 2, 2)).size(1), layer.num_features
    (3, 3)
    """

    cls_to_become = InstanceNorm3d

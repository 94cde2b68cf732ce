"""Normalisation layers."""

from __future__ import annotations

from typing import Any

from .._core import dtypes, layout
from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._ops.creation import ones, zeros
from .._ops.nn import normalization
from .._ops.nn.common import Sizes
from .._tensor import Tensor
from .initializers import initialize
from .module import Module
from .weighted import Weighted, add_parameters


class _Norm(Weighted):
    def _create_affine_(
        self, shape: Sizes, affine: bool, bias: bool, device: DeviceLike, dtype: DType | None
    ) -> None:
        weight = shape if affine else None
        self._create_(device, dtype, weight=weight, bias=weight if bias else None)

    def reset_parameters(self) -> None:
        initialize("ones_", self.weight)
        initialize("zeros_", self._parameters.get("bias"))

    def _describe_(self, sizes: str) -> str:
        return f"{sizes}, {super().extra_repr()}"


class LayerNorm(_Norm):
    """Applies `functional.layer_norm`.

    >>> rushlight.nn.LayerNorm(2)(rushlight.tensor([1.0, 5.0]))
    tensor([-1.0000,  1.0000], grad_fn=<LayerNormBackward0>)
    """

    _shown_ = ("eps", "elementwise_affine")

    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = layout.integers(normalized_shape)
        self.eps, self.elementwise_affine = eps, elementwise_affine
        self._create_affine_(self.normalized_shape, elementwise_affine, bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        shape = self.normalized_shape
        return normalization.layer_norm(input, shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self._describe_(str(self.normalized_shape))}, bias={self.bias is not None}"


class RMSNorm(_Norm):
    """Applies `functional.rms_norm`.

    >>> rushlight.nn.RMSNorm(2)(rushlight.tensor([3.0, 4.0]))
    tensor([0.8485, 1.1314], grad_fn=<RmsNormBackward0>)
    """

    _shown_ = ("eps", "elementwise_affine")

    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = layout.integers(normalized_shape)
        self.eps, self.elementwise_affine = eps, elementwise_affine
        self._create_(device, dtype, weight=self.normalized_shape if elementwise_affine else None)

    def forward(self, x: Tensor) -> Tensor:
        return normalization.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return self._describe_(str(self.normalized_shape))


class GroupNorm(_Norm):
    """Applies `functional.group_norm`.

    >>> rushlight.nn.GroupNorm(1, 2)(rushlight.tensor([[1.0, 5.0]]))
    tensor([[-1.0000,  1.0000]], grad_fn=<GroupNormBackward0>)
    """

    _shown_ = ("eps", "affine")

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(f"num_groups is {num_groups}, but must divide {num_channels} channels")
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine
        self._create_affine_(num_channels, affine, bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return normalization.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        sizes = f"{self.num_groups}, {self.num_channels}"
        return f"{self._describe_(sizes)}, bias={self.bias is not None}"


class _NormBase(_Norm):
    _shown_ = ("eps", "momentum", "affine")
    _ranks_: tuple[int, ...] = (2, 3, 4, 5)
    _version = 2

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        shape = num_features if affine else None
        add_parameters(self, device, dtype, weight=shape, bias=shape if bias else None)
        statistics = {
            "running_mean": zeros(num_features, device=device, dtype=dtype),
            "running_var": ones(num_features, device=device, dtype=dtype),
            "num_batches_tracked": zeros((), device=device, dtype=dtypes.int64),
        }
        for name, tensor in statistics.items():
            self.register_buffer(name, tensor if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget the batches that have been seen.

        >>> layer = rushlight.nn.BatchNorm1d(1)
        >>> _ = layer(rushlight.tensor([[1.0], [5.0]]))
        >>> layer.reset_running_stats()
        >>> layer.running_mean
        tensor([0.])
        """
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()

    def _match_(
        self, state: dict[str, Any], prefix: str, notes: dict[str, Any], *findings: list[str]
    ) -> dict[str, Tensor]:
        """The counter came with version 2, so a state that is older or does not say may lack it."""
        counter = self._buffers.get("num_batches_tracked")
        if (notes.get("version") or 1) < 2 and self.track_running_stats and counter is not None:
            state.setdefault(prefix + "num_batches_tracked", counter)
        return super()._match_(state, prefix, notes, *findings)

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._ranks_:
            wanted = " or ".join(f"{rank}-d" for rank in self._ranks_)
            raise ValueError(f"the input has shape {list(input.shape)}, but it must be {wanted}")

    def extra_repr(self) -> str:
        rest = f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        return f"{self._describe_(str(self.num_features))}, {rest}"


class _BatchNorm(_NormBase):
    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, variance, momentum = self.running_mean, self.running_var, self.momentum or 0.0
        if self.training and self.track_running_stats:
            self.num_batches_tracked.add_(1)
            if self.momentum is None:  # Every batch so far counts equally.
                momentum = 1 / int(self.num_batches_tracked)
        elif self.training:
            mean = variance = None
        return self._normalize_(input, mean, variance, momentum)

    def _normalize_(self, input: Tensor, mean: Any, variance: Any, momentum: float) -> Tensor:
        training = self.training or mean is None
        return normalization.batch_norm(
            input, mean, variance, self.weight, self.bias, training, momentum, self.eps
        )


class BatchNorm1d(_BatchNorm):
    """Applies `functional.batch_norm` to vectors or signals, and keeps its running statistics.

    >>> rushlight.nn.BatchNorm1d(1)(rushlight.tensor([[1.0], [5.0]])).flatten()
    tensor([-1.0000,  1.0000], grad_fn=<FlattenBackward0>)
    """

    _ranks_ = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Applies `functional.batch_norm` to images, and keeps its running statistics.

    >>> rushlight.nn.BatchNorm2d(1)(rushlight.tensor([[[[1.0, 5.0]]]]))
    tensor([[[[-1.0000,  1.0000]]]], grad_fn=<BatchNormBackward0>)
    """

    _ranks_ = (4,)


class BatchNorm3d(_BatchNorm):
    """Applies `functional.batch_norm` to volumes, and keeps its running statistics.

    >>> rushlight.nn.BatchNorm3d(1)(rushlight.tensor([[[[[1.0, 5.0]]]]]))
    tensor([[[[[-1.0000,  1.0000]]]]], grad_fn=<BatchNormBackward0>)
    """

    _ranks_ = (5,)


class SyncBatchNorm(_BatchNorm):
    """A batch norm that, in training, takes its statistics over all the ranks of a process group.

    >>> rushlight.nn.SyncBatchNorm(3)(rushlight.ones(2, 3, 4)).shape
    torch.Size([2, 3, 4])
    """

    _ranks_ = tuple(range(2, 65))

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: object = None,
        device: DeviceLike = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        settings = eps, momentum, affine, track_running_stats
        super().__init__(num_features, *settings, device, dtype, bias=bias)
        self.process_group: Any = process_group

    def _normalize_(self, input: Tensor, mean: Any, variance: Any, momentum: float) -> Tensor:
        from .._distributed import groups, statistics

        group = self.process_group
        if not (self.training and groups.is_initialized() and groups.get_world_size(group) > 1):
            return super()._normalize_(input, mean, variance, momentum)
        if input.shape[1] != self.num_features:
            raise RuntimeError(
                f"the input has {input.shape[1]} channels, but must have {self.num_features}"
            )
        return statistics.batch_norm_across(
            input, (mean, variance), self.weight, self.bias, momentum, self.eps, group
        )

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: object = None) -> Module:
        """Put one of these, with the same tensors, in place of every batch norm.

        >>> type(rushlight.nn.SyncBatchNorm.convert_sync_batchnorm(rushlight.nn.BatchNorm2d(3)))
        <class 'rushlight.nn.SyncBatchNorm'>
        """
        made = module
        if isinstance(module, _BatchNorm):
            settings = module.eps, module.momentum, module.affine, module.track_running_stats
            made = SyncBatchNorm(module.num_features, *settings, process_group)
            for name in *made._parameters, *made._buffers, "training":
                setattr(made, name, getattr(module, name))
        for name, child in module.named_children():
            made.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return made


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        settings = eps, momentum, affine, track_running_stats
        super().__init__(num_features, *settings, device, dtype, bias=bias)

    def _match_(
        self, state: dict[str, Any], prefix: str, notes: dict[str, Any], *findings: list[str]
    ) -> dict[str, Tensor]:
        """Refuse statistics from before there were versions, when the default was to use them."""
        is_unused = notes.get("version") is None and not self.track_running_stats
        for key in prefix + "running_mean", prefix + "running_var":
            if is_unused and state.pop(key, None) is not None:
                *_, problems = findings
                problems.append(f"{key!r} needs a layer with track_running_stats=True")
        return super()._match_(state, prefix, notes, *findings)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        is_batched = input.ndim == self._ranks_[-1]
        if self.affine and (channels := input.size(int(is_batched))) != self.num_features:
            raise ValueError(
                f"the input has {channels} channels, but must have {self.num_features}"
            )
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        settings = self.training or not self.track_running_stats, self.momentum or 0.0, self.eps
        batch = normalization.instance_norm(
            input if is_batched else input[None], *tensors, *settings
        )
        return batch if is_batched else batch[0]


class InstanceNorm1d(_InstanceNorm):
    """Applies `functional.instance_norm` to signals.

    >>> rushlight.nn.InstanceNorm1d(1)(rushlight.tensor([[1.0, 5.0]]))
    tensor([[-1.0000,  1.0000]])
    """

    _ranks_ = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Applies `functional.instance_norm` to images.

    >>> rushlight.nn.InstanceNorm2d(1)(rushlight.tensor([[[1.0, 5.0]]]))
    tensor([[[-1.0000,  1.0000]]])
    """

    _ranks_ = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """Applies `functional.instance_norm` to volumes.

    >>> rushlight.nn.InstanceNorm3d(1)(rushlight.tensor([[[[1.0, 5.0]]]]))
    tensor([[[[-1.0000,  1.0000]]]])
    """

    _ranks_ = (4, 5)


class _ResponseNorm(Module):
    _shown_ = ("alpha", "beta", "k")

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__()
        self.size = size
        self.alpha = alpha
        self.beta = beta
        self.k = k

    def forward(self, input: Tensor) -> Tensor:
        return normalization.local_response_norm(input, self.size, self.alpha, self.beta, self.k)

    def extra_repr(self) -> str:
        return f"{self.size}, {super().extra_repr()}"


class LocalResponseNorm(_ResponseNorm):
    """Applies `functional.local_response_norm`.

    >>> rushlight.nn.LocalResponseNorm(1, 1, 1)(rushlight.full((1, 1, 1), 2.0))
    tensor([[[0.4000]]])
    """


class CrossMapLRN2d(_ResponseNorm):
    """`LocalResponseNorm`, under the name that it once had for images.

    >>> rushlight.nn.CrossMapLRN2d(1, 1, 1)(rushlight.full((1, 1, 1, 1), 2.0))
    tensor([[[[0.4000]]]])
    """

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1) -> None:
        super().__init__(size, alpha, beta, k)

"""Layers that multiply by a weight, and what all layers with weights share."""

from __future__ import annotations

import math

from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._ops.creation import empty
from .._ops.nn import layers, rarer_layers
from .._ops.nn.common import Sizes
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


class Bilinear(Weighted):
    """Applies `functional.bilinear`.

    >>> rushlight.nn.Bilinear(4, 5, 3)(rushlight.ones(2, 4), rushlight.ones(2, 5)).shape
    torch.Size([2, 3])
    """

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.in1_features, self.in2_features = in1_features, in2_features
        self.out_features, shape = out_features, (out_features, in1_features, in2_features)
        self._create_(device, dtype, weight=shape, bias=out_features if bias else None)

    def reset_parameters(self) -> None:
        if self.in1_features < 1:
            raise ValueError(f"in1_features is {self.in1_features}, but it must be positive")
        bound = 1 / math.sqrt(self.in1_features)
        initialize("uniform_", self.weight, -bound, bound)
        initialize("uniform_", self.bias, -bound, bound)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return rarer_layers.bilinear(input1, input2, self.weight, self.bias)

    def extra_repr(self) -> str:
        inputs = f"in1_features={self.in1_features}, in2_features={self.in2_features}"
        return f"{inputs}, out_features={self.out_features}, bias={self.bias is not None}"


def changed_settings(module: Module, **defaults: object) -> str:
    """List those of these settings that the module has, where they are not the default."""
    settings = {name: getattr(module, name, default) for name, default in defaults.items()}
    return "".join(f", {name}={own}" for name, own in settings.items() if own != defaults[name])

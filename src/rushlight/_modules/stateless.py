"""Activations, and the other simple layers that have settings but no tensors."""

from __future__ import annotations

from typing import Any

from .._ops.nn import activations
from .._tensor import Tensor
from .module import Module


class Identity(Module):
    """Returns its input, and ignores any settings.

    >>> rushlight.nn.Identity()(rushlight.ones(1))
    tensor([1.])
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class _Activation(Module):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def extra_repr(self) -> str:
        return ", ".join(filter(None, [super().extra_repr(), "inplace=True" * self.inplace]))


class ReLU(_Activation):
    """Applies `functional.relu`.

    >>> rushlight.nn.ReLU()(rushlight.tensor([-1.0, 2.0]))
    tensor([0., 2.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return activations.relu(input, self.inplace)


class LeakyReLU(_Activation):
    """Applies `functional.leaky_relu`.

    >>> rushlight.nn.LeakyReLU(0.5)(rushlight.tensor([-2.0, 2.0]))
    tensor([-1.,  2.])
    """

    _shown = ("negative_slope",)

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.negative_slope = negative_slope

    def forward(self, input: Tensor) -> Tensor:
        return activations.leaky_relu(input, self.negative_slope, self.inplace)


class SiLU(_Activation):
    """Applies `functional.silu`.

    >>> rushlight.nn.SiLU()(rushlight.ones(1))
    tensor([0.7311])
    """

    def forward(self, input: Tensor) -> Tensor:
        return activations.silu(input, self.inplace)


class GELU(Module):
    """Applies `functional.gelu`.

    >>> rushlight.nn.GELU()(rushlight.ones(1))
    tensor([0.8413])
    """

    _shown = ("approximate",)

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def forward(self, input: Tensor) -> Tensor:
        return activations.gelu(input, self.approximate)


class Tanh(Module):
    """Applies `tanh`.

    >>> rushlight.nn.Tanh()(rushlight.ones(1))
    tensor([0.7616])
    """

    def forward(self, input: Tensor) -> Tensor:
        return input.tanh()


class Sigmoid(Module):
    """Applies `sigmoid`.

    >>> rushlight.nn.Sigmoid()(rushlight.zeros(1))
    tensor([0.5000])
    """

    def forward(self, input: Tensor) -> Tensor:
        return input.sigmoid()


class Softmax(Module):
    """Applies `functional.softmax`.

    >>> rushlight.nn.Softmax(-1)(rushlight.zeros(2))
    tensor([0.5000, 0.5000])
    """

    _shown = ("dim",)

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return activations.softmax(input, self.dim)


class Dropout(Module):
    """Applies `functional.dropout` while the module is training.

    >>> rushlight.nn.Dropout(1.0)(rushlight.ones(2))
    tensor([0., 0.])
    """

    _shown = ("p", "inplace")

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        activations.check_probability(p)
        self.p, self.inplace = p, inplace

    def forward(self, input: Tensor) -> Tensor:
        return activations.dropout(input, self.p, self.training, self.inplace)


class Flatten(Module):
    """Merges a range of dimensions: by default, all but the batch.

    >>> rushlight.nn.Flatten()(rushlight.ones(2, 3, 4)).shape
    torch.Size([2, 12])
    """

    _shown = ("start_dim", "end_dim")

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)


class Softplus(Module):
    """Applies `functional.softplus`.

    >>> rushlight.nn.Softplus()(rushlight.zeros(1))
    tensor([0.6931])
    """

    _shown = ("beta", "threshold")

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__()
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Tensor) -> Tensor:
        return activations.softplus(input, self.beta, self.threshold)


class ELU(_Activation):
    """Applies `functional.elu`.

    >>> rushlight.nn.ELU()(rushlight.tensor([-1.0, 2.0]))
    tensor([-0.6321,  2.0000])
    """

    _shown = ("alpha",)

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha

    def forward(self, input: Tensor) -> Tensor:
        return activations.elu(input, self.alpha, self.inplace)


class ReLU6(_Activation):
    """Applies `functional.relu6`.

    >>> rushlight.nn.ReLU6()(rushlight.tensor([-1.0, 7.0]))
    tensor([0., 6.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return activations.relu6(input, self.inplace)

"""Activations, as modules."""

from __future__ import annotations

from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._ops.nn import activations, dropping, thresholds
from .._ops.nn.common import check_spatial
from .._tensor import Tensor
from .initializers import initialize
from .module import Module
from .weighted import Weighted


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

    _shown_ = ("negative_slope",)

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

    _shown_ = ("approximate",)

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

    _shown_ = ("dim",)

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return activations.softmax(input, self.dim)


class Softplus(Module):
    """Applies `functional.softplus`.

    >>> rushlight.nn.Softplus()(rushlight.zeros(1))
    tensor([0.6931])
    """

    _shown_ = ("beta", "threshold")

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

    _shown_ = ("alpha",)

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha

    def forward(self, input: Tensor) -> Tensor:
        return activations.elu(input, self.alpha, self.inplace)


class CELU(_Activation):
    """Applies `functional.celu`.

    >>> rushlight.nn.CELU()(rushlight.tensor([-1.0, 2.0]))
    tensor([-0.6321,  2.0000])
    """

    _shown_ = ("alpha",)

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha

    def forward(self, input: Tensor) -> Tensor:
        return activations.celu(input, self.alpha, self.inplace)


class SELU(_Activation):
    """Applies `functional.selu`.

    >>> rushlight.nn.SELU()(rushlight.tensor([-1.0, 2.0]))
    tensor([-1.1113,  2.1014])
    """

    def forward(self, input: Tensor) -> Tensor:
        return activations.selu(input, self.inplace)


class Mish(_Activation):
    """Applies `functional.mish`.

    >>> rushlight.nn.Mish()(rushlight.tensor([-1.0, 2.0]))
    tensor([-0.3034,  1.9440])
    """

    def forward(self, input: Tensor) -> Tensor:
        return activations.mish(input, self.inplace)


class Hardswish(_Activation):
    """Applies `functional.hardswish`.

    >>> rushlight.nn.Hardswish()(rushlight.tensor([-1.0, 2.0]))
    tensor([-0.3333,  1.6667])
    """

    def forward(self, input: Tensor) -> Tensor:
        return activations.hardswish(input, self.inplace)

    def extra_repr(self) -> str:
        return ""


class Hardsigmoid(_Activation):
    """Applies `functional.hardsigmoid`.

    >>> rushlight.nn.Hardsigmoid()(rushlight.tensor([-1.0, 2.0]))
    tensor([0.3333, 0.8333])
    """

    def forward(self, input: Tensor) -> Tensor:
        return activations.hardsigmoid(input, self.inplace)

    def extra_repr(self) -> str:
        return ""


class Hardtanh(_Activation):
    """Applies `functional.hardtanh`.

    >>> rushlight.nn.Hardtanh()(rushlight.tensor([-1.0, 2.0]))
    tensor([-1.,  1.])
    """

    _shown_: tuple[str, ...] = ("min_val", "max_val")

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.min_val = min_val
        self.max_val = max_val

    def forward(self, input: Tensor) -> Tensor:
        return activations.hardtanh(input, self.min_val, self.max_val, self.inplace)


class ReLU6(Hardtanh):
    """Applies `functional.relu6`.

    >>> rushlight.nn.ReLU6()(rushlight.tensor([-1.0, 7.0]))
    tensor([0., 6.])
    """

    _shown_ = ()

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(0.0, 6.0, inplace)


class Threshold(_Activation):
    """Applies `functional.threshold`.

    >>> rushlight.nn.Threshold(0, 9)(rushlight.tensor([-1.0, 2.0]))
    tensor([9., 2.])
    """

    _shown_ = ("threshold", "value")

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.threshold = threshold
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return thresholds.threshold(input, self.threshold, self.value, self.inplace)


class LogSigmoid(Module):
    """Applies `functional.logsigmoid`.

    >>> rushlight.nn.LogSigmoid()(rushlight.tensor([-1.0, 2.0]))
    tensor([-1.3133, -0.1269])
    """

    def forward(self, input: Tensor) -> Tensor:
        return activations.logsigmoid(input)


class Softsign(Module):
    """Applies `functional.softsign`.

    >>> rushlight.nn.Softsign()(rushlight.tensor([-1.0, 2.0]))
    tensor([-0.5000,  0.6667])
    """

    def forward(self, input: Tensor) -> Tensor:
        return activations.softsign(input)


class GLU(Module):
    """Applies `functional.glu`.

    >>> rushlight.nn.GLU()(rushlight.tensor([-1.0, 2.0]))
    tensor([-0.8808])
    """

    _shown_ = ("dim",)

    def __init__(self, dim: int = -1) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return activations.glu(input, self.dim)


class LogSoftmax(Module):
    """Applies `functional.log_softmax`.

    >>> rushlight.nn.LogSoftmax(0)(rushlight.tensor([-1.0, 2.0]))
    tensor([-3.0486, -0.0486])
    """

    _shown_ = ("dim",)

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return activations.log_softmax(input, self.dim)


class PReLU(Weighted):
    """Applies `functional.prelu`, with slopes that start as `init`.

    >>> rushlight.nn.PReLU()(rushlight.tensor([-1.0, 2.0]))
    tensor([-0.2500,  2.0000], grad_fn=<PreluBackward0>)
    """

    _shown_ = ("num_parameters",)

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.num_parameters, self.init = num_parameters, init
        self._create_(device, dtype, weight=num_parameters)

    def reset_parameters(self) -> None:
        initialize("constant_", self.weight, self.init)

    def forward(self, input: Tensor) -> Tensor:
        return activations.prelu(input, self.weight)


class RReLU(_Activation):
    """Applies `functional.rrelu`, whose slopes are random while the module is training.

    >>> rushlight.nn.RReLU(0.25, 0.75).eval()(rushlight.tensor([-4.0, 2.0]))
    tensor([-2.,  2.])
    """

    _shown_ = ("lower", "upper")

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.lower, self.upper = lower, upper

    def forward(self, input: Tensor) -> Tensor:
        return dropping.rrelu(input, self.lower, self.upper, self.training, self.inplace)


class _Shrink(Module):
    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd

    def extra_repr(self) -> str:
        return str(self.lambd)


class Hardshrink(_Shrink):
    """Applies `functional.hardshrink`.

    >>> rushlight.nn.Hardshrink()(rushlight.tensor([0.25, -2.0]))
    tensor([ 0., -2.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return thresholds.hardshrink(input, self.lambd)


class Softshrink(_Shrink):
    """Applies `functional.softshrink`.

    >>> rushlight.nn.Softshrink()(rushlight.tensor([0.25, -2.0]))
    tensor([ 0.0000, -1.5000])
    """

    def forward(self, input: Tensor) -> Tensor:
        return thresholds.softshrink(input, self.lambd)


class Tanhshrink(Module):
    """Applies `functional.tanhshrink`.

    >>> rushlight.nn.Tanhshrink()(rushlight.ones(1))
    tensor([0.2384])
    """

    def forward(self, input: Tensor) -> Tensor:
        return thresholds.tanhshrink(input)


class Softmin(Module):
    """Applies `functional.softmin`.

    >>> rushlight.nn.Softmin(0)(rushlight.tensor([0.0, 99.0])).round()
    tensor([1., 0.])
    """

    _shown_ = ("dim",)

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return activations.softmin(input, self.dim)


class Softmax2d(Module):
    """Applies `functional.softmax` to the channels of each of an image's pixels.

    >>> rushlight.nn.Softmax2d()(rushlight.zeros(2, 1, 1)).flatten()
    tensor([0.5000, 0.5000])
    """

    def forward(self, input: Tensor) -> Tensor:
        check_spatial(input, 2, ValueError)
        return activations.softmax(input, -3)

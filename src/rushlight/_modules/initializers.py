"""Ways to fill a weight. Each writes to its tensor and returns it."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

from .._autograd.modes import no_grad
from .._ops.checks import check_choice
from .._ops.linalg.orthogonal import qr
from .._ops.precision import widen
from .._ops.random import Generator
from .._prims import warn
from .._tensor import Tensor

_UNIT_GAINS = (
    "linear",
    "sigmoid",
    *(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in "123"),
)
_GAINS = dict.fromkeys(_UNIT_GAINS, 1.0) | {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 0.75}


def initialize(name: str, tensor: Tensor | None, *args: float, **options: float) -> None:
    """Fill a layer's tensor, if it has one, with whatever `nn.init` now has under this name.

    Libraries replace the functions there, to skip or to change how every layer starts.
    """
    if tensor is not None:
        getattr(sys.modules["rushlight.nn.init"], name)(tensor, *args, **options)


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the scale that makes up for an activation. `param` is a leaky ReLU's slope.

    >>> rushlight.nn.init.calculate_gain("selu")
    0.75
    """
    check_choice("nonlinearity", nonlinearity, (*_GAINS, "leaky_relu"))
    slope = 0.01 if param is None else param
    return _GAINS.get(nonlinearity, math.sqrt(2 / (1 + slope**2)))


def fans(tensor: Tensor) -> tuple[int, int]:
    """Return how many inputs each output of a weight has, and how many outputs each input.

    >>> rushlight.nn.init._calculate_fan_in_and_fan_out(rushlight.empty(4, 2, 3))
    (6, 12)
    """
    if tensor.ndim < 2:
        raise ValueError(f"the weight has shape {list(tensor.shape)}, but it must be at least 2-d")
    outputs, inputs, *kernel = tensor.shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


@no_grad()
def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with one value.

    >>> rushlight.nn.init.constant_(rushlight.empty(2), 3)
    tensor([3., 3.])
    """
    return tensor.fill_(val)


@no_grad()
def zeros_(tensor: Tensor) -> Tensor:
    """Fill with zeros.

    >>> rushlight.nn.init.zeros_(rushlight.empty(2))
    tensor([0., 0.])
    """
    return tensor.zero_()


@no_grad()
def ones_(tensor: Tensor) -> Tensor:
    """Fill with ones.

    >>> rushlight.nn.init.ones_(rushlight.empty(2))
    tensor([1., 1.])
    """
    return tensor.fill_(1)


@no_grad()
def eye_(tensor: Tensor) -> Tensor:
    """Make a matrix the identity.

    >>> rushlight.nn.init.eye_(rushlight.empty(1, 2))
    tensor([[1., 0.]])
    """
    if tensor.ndim != 2:
        raise ValueError(f"eye_: the tensor has shape {list(tensor.shape)}, but it must be 2-d")
    tensor.zero_().diagonal().fill_(1)
    return tensor


@no_grad()
def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Make a convolution's weight pass as many of its input channels through as it can.

    >>> rushlight.nn.init.dirac_(rushlight.empty(1, 1, 3))
    tensor([[[0., 1., 0.]]])
    """
    if tensor.ndim not in (3, 4, 5) or len(tensor) % groups:
        raise ValueError(
            f"dirac_: the tensor has shape {list(tensor.shape)}, but it must be 3-d to 5-d, with a "
            f"first size that {groups} groups divide"
        )
    centres = tensor.zero_()[(..., *[size // 2 for size in tensor.shape[2:]])]
    centres.unflatten(0, (groups, -1)).diagonal(0, 1, 2).fill_(1)
    return tensor


@no_grad()
def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Draw a matrix with orthogonal rows or columns of length `gain`. Later dimensions are merged.

    >>> rushlight.nn.init.orthogonal_(rushlight.empty(2, 5)).norm(dim=1).round(decimals=3)
    tensor([1., 1.])
    """
    fans(tensor)
    draws = widen(tensor).flatten(1)
    draws = draws.new_empty(draws.shape).normal_(generator=generator)
    is_wide = draws.size(0) < draws.size(1)
    basis, triangle = qr(draws.T if is_wide else draws)
    basis = basis * triangle.diagonal().sign() * gain  # These signs make the distribution uniform.
    return tensor.copy_((basis.T if is_wide else basis).reshape(tensor.shape))


@no_grad()
def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw uniformly from `a` to `b`.

    >>> rushlight.nn.init.uniform_(rushlight.empty(2), 3, 4).floor()
    tensor([3., 3.])
    """
    return tensor.uniform_(a, b, generator=generator)


@no_grad()
def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw from a normal distribution.

    >>> rushlight.nn.init.normal_(rushlight.empty(2), 5, 0.02).round()
    tensor([5., 5.])
    """
    return tensor.normal_(mean, std, generator=generator)


@no_grad()
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draw from the part of a normal distribution that lies from `a` to `b`.

    >>> rushlight.nn.init.trunc_normal_(rushlight.empty(100)).abs().max() <= 2
    tensor(True)
    """
    spread = std * math.sqrt(2)
    low, high = (math.erf((bound - mean) / spread) for bound in (a, b))
    if a < b and max(low, -high) > 1 - 1e-10:
        raise ValueError(f"trunc_normal_: {a} to {b} is too far into the tail to sample accurately")
    # A narrower type would draw an end of the range often enough to leave outliers.
    levels = tensor.double().new_empty(tensor.shape).uniform_(low, high, generator=generator)
    return tensor.copy_((levels.erfinv() * spread + mean).clamp(a, b))


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(fans(tensor)), 1))


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    check_choice("mode", mode.lower(), ("fan_in", "fan_out"))
    return fans(tensor)[mode.lower() == "fan_out"]


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    return calculate_gain(nonlinearity, a) / math.sqrt(max(_calculate_correct_fan(tensor, mode), 1))


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw uniformly, with a variance of `2 * gain ** 2 / (fan_in + fan_out)`.

    >>> rushlight.nn.init.xavier_uniform_(rushlight.empty(100, 100)).std().round(decimals=2)
    tensor(0.1000)
    """
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw normally, with a variance of `2 * gain ** 2 / (fan_in + fan_out)`.

    >>> rushlight.nn.init.xavier_normal_(rushlight.empty(100, 100)).std().round(decimals=2)
    tensor(0.1000)
    """
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw uniformly, with a variance of `gain ** 2 / fan`.

    >>> rushlight.nn.init.kaiming_uniform_(rushlight.empty(100, 200)).std().round(decimals=2)
    tensor(0.1000)
    """
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw normally, with a variance of `gain ** 2 / fan`.

    >>> rushlight.nn.init.kaiming_normal_(rushlight.empty(100, 200)).std().round(decimals=2)
    tensor(0.1000)
    """
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


@no_grad()
def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Draw a matrix normally, and make a share of each column zero, in random places.

    >>> rushlight.nn.init.sparse_(rushlight.empty(10, 2), 0.7).count_nonzero(0)
    tensor([3, 3])
    """
    if tensor.ndim != 2:
        raise ValueError(f"sparse_: the tensor has shape {list(tensor.shape)}, but it must be 2-d")
    order = tensor.double().new_empty(tensor.shape).uniform_(generator=generator).argsort(0)
    zeros = order[: math.ceil(sparsity * len(tensor))]
    return tensor.normal_(0, std, generator=generator).scatter_(0, zeros, 0)


def _deprecated(fill: Callable[..., Tensor]) -> Callable[..., Tensor]:
    name = fill.__name__.removesuffix("_")

    def older(*args: Any, **kwargs: Any) -> Tensor:
        warn(f"nn.init.{name} is deprecated; use nn.init.{name}_", FutureWarning)
        return fill(*args, **kwargs)

    older.__name__ = older.__qualname__ = name
    older.__doc__ = f"""Do `{name}_`, with a warning that this name is deprecated.

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore"):
    ...     rushlight.nn.init.constant(rushlight.empty(1), 3)
    tensor([3.])
    """
    return older


constant = _deprecated(constant_)
dirac = _deprecated(dirac_)
eye = _deprecated(eye_)
kaiming_normal = _deprecated(kaiming_normal_)
kaiming_uniform = _deprecated(kaiming_uniform_)
normal = _deprecated(normal_)
orthogonal = _deprecated(orthogonal_)
sparse = _deprecated(sparse_)
uniform = _deprecated(uniform_)
xavier_normal = _deprecated(xavier_normal_)
xavier_uniform = _deprecated(xavier_uniform_)

"""Activations. Most are one primitive, so that they round once."""

from __future__ import annotations

import math

from ..._core import layout
from ..._core.dtypes import DType
from ..._dispatch import in_place, op
from ..._kernel import arithmetic, maths
from ..._kernel.builder import Value, fma, minimum, where
from ..._kernel.primitives import Primitive
from ..._prims import Tensor, apply, cast, composite, warn
from ..._prims.derivatives import zero
from ..checks import check_choice, check_floating
from ..elementwise.selection import ZERO_UP_TO
from ..elementwise.special_functions import normal_density
from ..precision import widen
from .common import along, check_operand_dtypes, deliver, float_primitive

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805
_GELU_LINEAR = 2.0 * math.sqrt(2.0 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


def _activate(primitive: Primitive, input: Tensor, *numbers: float, inplace: bool) -> Tensor:
    check_floating(input._spec.dtype)
    return deliver(apply(primitive, input, *map(float, numbers)), input, inplace)


def _log1p_exp_nonpositive(x: Value) -> Value:
    return maths.log1p(maths.exp_nonpositive(-abs(x)))


def _ramp(x: Value) -> Value:
    return arithmetic.minimum(arithmetic.maximum(x + 3.0, x.like(0.0)), x.like(6.0))


def _of_leaked(grad: Tensor, y: Tensor, z: Tensor | float) -> Tensor:
    return apply(_leak, grad, y, z)


@float_primitive(
    _of_leaked,
    zero,
    lambda grad, x, y: (grad * x).masked_fill(y > 0, 0),
    cost=3,
)
def _leak(value: Value, x: Value, slope: Value) -> Value:
    """Scale a value unless `x` is positive."""
    return where(x > 0.0, value, value * slope)


@float_primitive(
    lambda grad, x, y: apply(_leak, grad, x, y),
    lambda grad, x: grad * x.masked_fill(x > 0, 0),
    cost=3,
)
def _leaky_relu(x: Value, slope: Value) -> Value:
    return where(x > 0.0, x, x * slope)


@float_primitive(
    lambda grad, x, y, z: grad * (x.clamp(max=0).exp() * z).masked_fill(x > 0, y), cost=24
)
def _elu(x: Value, above: Value, below: Value) -> Value:
    return where(x > 0.0, x * above, maths.expm1(x) * below)


@float_primitive(lambda grad, x, y: grad * (x.clamp(max=0) / y).exp(), cost=28)
def _celu(x: Value, alpha: Value) -> Value:
    return where(x > 0.0, x, maths.expm1(x / alpha) * alpha)


def _of_gelu(grad: Tensor, x: Tensor) -> Tensor:
    return grad * (((x * math.sqrt(0.5)).erf() + 1) * 0.5 + x * normal_density(x))


@float_primitive(_of_gelu, cost=24)
def _gelu(x: Value) -> Value:
    return x * 0.5 * (1.0 + maths.erf(x * math.sqrt(0.5)))


def _slope_of_gated(gate: Tensor, rise: Tensor) -> Tensor:
    """Return the derivative of `x * sigmoid(u)`, given that sigmoid and `x * du/dx`."""
    return gate * (1 + rise * (1 - gate))


def _of_gelu_tanh(grad: Tensor, x: Tensor) -> Tensor:
    cubic = x * x * _GELU_CUBIC
    gate = (x * (cubic + _GELU_LINEAR)).sigmoid()
    return grad * _slope_of_gated(gate, x * (cubic * 3 + _GELU_LINEAR))


@float_primitive(_of_gelu_tanh, cost=24)
def _gelu_tanh(x: Value) -> Value:
    # (1 + tanh(y)) / 2 is sigmoid(2 y), which is cheaper and does not cancel.
    return x * maths.sigmoid(x * fma(x * x, _GELU_CUBIC, _GELU_LINEAR))


@float_primitive(lambda grad, x: grad * _slope_of_gated(x.sigmoid(), x), cost=22)
def _silu(x: Value) -> Value:
    return x * maths.sigmoid(x)


def _of_mish(grad: Tensor, x: Tensor) -> Tensor:
    x = x.clamp(max=30)
    e = x.exp()
    n = e * (e + 2)
    return grad * ((n + x * 4 * (e * (e + 1) / (n + 2))) / (n + 2))


@float_primitive(_of_mish, cost=26)
def _mish(x: Value) -> Value:
    # tanh(log(1 + e)) is n / (n + 2) for n = e (e + 2), and rounds to 1 well before e overflows.
    e = maths.exp(minimum(x, 30.0))
    n = e * (e + 2.0)
    return x * (n / (n + 2.0))


@float_primitive(lambda grad, x, y, z: grad * (x * y).sigmoid().masked_fill(x * y > z, 1), cost=44)
def _softplus(x: Value, beta: Value, threshold: Value) -> Value:
    scaled = x * beta
    smooth = where(scaled < 0.0, 0.0, scaled) + _log1p_exp_nonpositive(scaled)
    return where(scaled > threshold, x, smooth / beta)


@float_primitive(lambda grad, x: grad * (-x).sigmoid(), cost=40)
def _logsigmoid(x: Value) -> Value:
    return minimum(0.0, x) - _log1p_exp_nonpositive(x)


@float_primitive(lambda grad, x: (grad / 6).where(x.abs() < 3, 0), cost=8)
def _hardsigmoid(x: Value) -> Value:
    return _ramp(x) / 6.0


@float_primitive(
    lambda grad, x: (grad * (x / 3 + 0.5).where(x < 3, 1)).masked_fill(x <= -3, 0), cost=9
)
def _hardswish(x: Value) -> Value:
    return x * _ramp(x) / 6.0


@composite
def _bounded(input: Tensor, low: float, high: float) -> Tensor:
    return input.clamp(low, high)


@_bounded.derivative("input")
def _of_bounded(grad: Tensor, input: Tensor, low: float, high: float) -> Tensor:
    """At a bound the gradient is zero, unlike that of `clamp`."""
    return apply(ZERO_UP_TO, apply(ZERO_UP_TO, grad, input, low), -input, -high)


@op
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Replace negative elements with zero.

    >>> rushlight.nn.functional.relu(rushlight.tensor([-1.0, 2.0]))
    tensor([0., 2.])
    """
    return deliver(input.relu(), input, inplace)


@op
def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """Clamp each element to a range, keeping the type.

    >>> rushlight.nn.functional.hardtanh(rushlight.tensor([-3.0, 0.5]))
    tensor([-1.0000,  0.5000])
    """
    if min_val > max_val:
        raise ValueError(f"min_val is {min_val}, but it must not exceed max_val, {max_val}")
    dtype = input._spec.dtype
    if not dtype._is_integer:
        check_floating(input._spec.dtype)
    else:
        min_val, max_val = int(min_val), int(max_val)
        if min_val < 0 and not dtype.is_signed:
            raise RuntimeError(f"min_val is {min_val}, but {dtype} has no negative numbers")
    return deliver(_bounded(input, min_val, max_val), input, inplace)


@op
def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Clamp each element to the range from 0 to 6.

    >>> rushlight.nn.functional.relu6(rushlight.tensor([-1.0, 2.0, 9.0]))
    tensor([0., 2., 6.])
    """
    return hardtanh(input, 0, 6, inplace)


@op
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """Multiply the negative elements by `negative_slope`.

    >>> rushlight.nn.functional.leaky_relu(rushlight.tensor([-1.0, 2.0]), 0.1)
    tensor([-0.1000,  2.0000])
    """
    return _activate(_leaky_relu, input, negative_slope, inplace=inplace)


@op
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """Do `leaky_relu` with the slopes in a tensor: one in all, or one for each channel.

    >>> rushlight.nn.functional.prelu(-rushlight.ones(1, 2), rushlight.tensor([0.5, 2.0]))
    tensor([[-0.5000, -2.0000]])
    """
    check_floating(input._spec.dtype)
    check_operand_dtypes(input, weight=weight)
    channels = input.size(1) if input.ndim > 1 else 1
    if weight.ndim > 1 or weight._spec.numel not in (1, channels):
        raise RuntimeError(
            f"the weight has shape {list(weight.shape)}, but it must be one slope or {channels}"
        )
    slopes = weight.reshape(()) if weight._spec.numel == 1 else along(weight, 1, input.ndim)
    return apply(_leaky_relu, input, slopes)


@op
def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Replace each negative `x` with `alpha * (exp(x / alpha) - 1)`.

    >>> rushlight.nn.functional.celu(rushlight.tensor([-1.0, 2.0]), 2)
    tensor([-0.7869,  2.0000])
    """
    if not alpha:
        raise RuntimeError("alpha must not be 0")
    return _activate(_celu, input, alpha, inplace=inplace)


@op
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Replace each negative `x` with `alpha * (exp(x) - 1)`.

    >>> rushlight.nn.functional.elu(rushlight.tensor([-1.0, 2.0]))
    tensor([-0.6321,  2.0000])
    """
    return _activate(_elu, input, 1.0, alpha, inplace=inplace)


@op
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """Apply `elu`, scaled so that it keeps a mean of 0 and a variance of 1.

    >>> rushlight.nn.functional.selu(rushlight.tensor([-1.0, 2.0]))
    tensor([-1.1113,  2.1014])
    """
    return _activate(_elu, input, _SELU_SCALE, _SELU_SCALE * _SELU_ALPHA, inplace=inplace)


@op
def gelu(input: Tensor, approximate: str = "none", *, out: Tensor | None = None) -> Tensor:
    """Multiply each element by its normal distribution function, or by that one's "tanh" form.

    >>> rushlight.nn.functional.gelu(rushlight.tensor([-1.0, 2.0]))
    tensor([-0.1587,  1.9545])
    """
    check_choice("approximate", approximate, ("none", "tanh"), RuntimeError)
    return _activate(_gelu if approximate == "none" else _gelu_tanh, input, inplace=False)


@op
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input * sigmoid(input)`.

    >>> rushlight.nn.functional.silu(rushlight.tensor([0.0, 1.0]))
    tensor([0.0000, 0.7311])
    """
    if input._spec.dtype.is_complex:
        return deliver(input / (1 + (-input).exp()), input, inplace)
    return _activate(_silu, input, inplace=inplace)


@op
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input * tanh(softplus(input))`.

    >>> rushlight.nn.functional.mish(rushlight.tensor([0.0, 1.0]))
    tensor([0.0000, 0.8651])
    """
    return _activate(_mish, input, inplace=inplace)


@op
def softplus(
    input: Tensor, beta: float = 1.0, threshold: float = 20.0, *, out: Tensor | None = None
) -> Tensor:
    """Return `log(1 + exp(beta * x)) / beta`, or `x` itself where `beta * x > threshold`.

    >>> rushlight.nn.functional.softplus(rushlight.tensor([0.0, 30.0]))
    tensor([ 0.6931, 30.0000])
    """
    return _activate(_softplus, input, beta, threshold, inplace=False)


@op
def logsigmoid(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return `log(sigmoid(input))`, without underflow.

    >>> rushlight.nn.functional.logsigmoid(rushlight.tensor([0.0, -200.0]))
    tensor([  -0.6931, -200.0000])
    """
    return _activate(_logsigmoid, input, inplace=False).contiguous()


@op
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `relu6(input + 3) / 6`.

    >>> rushlight.nn.functional.hardsigmoid(rushlight.tensor([-4.0, 0.0, 4.0]))
    tensor([0.0000, 0.5000, 1.0000])
    """
    return _activate(_hardsigmoid, input, inplace=inplace)


@op
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """Return `input * hardsigmoid(input)`.

    >>> rushlight.nn.functional.hardswish(rushlight.tensor([1.0, 4.0]))
    tensor([0.6667, 4.0000])
    """
    return _activate(_hardswish, input, inplace=inplace)


@op
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """Multiply the first half of a dimension by the sigmoid of the second half.

    >>> rushlight.nn.functional.glu(rushlight.tensor([4.0, 0.0]))
    tensor([2.])
    """
    dtype, shape = check_floating(input._spec.dtype), input._spec.shape
    if not shape or shape[layout.wrap_dim(dim, len(shape))] % 2:
        raise RuntimeError(f"dimension {dim} of shape {list(shape)} must have an even size")
    half = shape[dim] // 2
    values, gates = (widen(input.narrow(dim, start, half)) for start in (0, half))
    return cast(values * gates.sigmoid(), dtype)


def _softmax_dim(input: Tensor, dim: int | None) -> int:
    if dim is not None:
        return dim
    warn("leaving out the softmax's dimension is deprecated; pass dim")
    return 0 if input.ndim in (0, 1, 3) else 1


@op
def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    """Turn the scores along a dimension into probabilities.

    >>> rushlight.nn.functional.softmax(rushlight.tensor([0.0, 1.0]), dim=0)
    tensor([0.2689, 0.7311])
    """
    return input.softmax(_softmax_dim(input, dim), dtype=dtype)


@op
def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    """Return the `softmax` of the negated scores.

    >>> rushlight.nn.functional.softmin(rushlight.tensor([0.0, 1.0]), dim=0)
    tensor([0.7311, 0.2689])
    """
    return (-input).softmax(_softmax_dim(input, dim), dtype=dtype)


@op
def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    """Turn the scores along a dimension into the logarithms of probabilities.

    >>> rushlight.nn.functional.log_softmax(rushlight.tensor([0.0, 1.0]), dim=0)
    tensor([-1.3133, -0.3133])
    """
    return input.log_softmax(_softmax_dim(input, dim), dtype=dtype)


@op
def softsign(input: Tensor) -> Tensor:
    """Return `input / (1 + abs(input))`.

    >>> rushlight.nn.functional.softsign(rushlight.tensor([-1.0, 3.0]))
    tensor([-0.5000,  0.7500])
    """
    return input / (input.abs() + 1)


elu_ = in_place(elu)
hardtanh_ = in_place(hardtanh)
leaky_relu_ = in_place(leaky_relu)
celu_ = in_place(celu)
selu_ = in_place(selu)

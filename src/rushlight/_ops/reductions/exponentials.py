"""Sums of exponentials, which subtract the greatest element first so as not to overflow."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from ..._core import promotion
from ..._core.dtypes import DType
from ..._dispatch import op
from ..._kernel import maths
from ..._kernel.primitives import FLOATS, WHERE, Primitive
from ..._kernel.reductions import MAX, SUM
from ..._prims import Tensor, apply, cast, composite, parts, reduce
from ..checks import check_floating
from ..layouts import finish
from ..precision import widen
from ..totals import total
from .common import Dims, reduced_dims, reduced_shape

EXP_NONPOSITIVE = Primitive(
    "exp_nonpositive",
    maths.exp_nonpositive,
    kinds=FLOATS,
    cost=12,
    derivatives=(lambda grad, result: grad * result,),
)


def _below_peak(input: Tensor, dims: tuple[int, ...]) -> Tensor:
    wide = widen(input)
    return wide - reduce(MAX, wide, dims, True)


@composite
def _softmax(input: Tensor, *, dims: tuple[int, ...]) -> Tensor:
    powers = apply(EXP_NONPOSITIVE, _below_peak(input, dims))
    return finish(powers / reduce(SUM, powers, dims, True), input._spec.dtype)


@_softmax.derivative("input")
def _of_softmax(grad: Tensor, result: Tensor, dims: tuple[int, ...]) -> Tensor:
    grad, result = widen(grad), widen(result)
    return result * (grad - total(grad * result, dims, True))


@composite
def _log_softmax(input: Tensor, *, dims: tuple[int, ...]) -> Tensor:
    shifted = _below_peak(input, dims)
    logarithm = reduce(SUM, apply(EXP_NONPOSITIVE, shifted), dims, True).log()
    return finish(shifted - logarithm, input._spec.dtype)


@_log_softmax.derivative("input")
def _of_log_softmax(grad: Tensor, result: Tensor, dims: tuple[int, ...]) -> Tensor:
    grad = widen(grad)
    return grad - apply(EXP_NONPOSITIVE, widen(result)) * total(grad, dims, True)


@composite
def _logsumexp(input: Tensor, *, dims: tuple[int, ...]) -> Tensor:
    wide = widen(input)
    peak = reduce(MAX, parts(wide)[0] if wide.is_complex() else wide, dims, True)
    shift = apply(WHERE, peak.abs() == math.inf, 0.0, peak)
    return total((wide - shift).exp(), dims, True).log() + shift


_logsumexp.derivative("input")(
    lambda grad, input, result: grad * (widen(input) - result).exp().conj()
)


def _along(
    normalise: Callable[..., Tensor], input: Tensor, dim: int, dtype: DType | None
) -> Tensor:
    dtype = dtype or input._spec.dtype
    check_floating(dtype)
    return normalise(cast(input, dtype), dims=reduced_dims(input, operator.index(dim)))


@op
def softmax(
    input: Tensor, dim: int, dtype: DType | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return the exponentials, scaled so that they sum to 1 along `dim`.

    >>> rushlight.tensor([1.0, 2.0, 3.0]).softmax(0)
    tensor([0.0900, 0.2447, 0.6652])
    """
    return _along(_softmax, input, dim, dtype)


@op
def log_softmax(
    input: Tensor, dim: int, dtype: DType | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return the logarithm of `softmax`, accurately even where that is tiny.

    >>> rushlight.tensor([0.0, 200.0]).log_softmax(0)
    tensor([-200.,    0.])
    """
    return _along(_log_softmax, input, dim, dtype)


@op
def logsumexp(
    input: Tensor, dim: Dims, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Return the logarithm of the sum of the exponentials along some dimensions.

    >>> rushlight.tensor([1000.0, 1000.0]).logsumexp(0)
    tensor(1000.6932)
    """
    dtype, dims = promotion.floating(input._spec.dtype), reduced_dims(input, dim)
    result = _logsumexp(cast(input, dtype), dims=dims)
    return finish(result.view(reduced_shape(input, dims, keepdim)), dtype)

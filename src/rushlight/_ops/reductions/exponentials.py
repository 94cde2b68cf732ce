"""Sums of exponentials, which subtract the greatest element first so as not to overflow."""

from __future__ import annotations

import math
import operator

from ..._core import promotion
from ..._core.dtypes import DType
from ..._dispatch import op
from ..._kernel import maths
from ..._kernel.primitives import FLOATS, WHERE, Primitive
from ..._kernel.reductions import MAX, SUM
from ..._prims import Tensor, apply, parts, reduce
from ..checks import check_floating
from ..layouts import finish
from ..precision import widen
from ..totals import total
from .common import Dims, reduced_dims, reduced_shape

EXP_NONPOSITIVE = Primitive("exp_nonpositive", maths.exp_nonpositive, kinds=FLOATS, cost=12)


def _below_peak(input: Tensor, dim: int, dtype: DType) -> tuple[Tensor, tuple[int, ...]]:
    check_floating(dtype)
    wide, dims = widen(input, dtype), reduced_dims(input, operator.index(dim))
    return wide - reduce(MAX, wide, dims, True), dims


@op
def softmax(
    input: Tensor, dim: int, dtype: DType | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return the exponentials, scaled so that they sum to 1 along `dim`.

    >>> rushlight.tensor([1.0, 2.0, 3.0]).softmax(0)
    tensor([0.0900, 0.2447, 0.6652])
    """
    dtype = dtype or input._spec.dtype
    shifted, dims = _below_peak(input, dim, dtype)
    powers = apply(EXP_NONPOSITIVE, shifted)
    return finish(powers / reduce(SUM, powers, dims, True), dtype)


@op
def log_softmax(
    input: Tensor, dim: int, dtype: DType | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return the logarithm of `softmax`, accurately even where that is tiny.

    >>> rushlight.tensor([0.0, 200.0]).log_softmax(0)
    tensor([-200.,    0.])
    """
    dtype = dtype or input._spec.dtype
    shifted, dims = _below_peak(input, dim, dtype)
    return finish(shifted - reduce(SUM, apply(EXP_NONPOSITIVE, shifted), dims, True).log(), dtype)


@op
def logsumexp(
    input: Tensor, dim: Dims, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Return the logarithm of the sum of the exponentials along some dimensions.

    >>> rushlight.tensor([1000.0, 1000.0]).logsumexp(0)
    tensor(1000.6932)
    """
    dtype = promotion.floating(input._spec.dtype)
    wide, dims = widen(input, dtype), reduced_dims(input, dim)
    peak = reduce(MAX, parts(wide)[0] if dtype.is_complex else wide, dims, True)
    shift = apply(WHERE, peak.abs() == math.inf, 0.0, peak)
    logarithm = total((wide - shift).exp(), dims, keepdim).log()
    return finish(logarithm + shift.view(reduced_shape(input, dims, keepdim)), dtype)

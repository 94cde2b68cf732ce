"""Variances and covariances."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

from ..._core import promotion
from ..._core.dtypes import Array, complex128
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import (
    Tensor,
    apply,
    as_pairs,
    cast,
    check_none,
    composite,
    join_parts,
    parts,
    view_with,
)
from ..checks import check_inexact
from ..elementwise.powers import SQRT
from ..layouts import finish
from ..precision import widen
from ..totals import average, reduced_count, total
from .common import Dims, reduced_dims, reduced_shape
from .moments import centre, moments

# The deviation of equal elements has a gradient of zero.
_DEVIATION = replace(
    SQRT, derivatives=(lambda grad, result: grad / (result * 2).masked_fill(result == 0, math.inf),)
)


@composite
def _mean_and_variance(
    input: Tensor, *, dims: tuple[int, ...], correction: float
) -> tuple[Tensor, Tensor]:
    if not input._spec.dtype.is_complex:
        return moments(input, dims, correction)
    real, imaginary = (moments(part, dims, correction) for part in parts(input))
    mean = join_parts(real[0], imaginary[0], spec_of(complex128, real[0]._spec.shape))
    return mean, real[1] + imaginary[1]


@_mean_and_variance.derivative("input")
def _of_moments(grad: Any, input: Tensor, dims: tuple[int, ...], correction: float) -> Tensor:
    wide, count, terms = widen(input), reduced_count(input, dims), []
    if grad[0] is not None:
        terms.append(cast(grad[0] / count, wide.dtype))
    if grad[1] is not None:
        scale = cast(grad[1] / (max(count - correction, 0) / 2), wide.dtype.to_real())
        mean = average(wide, dims, True) if wide.is_complex() else centre(input, dims)
        terms.append((wide - mean) * scale)
    return sum(terms[1:], terms[0])


def _moments(
    input: Tensor, dim: Dims, unbiased: bool | None, keepdim: bool, correction: float | None
) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance in double precision, given the arguments of `var`."""
    check_inexact(input._spec.dtype)
    if isinstance(dim, bool):  # As in `x.var(False)`.
        dim, unbiased = None, dim
    if correction is None:
        correction = 1 if unbiased is None else int(unbiased)
    elif unbiased is not None:
        raise TypeError("got both `unbiased` and `correction`, but only one is allowed")
    dims = reduced_dims(input, dim)
    mean, variance = _mean_and_variance(input, dims=dims, correction=correction)
    shape = reduced_shape(input, dims, keepdim)
    return mean.view(shape), variance.view(shape)


@op
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return the variance: squared deviations over their count less `correction`, by default 1.

    >>> rushlight.tensor([1.0, 2.0, 6.0]).var()
    tensor(7.)
    """
    _, variance = _moments(input, dim, unbiased, keepdim, correction)
    return finish(variance, input._spec.dtype.to_real())


@op
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return the standard deviation, which is the square root of `var`.

    >>> rushlight.tensor([[1.0, 5.0], [2.0, 2.0]]).std(1, correction=0)
    tensor([2., 0.])
    """
    _, variance = _moments(input, dim, unbiased, keepdim, correction)
    return finish(apply(_DEVIATION, variance), input._spec.dtype.to_real())


@op
def var_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the variance and the mean.

    >>> rushlight.var_mean(rushlight.tensor([1.0, 2.0, 6.0]))
    (tensor(7.), tensor(3.))
    """
    mean, variance = _moments(input, dim, unbiased, keepdim, correction)
    dtype = input._spec.dtype
    return finish(variance, dtype.to_real()), finish(mean, dtype)


@op
def std_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the standard deviation and the mean.

    >>> rushlight.std_mean(rushlight.tensor([1.0, 2.0, 6.0]))
    (tensor(2.6458), tensor(3.))
    """
    mean, variance = _moments(input, dim, unbiased, keepdim, correction)
    dtype = input._spec.dtype
    return finish(apply(_DEVIATION, variance), dtype.to_real()), finish(mean, dtype)


def _check_weights(name: str, weights: Tensor, count: int, *, is_float: bool) -> None:
    spec = weights._spec
    if len(spec.shape) > 1 or spec.numel != count:
        raise RuntimeError(
            f"{name} has shape {list(spec.shape)}, but it must be a vector with one weight for "
            f"each of the {count} observations"
        )
    if not (spec.dtype.is_floating_point if is_float else spec.dtype._is_integer):
        wanted = "floating point" if is_float else "an integer type"
        raise RuntimeError(f"the type of {name} must be {wanted}, but it is {spec.dtype}")
    check_none(weights < 0, partial(_refuse_negative, name), widen(weights))


def _refuse_negative(name: str, weights: Array) -> None:
    raise RuntimeError(
        f"{name} holds {weights[weights < 0].min()}, but weights must not be negative"
    )


def _refuse_zero(weight: Array) -> None:
    raise RuntimeError("the weights sum to zero, but their sum must be positive")


def _observations(input: Tensor) -> Tensor:
    """Return a widened matrix with a row for each variable."""
    spec = input._spec
    if len(spec.shape) > 2:
        raise RuntimeError(f"expected at most 2 dimensions, but got shape {list(spec.shape)}")
    if spec.dtype._kind == "bool":
        raise RuntimeError(f"{spec.dtype} is not supported; the type must be a kind of number")
    matrix = input if len(spec.shape) == 2 else input.reshape(1, spec.numel)
    return widen(matrix, promotion.floating(spec.dtype))


@op
def cov(
    input: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """Return the covariance matrix of the rows, whose columns are observations.

    `fweights` says how often each observation occurred, and `aweights` how much it matters.

    >>> rushlight.tensor([[0, 1, 2], [4, 2, 0]]).cov()
    tensor([[ 1., -2.],
            [-2.,  4.]])
    """
    matrix = _observations(input)
    count, dtype = matrix._spec.shape[1], promotion.floating(input._spec.dtype)
    weights = fweights
    if fweights is not None:
        _check_weights("fweights", fweights, count, is_float=False)
    if aweights is not None:
        _check_weights("aweights", aweights, count, is_float=True)
        dtype, aweights = promotion.promote_types(dtype, aweights.dtype), widen(aweights)
        weights = aweights if weights is None else weights * aweights
    if weights is None:
        weighted = deviations = matrix - average(matrix, (1,), True)
        freedom: float | Tensor = max(float(count - correction), 0.0)
    else:
        weight = weights.sum()
        check_none(weight == 0, _refuse_zero, weight)
        deviations = matrix - total(matrix * weights, (1,), True) / weight
        weighted = deviations * weights
        is_plain = aweights is None or not correction
        used = correction if is_plain else correction * (weights * aweights).sum() / weight
        freedom = (weight - used).clamp(min=0)
    covariances = deviations @ weighted.t().conj() / freedom
    return finish(covariances.squeeze(), dtype)


@op
def corrcoef(input: Tensor) -> Tensor:
    """Return the matrix of Pearson's correlation coefficients between the rows.

    >>> rushlight.tensor([[0, 1, 2], [4, 2, 0]]).corrcoef()
    tensor([[ 1., -1.],
            [-1.,  1.]])
    """
    covariances, dtype = cov(_observations(input)), promotion.floating(input._spec.dtype)
    if not covariances._spec.shape:
        return finish(covariances / covariances, dtype)
    spreads = covariances.diagonal().real.sqrt()
    ratios = finish(covariances / spreads.unsqueeze(1) / spreads, covariances._spec.dtype)
    if not dtype.is_complex:
        return finish(ratios.clamp(-1, 1), dtype)
    return view_with(as_pairs(ratios).clamp(-1, 1), spec_of(dtype, ratios._spec.shape))

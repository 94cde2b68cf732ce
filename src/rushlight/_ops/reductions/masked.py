"""Reductions and scans that leave out the elements where a mask is false.

Each puts a value that changes nothing in their place, and then does the plain op.
"""

from __future__ import annotations

import math

from ..._core import dtypes, promotion
from ..._core.dtypes import DType
from ..._dispatch import op
from ..._prims import Tensor, broadcast, cast, check_none, clone, is_followed
from .. import elementwise
from ..checks import check_inexact
from ..precision import widen
from .common import Dims, reduced_dims


def _spread(mask: Tensor | None, input: Tensor) -> Tensor:
    if mask is None:
        return input.new_ones((), dtype=dtypes.bool_).expand_as(input)
    if mask.ndim > input.ndim:
        raise IndexError(f"the mask is {mask.ndim}-d, but the input is only {input.ndim}-d")
    return broadcast(cast(mask, dtypes.bool_), input._spec.shape)


def _filled(input: Tensor, mask: Tensor | None, value: float, dtype: DType | None = None) -> Tensor:
    if mask is not None:
        mask = clone(mask) if is_followed(input) else mask  # A program may go on to change it.
        input = input.where(_spread(mask, input), input.new_full((), value))
    return cast(input, dtype or input.dtype)


def _refuse_empty_rows(medians: object) -> None:
    raise ValueError("a row has no chosen element, and an integer cannot be NaN")


def _variance(
    input: Tensor,
    dim: Dims,
    unbiased: bool | None,
    correction: float | None,
    keepdim: bool,
    mask: Tensor | None,
    dtype: DType,
) -> Tensor:
    """Return it in a wide type."""
    if unbiased is not None and correction is not None:
        raise AssertionError("got both unbiased and correction, but only one is allowed")
    correction = (1 if unbiased is None else int(unbiased)) if correction is None else correction
    dims, wide = reduced_dims(input, dim), widen(input, dtype)
    deviations = _filled(wide - mean(wide, dims, keepdim=True, mask=mask), mask, 0)
    squares: Tensor = (deviations * deviations.conj()).real.sum(dims, keepdim)
    return squares / (_spread(mask, input).sum(dims, keepdim).to(squares) - correction).clamp(min=0)


@op
def sum(
    input: Tensor,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Add up the chosen elements.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.sum(x, mask=mask)
    tensor(4.)
    """
    return _filled(input, mask, 0).sum(reduced_dims(input, dim), keepdim, dtype=dtype)


@op
def prod(
    input: Tensor,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Multiply the chosen elements.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.prod(x, mask=mask)
    tensor(3.)
    """
    dims = reduced_dims(input, dim)
    is_exact = promotion.floating(input.dtype) is not input.dtype
    dtype = dtype or (dtypes.int64 if is_exact else input.dtype)
    result = widen(_filled(input, mask, 1, dtype))
    for each in dims[::-1]:
        result = result.prod(each, keepdim)
    return result.to(dtype, copy=True)


@op
def cumsum(
    input: Tensor, dim: int, *, dtype: DType | None = None, mask: Tensor | None = None
) -> Tensor:
    """Return the running sums of the chosen elements.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.cumsum(x, 0, mask=mask)
    tensor([1., 1., 4.])
    """
    return _filled(input, mask, 0).cumsum(dim, dtype=dtype or input.dtype)


@op
def cumprod(
    input: Tensor, dim: int, *, dtype: DType | None = None, mask: Tensor | None = None
) -> Tensor:
    """Return the running products of the chosen elements.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.cumprod(x, 0, mask=mask)
    tensor([1., 1., 3.])
    """
    return _filled(input, mask, 1).cumprod(dim, dtype=dtype or input.dtype)


@op
def amax(
    input: Tensor,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Return the largest chosen element, or else the type's lowest value.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.amax(x, mask=mask)
    tensor(3.)
    """
    found = _filled(input, mask, input.dtype._lowest).amax(reduced_dims(input, dim), keepdim)
    return cast(found, dtype or input.dtype)


@op
def argmax(
    input: Tensor,
    dim: int | None = None,
    *,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Return where the largest chosen element is. As in PyTorch, it has the input's type.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.argmax(x, mask=mask)
    tensor(2.)
    """
    found = _filled(input, mask, input.dtype._lowest).argmax(dim, keepdim)
    return cast(found, dtype or input.dtype)


@op
def amin(
    input: Tensor,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Return the smallest chosen element, or else the type's highest value.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.amin(x, mask=mask)
    tensor(1.)
    """
    found = _filled(input, mask, input.dtype._highest).amin(reduced_dims(input, dim), keepdim)
    return cast(found, dtype or input.dtype)


@op
def argmin(
    input: Tensor,
    dim: int | None = None,
    *,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Return where the smallest chosen element is. As in PyTorch, it has the input's type.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.argmin(x, mask=mask)
    tensor(0.)
    """
    found = _filled(input, mask, input.dtype._highest).argmin(dim, keepdim)
    return cast(found, dtype or input.dtype)


@op
def mean(
    input: Tensor,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Return the mean of the chosen elements, or NaN if there are none.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.mean(x, mask=mask)
    tensor(2.)
    """
    dims, dtype = reduced_dims(input, dim), dtype or input.dtype
    if promotion.floating(dtype) is not dtype:
        raise ValueError(f"the type must be floating point or complex, but it is {dtype}")
    total = widen(_filled(input, mask, 0, dtype)).sum(dims, keepdim)
    return cast(total / _spread(mask, input).sum(dims, keepdim), dtype)


@op
def median(
    input: Tensor,
    dim: int = -1,
    *,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Return the lower middle one of the chosen elements. NaNs are left out too.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.median(x, mask=mask)
    tensor(1.)
    """
    dtype = dtype or input.dtype
    floats = input if input.dtype.is_floating_point else cast(input, dtypes.float64)
    found = _filled(floats, mask, math.nan).nanmedian(dim, keepdim).values
    if not dtype.is_floating_point:
        check_none(found.isnan(), _refuse_empty_rows, found)
    return cast(found, dtype)


@op
def norm(
    input: Tensor,
    ord: float | None = 2.0,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Return the `ord`-norm of the chosen elements.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.norm(x, mask=mask)
    tensor(3.1623)
    """
    ord = 2.0 if ord is None else ord
    chosen = _filled(input, mask, math.inf if ord < 0 else 0, dtype)
    check_inexact(chosen.dtype)
    return chosen.norm(ord, reduced_dims(input, dim), keepdim)


@op
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Return the variance of the chosen elements.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.var(x, mask=mask)
    tensor(2.)
    """
    dtype = dtype or promotion.floating(input.dtype)
    variance = _variance(input, dim, unbiased, correction, keepdim, mask, dtype)
    return cast(variance, dtype)


@op
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Return the standard deviation of the chosen elements.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.std(x, mask=mask)
    tensor(1.4142)
    """
    dtype = dtype or promotion.floating(input.dtype)
    variance = _variance(input, dim, unbiased, correction, keepdim, mask, dtype)
    return cast(variance.sqrt(), dtype)


@op
def logsumexp(
    input: Tensor,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Return the logarithm of the sum of the chosen elements' exponentials.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.logsumexp(x, mask=mask)
    tensor(3.1269)
    """
    lowest = -math.inf if input.dtype.is_complex else input.dtype._lowest
    found = _filled(input, mask, lowest).logsumexp(reduced_dims(input, dim), keepdim)
    return cast(found, dtype or input.dtype)


@op
def softmax(
    input: Tensor, dim: int, *, dtype: DType | None = None, mask: Tensor | None = None
) -> Tensor:
    """Do `softmax` on the chosen elements. The others give 0.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.softmax(x, 0, mask=mask)
    tensor([0.1192, 0.0000, 0.8808])
    """
    return _filled(input, mask, -math.inf).softmax(dim, dtype=dtype)


@op
def log_softmax(
    input: Tensor, dim: int, *, dtype: DType | None = None, mask: Tensor | None = None
) -> Tensor:
    """Do `log_softmax` on the chosen elements. The others give minus infinity.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.log_softmax(x, 0, mask=mask)
    tensor([-2.1269,    -inf, -0.1269])
    """
    return _filled(input, mask, -math.inf).log_softmax(dim, dtype=dtype)


@op
def softmin(
    input: Tensor, dim: int, *, dtype: DType | None = None, mask: Tensor | None = None
) -> Tensor:
    """Do `softmax` on the negatives of the chosen elements. The others give 0.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.softmin(x, 0, mask=mask)
    tensor([0.8808, 0.0000, 0.1192])
    """
    return softmax(-input, dim, dtype=dtype, mask=mask)


@op
def normalize(
    input: Tensor,
    ord: float,
    dim: int,
    *,
    eps: float = 1e-12,
    dtype: DType | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Divide the chosen elements by their norm, or by `eps` if that is larger. The others give 0.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.normalize(x, 1, 0, mask=mask)
    tensor([0.2500, 0.0000, 0.7500])
    """
    length = norm(input, ord, dim, keepdim=True, dtype=dtype, mask=mask)
    return _filled(input, mask, 0) / length.maximum(length.new_full((), eps))


@op
def logaddexp(
    input: Tensor,
    other: Tensor,
    *,
    dtype: DType | None = None,
    input_mask: Tensor | None = None,
    other_mask: Tensor | None = None,
) -> Tensor:
    """Do `logaddexp`, with minus infinity for the elements that are not chosen.

    >>> x, mask = rushlight.tensor([1.0, 9.0, 3.0]), rushlight.tensor([True, False, True])
    >>> rushlight.masked.logaddexp(x, x, input_mask=mask)
    tensor([1.6931, 9.0000, 3.6931])
    """
    terms = _filled(input, input_mask, -math.inf), _filled(other, other_mask, -math.inf)
    return cast(elementwise.logaddexp(*terms), dtype or input.dtype)

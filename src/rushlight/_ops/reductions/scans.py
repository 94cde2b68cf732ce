"""Running totals, products and extremes along a dimension."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ..._core.dtypes import DType, float64, int64
from ..._core.layout import wrap_dim
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.scan import CUMMAX, CUMMIN, CUMPROD, CUMSUM, LOGCUMSUMEXP, Scan
from ..._prims import (
    Tensor,
    as_pairs,
    cast,
    composite,
    contiguous,
    copy,
    detached,
    empty,
    is_followed,
    view_with,
)
from ..._prims.scans import cumulative, recurrence, shifted
from ..checks import check_floating
from ..shaping import cat
from .common import check_ordered
from .results import Chosen, CumMax, CumMin
from .sums import total_dtype


def _of_sums(grad: Tensor, dim: int) -> Tensor:
    return grad.flip(dim).cumsum(dim).flip(dim)


def _of_products(grad: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    """With no division, this is right at zeros too."""
    input = cast(input, result._spec.dtype)
    return shifted(result, dim, 1) * recurrence(input, grad, dim, is_reversed=True)


def _of_log_sums(grad: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    """No exponent here is positive, so nothing overflows."""
    result = cast(result, float64)
    links = (shifted(result, dim, -math.inf) - result).exp()
    return (input - result).exp() * recurrence(links, grad, dim, is_reversed=True)


def _with_rule(scan: Scan, rule: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def scanned(input: Tensor, *, dim: int, dtype: DType) -> Tensor:
        return cumulative(contiguous(input), scan=scan, dim=dim, dtype=dtype)  # type: ignore[no-any-return]

    scanned.__name__ = scan.name
    whole = composite(scanned)
    whole.derivative("input")(rule)
    return whole


_SUMS = _with_rule(CUMSUM, _of_sums)
_PRODUCTS = _with_rule(CUMPROD, _of_products)
_LOG_SUMS = _with_rule(LOGCUMSUMEXP, _of_log_sums)


def _totals(scan: Callable[..., Tensor], input: Tensor, dim: int, dtype: DType) -> Tensor:
    spec = input._spec
    dim = wrap_dim(dim, len(spec.shape))
    if not spec.numel:
        return empty(spec_of(dtype, spec.shape))
    if not spec.shape:
        return scan(input.unsqueeze(0), dim=dim, dtype=dtype).view(())
    return scan(input, dim=dim, dtype=dtype)


def _extremes(scan: Scan, input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    check_ordered(input)
    spec = input._spec
    dim = wrap_dim(dim, len(spec.shape))
    if not spec.numel:
        return empty(spec_of(spec.dtype, spec.shape)), empty(spec_of(int64, spec.shape))
    values, found = cumulative(contiguous(detached(input)), scan=scan, dim=dim, dtype=spec.dtype)
    return input.gather(dim, found) if is_followed(input) else values, found


def _by_doubling(combine: Callable[[Tensor, Tensor], Tensor], input: Tensor, dim: int) -> Tensor:
    """Scan with elementwise ops alone, which complex numbers have."""
    spec = input._spec
    dim = wrap_dim(dim, len(spec.shape))
    length, reach = spec.shape[dim] if spec.shape else 1, 1
    while reach < length:
        earlier, later = (input.narrow(dim, start, length - reach) for start in (0, reach))
        input = cat([input.narrow(dim, 0, reach), combine(earlier, later)], dim)
        reach *= 2
    return copy(input, spec_of(spec.dtype, spec.shape))


@op
def cumsum(
    input: Tensor, dim: int, *, dtype: DType | None = None, out: Tensor | None = None
) -> Tensor:
    """Return the running sums along a dimension. Integers and bool give int64.

    >>> rushlight.tensor([1, 2, 3]).cumsum(0)
    tensor([1, 3, 6])
    """
    dtype, shape = total_dtype(input, dtype), input._spec.shape
    if not dtype.is_complex:
        real = cast(input, dtype) if input._spec.dtype.is_complex else input
        return _totals(_SUMS, real, dim, dtype)
    dim, pairs = wrap_dim(dim, len(shape)), as_pairs(cast(input, dtype))
    sums = cumsum(pairs if shape else pairs.unsqueeze(0), dim)
    return view_with(sums, spec_of(dtype, shape))


@op
def cumprod(
    input: Tensor, dim: int, *, dtype: DType | None = None, out: Tensor | None = None
) -> Tensor:
    """Return the running products along a dimension. Integers and bool give int64.

    >>> rushlight.tensor([2, 3, 4]).cumprod(0)
    tensor([ 2,  6, 24])
    """
    dtype = total_dtype(input, dtype)
    if dtype.is_complex:
        return _by_doubling(lambda a, b: a * b, cast(input, dtype), dim)
    real = cast(input, dtype) if input._spec.dtype.is_complex else input
    return _totals(_PRODUCTS, real, dim, dtype)


@op
def cummax(input: Tensor, dim: int, *, out: Sequence[Tensor] | None = None) -> Chosen:
    """Return the greatest element so far along a dimension, and its latest position.

    >>> tuple(rushlight.tensor([2, 1, 5, 5]).cummax(0))
    (tensor([2, 2, 5, 5]), tensor([0, 0, 2, 3]))
    """
    return CumMax(*_extremes(CUMMAX, input, dim))


@op
def cummin(input: Tensor, dim: int, *, out: Sequence[Tensor] | None = None) -> Chosen:
    """Return the least element so far along a dimension, and its latest position.

    >>> tuple(rushlight.tensor([2, 3, 1]).cummin(0))
    (tensor([2, 2, 1]), tensor([0, 0, 2]))
    """
    return CumMin(*_extremes(CUMMIN, input, dim))


@op
def logcumsumexp(input: Tensor, dim: int, *, out: Tensor | None = None) -> Tensor:
    """Return the logarithm of the running sum of the exponentials, without overflow.

    >>> rushlight.tensor([0.0, 0.0, 1000.0]).logcumsumexp(0).tolist()[2]
    1000.0
    """
    dtype = input._spec.dtype
    if dtype.is_complex:
        return _by_doubling(lambda a, b: a.logaddexp(b), input, dim)
    check_floating(dtype)
    return _totals(_LOG_SUMS, input, dim, dtype)

"""Running totals, products and extremes along a dimension."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..._core.dtypes import DType, int64
from ..._core.layout import wrap_dim
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel.scan import CUMMAX, CUMMIN, CUMPROD, CUMSUM, LOGCUMSUMEXP, Scan
from ..._prims import Tensor, as_pairs, cast, contiguous, copy, empty, view_with
from ..._prims.scans import cumulative
from ..checks import check_floating
from ..shaping import cat
from .common import check_ordered
from .results import Chosen, CumMax, CumMin
from .sums import total_dtype


def _run(scan: Scan, input: Tensor, dim: int, dtype: DType) -> tuple[Tensor, ...]:
    """Scan a real tensor, and return the results, followed by any positions."""
    spec = input._spec
    dim = wrap_dim(dim, len(spec.shape))
    if not spec.numel:
        kinds = (dtype, int64) if scan.has_positions else (dtype,)
        return tuple([empty(spec_of(kind, spec.shape)) for kind in kinds])
    results = cumulative(contiguous(input), scan=scan, dim=dim, dtype=dtype)
    return tuple(results) if scan.has_positions else (results,)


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
        return _run(CUMSUM, real, dim, dtype)[0]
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
    return _run(CUMPROD, real, dim, dtype)[0]


@op
def cummax(input: Tensor, dim: int, *, out: Sequence[Tensor] | None = None) -> Chosen:
    """Return the greatest element so far along a dimension, and its latest position.

    >>> tuple(rushlight.tensor([2, 1, 5, 5]).cummax(0))
    (tensor([2, 2, 5, 5]), tensor([0, 0, 2, 3]))
    """
    check_ordered(input)
    return CumMax(*_run(CUMMAX, input, dim, input._spec.dtype))


@op
def cummin(input: Tensor, dim: int, *, out: Sequence[Tensor] | None = None) -> Chosen:
    """Return the least element so far along a dimension, and its latest position.

    >>> tuple(rushlight.tensor([2, 3, 1]).cummin(0))
    (tensor([2, 2, 1]), tensor([0, 0, 2]))
    """
    check_ordered(input)
    return CumMin(*_run(CUMMIN, input, dim, input._spec.dtype))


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
    return _run(LOGCUMSUMEXP, input, dim, dtype)[0]

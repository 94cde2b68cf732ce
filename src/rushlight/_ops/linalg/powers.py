"""Powers and exponentials of matrices."""

from __future__ import annotations

import math
import operator

import numpy as np

from ..._core import dtypes
from ..._core.quiet import quietly
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, array_of, cast, contiguous, copy, from_array, positions
from ..checks import check_inexact
from ..precision import widen
from . import lapack
from .elimination import inv
from .multiply import product

# Up to these norms, twenty terms of the exponential series are exact to the type's precision.
_LARGEST_NORMS = {dtypes.float32: 3.0, dtypes.float64: 1.25}
_TERMS = 20
_GROUP = 4  # The series is a polynomial in this power, which takes the fewest products.


@op
def matrix_power(input: Tensor, n: int, *, out: Tensor | None = None) -> Tensor:
    """Return each matrix to a whole power, which may be negative.

    >>> rushlight.tensor([[1, 1], [1, 0]]).matrix_power(10)
    tensor([[89, 55],
            [55, 34]])
    """
    lapack.square_sizes_of(input)
    n, spec = operator.index(n), spec_of(input.dtype, input._spec.shape)
    if n in (0, 1):
        return copy(input, spec) if n else lapack.identities(spec)
    result = base = input if n > 0 else inv(input)
    for bit in f"{abs(n):b}"[1:]:
        result = product(result, result)
        if bit == "1":
            result = product(result, base)
    return result


def _exponential_series(matrices: Tensor) -> Tensor:
    powers = [lapack.identities(spec_of(matrices.dtype, matrices._spec.shape[-2:])), matrices]
    while len(powers) <= _GROUP:
        powers.append(product(powers[-1], matrices))
    total = None
    for start in reversed(range(0, _TERMS, _GROUP)):
        terms = [powers[n] * (1 / math.factorial(start + n)) for n in reversed(range(_GROUP))]
        total = sum(terms[1:], terms[0] if total is None else product(total, powers[-1]) + terms[0])
    assert total is not None
    return total


@op
def matrix_exp(input: Tensor) -> Tensor:
    """Return the sum of `input ** k / k!` over all `k`, with matrix powers.

    >>> rushlight.tensor([[0.0, 2.0], [0.0, 0.0]]).matrix_exp()
    tensor([[1., 2.],
            [0., 1.]])
    """
    _, size = lapack.square_sizes_of(input)
    check_inexact(input.dtype)
    if size == 1 or not input._spec.numel:
        return contiguous(input.exp())
    # Each matrix is halved until the series converges fast, and its result is squared as often.
    matrices = widen(input)
    real = matrices.dtype.to_real()
    norms = array_of(cast(matrices.abs(), dtypes.float64).sum(-2, True).amax(-1, True))
    is_finite = np.isfinite(norms)
    halvings = np.frexp(np.where(is_finite, norms, 0) / _LARGEST_NORMS[real])[1].clip(0)
    scales = np.where(is_finite, quietly(np.ldexp, 1.0, -halvings), np.nan)
    result = _exponential_series(matrices * from_array(scales, real))
    for done in range(halvings.max()):
        squared = product(result, result)
        result = (
            squared if done < halvings.min() else squared.where(from_array(done < halvings), result)
        )
    return contiguous(cast(result, input.dtype))


@op
def vander(x: Tensor, *, N: int | None = None) -> Tensor:
    """Return the powers 0 to `N - 1` of each element, in a new last dimension.

    >>> rushlight.linalg.vander(rushlight.tensor([2, 3]), N=4)
    tensor([[ 1,  2,  4,  8],
            [ 1,  3,  9, 27]])
    """
    if x._spec.dtype is dtypes.bool_:
        raise RuntimeError(f"the input must hold numbers, not {x.dtype}")
    bases = x if x.ndim else x.unsqueeze(0)
    count = bases.shape[-1] if N is None else operator.index(N)
    if count < 2:
        raise RuntimeError(f"N must be 2 or more, not {count}")
    return contiguous(bases.unsqueeze(-1).where(positions(count) > 0, 1).cumprod(-1))

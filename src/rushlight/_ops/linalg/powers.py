"""Powers and exponentials of matrices."""

from __future__ import annotations

import math
import operator

import numpy as np

from ..._core import dtypes
from ..._core.quiet import quietly
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import (
    Tensor,
    array_of,
    cast,
    composite,
    constant_in,
    contiguous,
    copy,
    from_array,
    linalg,
    positions,
)
from ..checks import check_inexact
from ..precision import widen
from ..shaping import cat
from . import common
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
    common.square_sizes_of(input)
    n, spec = operator.index(n), spec_of(input.dtype, input._spec.shape)
    if n in (0, 1):
        return copy(input, spec) if n else constant_in(common.identities(spec), input)
    result = base = input if n > 0 else inv(input)
    for bit in f"{abs(n):b}"[1:]:
        result = product(result, result)
        if bit == "1":
            result = product(result, base)
    return result


@op
def _exponential_series(matrices: Tensor) -> Tensor:
    powers = [common.identities(spec_of(matrices.dtype, matrices._spec.shape[-2:])), matrices]
    while len(powers) <= _GROUP:
        powers.append(product(powers[-1], matrices))
    total = None
    for start in reversed(range(0, _TERMS, _GROUP)):
        terms = [powers[n] * (1 / math.factorial(start + n)) for n in reversed(range(_GROUP))]
        total = sum(terms[1:], terms[0] if total is None else product(total, powers[-1]) + terms[0])
    assert total is not None
    return total


@op
def _column_norms(matrices: Tensor) -> Tensor:
    return cast(matrices.abs(), dtypes.float64).sum(-2, True).amax(-1, True)


def _by_halving_and_squaring(matrices: Tensor) -> Tensor:
    """Halve each matrix until the series converges fast, and square its result as often.

    This cannot be traced, so its longer parts are ops, which can.
    """
    real, norms = matrices.dtype.to_real(), array_of(_column_norms(matrices))
    is_finite = np.isfinite(norms)
    halvings = np.frexp(np.where(is_finite, norms, 0) / _LARGEST_NORMS[real])[1].clip(0)
    scales = np.where(is_finite, quietly(np.ldexp, 1.0, -halvings), np.nan)
    result = _exponential_series(matrices * from_array(scales, real))
    for done in range(halvings.max()):
        squared = result @ result
        is_needed = done < halvings
        result = squared if is_needed.all() else squared.where(from_array(is_needed), result)
    return contiguous(result)


linalg.matrix_exp.composite = _by_halving_and_squaring


def _block_triangle(diagonal: Tensor, corner: Tensor) -> Tensor:
    zeros = diagonal.new_zeros(diagonal._spec.shape)
    return cat([cat([diagonal, corner], -1), cat([zeros, diagonal], -1)], -2)


@composite
def _change_of_exponential(a: Tensor, change: Tensor) -> Tensor:
    """Return how the exponential follows a change: it is a corner of a block triangle's.

    The change is scaled, since a large one would take more squarings, and each loses accuracy.
    """
    size, largest = a.size(-1), change.abs().amax((-2, -1), True)
    scale = largest.clamp_min(1 / size) * size
    whole: Tensor = linalg.matrix_exp(_block_triangle(a, change / scale))
    return whole[..., :size, size:] * scale


def _of_exponential(grad: Tensor, a: Tensor) -> Tensor:
    return _change_of_exponential(a.mH, grad)


linalg.matrix_exp.derivative("a")(_of_exponential)
_change_of_exponential.derivative("change")(_of_exponential)


@_change_of_exponential.derivative("a")
def _of_change(grad: Tensor, a: Tensor, change: Tensor) -> Tensor:
    size, zeros = a.size(-1), a.new_zeros(a._spec.shape)
    whole = _of_exponential(_block_triangle(zeros, grad), _block_triangle(a, change))
    return whole[..., :size, :size] + whole[..., size:, size:]


@op
def matrix_exp(input: Tensor) -> Tensor:
    """Return the sum of `input ** k / k!` over all `k`, with matrix powers.

    >>> rushlight.tensor([[0.0, 2.0], [0.0, 0.0]]).matrix_exp()
    tensor([[1., 2.],
            [0., 1.]])
    """
    _, size = common.square_sizes_of(input)
    check_inexact(input.dtype)
    if size == 1 or not input._spec.numel:
        return contiguous(input.exp())
    return cast(linalg.matrix_exp(widen(input)), input.dtype)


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

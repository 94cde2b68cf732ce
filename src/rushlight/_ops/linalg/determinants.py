"""Determinants. Their first two derivatives are right for singular matrices too."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import (
    Tensor,
    array_of,
    composite,
    contiguous,
    detached,
    linalg,
    positions,
    straight_through,
)
from . import common
from .common import dtype_of, solved, square_sizes_of
from .elimination import Pair, inv_ex, substituted


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def _signed_diagonal_of_factors(packed: Tensor, pivots: Tensor) -> Tensor:
    diagonal, is_kept = packed.diagonal(0, -2, -1), pivots == positions(pivots.size(-1)) + 1
    return contiguous(diagonal.where(is_kept, -diagonal))


linalg.signed_diagonal.composite = lambda A: _signed_diagonal_of_factors(*linalg.lu_factor(A)[:2])


def _signed_diagonals(A: Tensor) -> Tensor:
    """Return a vector for each matrix, whose product is its determinant."""
    _, dtype = square_sizes_of(A), dtype_of(A)
    if A._spec.is_contiguous and not dtype.is_complex:
        A = A.mT  # PyTorch factors this too, so the same matrices of integers come out exact.
    diagonals: Tensor = solved(linalg.signed_diagonal, A)
    return diagonals


@composite
def _determinant(a: Tensor) -> Tensor:
    return _signed_diagonals(a).prod(-1)


@_determinant.derivative("a")
def _of_determinant(grad: Tensor, a: Tensor) -> Tensor:
    minors: Tensor = solved(linalg.cofactors, a)
    return grad[..., None, None] * minors.conj()


def _diagonalised(a: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return `U`, `S`, `Vh` and the determinant of `U @ Vh`, or NaN if a matrix is not finite."""
    is_finite = a.isfinite().all((-2, -1), True)
    left, values, right, _ = linalg.svd(a.where(is_finite, 0), vectors="reduced", driver=None)
    phase = _determinant(left @ right)[..., None, None]
    return left, values, right, phase.where(is_finite, math.nan)


def _products_of_others(values: Tensor) -> Tensor:
    """Return the product of all of a vector's elements but each one, with no division."""
    is_first = positions(values.size(-1)) == 0
    before, after = (
        each.roll(1, -1).masked_fill(is_first, 1).cumprod(-1) for each in (values, values.flip(-1))
    )
    return before * after.flip(-1)


@op
def _cofactors_by_inverting(a: Tensor) -> Pair:
    """Also say where this has failed. With one set of factors, a tiny pivot's error cancels."""
    packed, pivots, _ = linalg.lu_factor(a)
    determinant = _signed_diagonal_of_factors(packed, pivots).prod(-1)[..., None, None]
    identities = common.identities(spec_of(a.dtype, a._spec.shape))
    minors = contiguous(determinant * substituted(packed, pivots, identities, False).mT)
    is_tiny = determinant.abs() < float(np.finfo(a.dtype._numpy).tiny)
    return minors, is_tiny | ~minors.isfinite().all((-2, -1), True)


def _cofactors(a: Tensor) -> Tensor:
    minors, has_failed = _cofactors_by_inverting(a)
    if not array_of(has_failed).any():
        return minors
    left, values, right, phase = _diagonalised(a)
    exact = phase * ((left * _products_of_others(values).unsqueeze(-2)) @ right).conj()
    return contiguous(exact.where(has_failed, minors))


linalg.cofactors.composite = _cofactors


@composite
def _curvature(a: Tensor, change: Tensor) -> Tensor:
    """Return how the cofactors follow a change, from the basis in which the matrix is diagonal."""
    left, values, right, phase = _diagonalised(a)
    is_diagonal = common.on_diagonal(*a._spec.shape[-2:])
    products = _products_of_others(values.unsqueeze(-2).masked_fill(is_diagonal, 1))
    turned = left.adjoint() @ change @ right.adjoint()
    sums = (products * turned.diagonal(0, -2, -1).unsqueeze(-2)).masked_fill(is_diagonal, 0)
    inner = sums.sum(-1, True).where(is_diagonal, -products * turned.transpose(-2, -1))
    return phase * (left.conj() @ inner @ right.conj())


def _of_cofactors(grad: Tensor, a: Tensor) -> Tensor:
    return _curvature(a.conj(), grad)


linalg.cofactors.derivative("a")(_of_cofactors)
_curvature.derivative("change")(_of_cofactors)  # A second derivative is symmetric.


@_curvature.derivative("a")
def _of_curvature(grad: Tensor, a: Tensor, change: Tensor) -> Tensor:
    """This third derivative of the determinant needs an inverse."""

    def trace(matrices: Tensor) -> Tensor:
        return matrices.diagonal(0, -2, -1).sum(-1)[..., None, None]

    inverse = inv_ex(a).inverse
    first, second = inverse @ change, inverse @ grad.conj()
    both = first @ second
    terms = both + second @ first - trace(first) * second - trace(second) * first
    total = terms @ inverse + (trace(first) * trace(second) - trace(both)) * inverse
    return (_determinant(a)[..., None, None] * total).adjoint()


@op
def det(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the determinant of each matrix.

    >>> rushlight.linalg.det(rushlight.tensor([[1.0, 2.0], [3.0, 4.0]]))
    tensor(-2.)
    """
    return _determinant(A)


@composite
def _sign_and_logarithm(a: Tensor) -> Pair:
    factors = _signed_diagonals(a)
    return factors.sgn().prod(-1) + 0, factors.abs().log().sum(-1)


@_sign_and_logarithm.derivative("a")
def _of_logarithm(grad: tuple[Tensor | None, Tensor | None], a: Tensor) -> Tensor:
    """The sign's angle is the imaginary part of the determinant's logarithm."""
    of_sign, of_logarithm = grad
    if of_sign is not None and a.dtype.is_complex:
        of_angle = (of_sign * _sign_and_logarithm(a)[0].conj()).imag * 1j
        of_logarithm = of_angle if of_logarithm is None else of_logarithm + of_angle
    if of_logarithm is None:
        return a.new_zeros(())
    return of_logarithm[..., None, None] * inv_ex(a).inverse.adjoint()


@op
def slogdet(A: Tensor, *, out: Pair | None = None) -> SlogdetResult:
    """Return each determinant's sign, and the logarithm of its size, which does not overflow.

    >>> tuple(rushlight.linalg.slogdet(rushlight.tensor([[1.0, 3.0], [2.0, 4.0]])))
    (tensor(-1.), tensor(0.6931))
    """
    return SlogdetResult(*_sign_and_logarithm(A))


@op
def logdet(input: Tensor) -> Tensor:
    """Return the logarithm of each determinant, which is NaN for a negative real one.

    >>> rushlight.tensor([[2.0, 1.0], [0.0, 4.0]]).logdet()
    tensor(2.0794)
    """
    sign, logarithm = slogdet(input)
    if sign.dtype.is_complex:
        return sign.log() + logarithm
    return straight_through(detached(logarithm).where(sign >= 0, math.nan), logarithm)

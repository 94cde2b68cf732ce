"""The derivatives of singular values, eigenvalues and their vectors.

A vector's derivative divides by the gaps between the values, so it is not finite if two are equal.
"""

from __future__ import annotations

from ..._core.dtypes import Array
from ..._prims import Tensor, check_none, detached, linalg
from . import common
from .elimination import solve_ex

Grads = tuple[Tensor | None, ...]
Results = tuple[Tensor, ...]

_PHASE_TOLERANCE = 1e-2


def _refuse_phase(_: Array) -> None:
    raise RuntimeError(
        "each complex eigenvector or pair of singular vectors is known only up to a factor "
        "e^{i phi}. The loss function depends on this phase term, making it ill-defined"
    )


def _check_phase(*projections: Tensor) -> None:
    """Given `V.mH @ grad` for some vectors, refuse a loss that changes as those turn together."""
    if projections[0].dtype.is_complex:
        slopes = [detached(each).diagonal(0, -2, -1).imag for each in projections]
        depends = sum(slopes[1:], slopes[0]).abs() > _PHASE_TOLERANCE * (1 + slopes[0].abs())
        check_none(depends, _refuse_phase, depends)


def _over_gaps(matrices: Tensor, values: Tensor) -> Tensor:
    """Divide each element by its column's value less its row's, and leave the diagonal zero."""
    is_diagonal = common.on_diagonal(*matrices._spec.shape[-2:])
    gaps = (values.unsqueeze(-2) - values.unsqueeze(-1)).masked_fill(is_diagonal, 1)
    return matrices.masked_fill(is_diagonal, 0) / gaps


def _with_diagonal(matrices: Tensor, vectors: Tensor | None) -> Tensor:
    return matrices if vectors is None else matrices + vectors.diag_embed()


@linalg.eigh.derivative("a")
def _of_hermitian_eigen(grad: Grads, result: Results) -> Tensor:
    (of_values, of_vectors, _), (values, vectors, _) = grad, result
    if of_vectors is None:
        assert of_values is not None
        return (vectors * of_values.unsqueeze(-2)) @ vectors.mH
    projected = vectors.mH @ of_vectors
    _check_phase(projected)
    inner = _over_gaps((projected - projected.mH) * 0.5, values)
    return vectors @ _with_diagonal(inner, of_values) @ vectors.mH


@linalg.eig.derivative("a")
def _of_general_eigen(grad: Grads, result: Results) -> Tensor:
    (of_values, of_vectors, _), (values, vectors, _) = grad, result
    adjoint = vectors.mH
    if of_vectors is None:
        assert of_values is not None
        return solve_ex(adjoint, of_values.unsqueeze(-1) * adjoint).result
    projected = adjoint @ of_vectors
    _check_phase(projected)
    stretches = projected.diagonal(0, -2, -1).real.unsqueeze(-2)  # The vectors keep their length.
    inner = _over_gaps(projected - adjoint @ (vectors * stretches), values.conj())
    return solve_ex(adjoint, _with_diagonal(inner, of_values) @ adjoint).result


@linalg.svd.derivative("a")
def _of_singular(grad: Grads, result: Results) -> Tensor:
    """The vectors past the matrix's shorter side are arbitrary, and pass no gradient on."""
    (of_left, of_values, of_right, _), (left, values, right, _) = grad, result
    size = values.size(-1)
    left, right = left[..., :size], right[..., :size, :]
    by_column, by_row = values.unsqueeze(-2), values.unsqueeze(-1)
    if of_left is None and of_right is None:
        assert of_values is not None
        return (left * of_values.unsqueeze(-2)) @ right
    on_left = on_right = left.new_zeros(size, size)
    if of_left is not None:
        of_left = of_left[..., :size]
        on_left = left.mH @ of_left
    if of_right is not None:
        of_right = of_right[..., :size, :]
        on_right = right @ of_right.mH
    _check_phase(on_left, on_right)
    left_turn, right_turn = on_left - on_left.mH, on_right - on_right.mH
    inner = _over_gaps(left_turn * by_column + by_row * right_turn, values * values)
    if left.dtype.is_complex and of_left is not None and of_right is not None:
        inner = _with_diagonal(inner, (left_turn - right_turn).diagonal(0, -2, -1) / (4 * values))
    inner = _with_diagonal(inner, of_values)
    if of_left is not None and left.size(-2) > size:
        return (left @ inner + (of_left - left @ on_left) / by_column) @ right
    if of_right is not None and right.size(-1) > size:
        return left @ (inner @ right + (of_right - on_right.mH @ right) / by_row)
    return left @ inner @ right

"""The decompositions into singular values or eigenvalues, as wholes that have derivatives.

A vector's derivative divides by the gaps between the values, so it is not finite if two are equal.
"""

from __future__ import annotations

from typing import Any

from ..._core.dtypes import Array
from ..._lazy.state import current
from ..._prims import (
    Tensor,
    check_none,
    composite,
    copy,
    detached,
    empty,
    is_followed,
    linalg,
    untraceable,
)
from ..._prims.matrices import hermitian
from . import common
from .elimination import solve_ex

Grads = tuple[Tensor | None, ...]
Results = tuple[Tensor, ...]

_PHASE_TOLERANCE = 1e-2
_ROUNDING = 1e-4  # Of a gradient's size, so that a large loss is not refused.


def can_check_phase(input: Tensor, has_complex_vectors: bool) -> bool:
    """Under forward mode the vectors get their gradient in parts, which may each have a phase."""
    if not (has_complex_vectors and is_followed(input)):
        return False
    untraceable()
    return not current().levels


def _refuse_phase(_: Array) -> None:
    raise RuntimeError(
        "each complex eigenvector or pair of singular vectors is known only up to a factor "
        "e^{i phi}. The loss function depends on this phase term, making it ill-defined"
    )


def _check_phase(*projections: Tensor) -> None:
    """Given `V.mH @ grad` for some vectors, refuse a loss that changes as those turn together."""
    slopes = [detached(each).diagonal(0, -2, -1) for each in projections]
    sizes = sum([detached(each).abs().sum(-2) for each in projections])
    depends = sum(slopes[1:], slopes[0]).imag.abs() > _PHASE_TOLERANCE + _ROUNDING * sizes
    check_none(depends, _refuse_phase, depends)


def _over_gaps(matrices: Tensor, values: Tensor) -> Tensor:
    """Divide each element by its column's value less its row's, and leave the diagonal zero."""
    is_diagonal = common.on_diagonal(*matrices._spec.shape[-2:])
    gaps = (values.unsqueeze(-2) - values.unsqueeze(-1)).masked_fill(is_diagonal, 1)
    return matrices.masked_fill(is_diagonal, 0) / gaps


def _with_diagonal(matrices: Tensor, vectors: Tensor | None) -> Tensor:
    return matrices if vectors is None else matrices + vectors.diag_embed()


@composite
def hermitian_spectrum(a: Tensor, *, upper: bool, has_vectors: bool, checks_phase: bool) -> Any:
    """Do the prim `eigh` on what one triangle describes. Both triangles share the gradient."""
    return common.solved(linalg.eigh, hermitian(a, upper), upper=upper, has_vectors=has_vectors)


@hermitian_spectrum.derivative("a")
def _of_hermitian_spectrum(grad: Grads, result: Results, checks_phase: bool) -> Tensor:
    (of_values, of_vectors, _), (values, vectors, _) = grad, result
    if of_vectors is None:
        assert of_values is not None
        return (vectors * of_values.unsqueeze(-2)) @ vectors.adjoint()
    projected = vectors.mH @ of_vectors
    if checks_phase:
        _check_phase(projected)
    inner = _over_gaps((projected - projected.mH) * 0.5, values)
    return vectors @ _with_diagonal(inner, of_values) @ vectors.adjoint()


@composite
def general_spectrum(a: Tensor, *, has_vectors: bool, checks_phase: bool) -> Any:
    return common.solved(linalg.eig, a, has_vectors=has_vectors)


@general_spectrum.derivative("a")
def _of_general_spectrum(grad: Grads, result: Results, checks_phase: bool) -> Tensor:
    (of_values, of_vectors, _), (values, vectors, _) = grad, result
    adjoint = vectors.mH
    if of_vectors is None:
        assert of_values is not None
        return solve_ex(adjoint, of_values.unsqueeze(-1) * adjoint).result
    projected = adjoint @ of_vectors
    if checks_phase:
        _check_phase(projected)
    stretches = projected.diagonal(0, -2, -1).real.unsqueeze(-2)  # The vectors keep their length.
    inner = _over_gaps(projected - adjoint @ (vectors * stretches), values.conj())
    return solve_ex(adjoint, _with_diagonal(inner, of_values) @ adjoint).result


@composite
def singular_spectrum(a: Tensor, *, vectors: str, driver: str | None, checks_phase: bool) -> Any:
    if a._spec.numel:
        return linalg.svd(a, vectors=vectors, driver=driver)
    left, values, right, info = linalg.svd.describe(a._spec, vectors=vectors, driver=driver)
    return common.identities(left), empty(values), common.identities(right), copy(0, info)


@singular_spectrum.derivative("a")
def _of_singular_spectrum(grad: Grads, result: Results, checks_phase: bool) -> Tensor:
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
        on_left = left.adjoint() @ of_left
    if of_right is not None:
        of_right = of_right[..., :size, :]
        on_right = right @ of_right.adjoint()
    if checks_phase:
        _check_phase(on_left, on_right)
    left_turn, right_turn = on_left - on_left.mH, on_right - on_right.mH
    sums = by_column + by_row
    apart = (left_turn - right_turn) / sums.masked_fill(sums == 0, 1)
    inner = (_over_gaps(left_turn + right_turn, values) + apart) * 0.5
    inner = _with_diagonal(inner, of_values)
    if of_left is not None and left.size(-2) > size:
        return (left @ inner + (of_left - left @ on_left) / by_column) @ right
    if of_right is not None and right.size(-1) > size:
        return left @ (inner @ right + (of_right - on_right.adjoint() @ right) / by_row)
    return left @ inner @ right

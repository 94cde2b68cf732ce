"""Singular values and eigenvalues, and the ranks and pseudoinverses that come from them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.dtypes import float64
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import (
    Tensor,
    as_pairs,
    cast,
    composite,
    detached,
    empty,
    from_array,
    is_followed,
    join_parts,
    linalg,
)
from ..._prims.matrices import by_columns
from ..checks import check_choice
from . import common
from .common import dtype_of, sizes_of, square_sizes_of
from .elimination import Pair, Triple
from .multiply import product
from .perturbations import can_check_phase, general_spectrum, hermitian_spectrum, singular_spectrum

Tolerance = float | Tensor | None


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class EigenResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class EighResult(EigenResult): ...


def _decomposed(A: Tensor, vectors: str, driver: str | None) -> SVDResult:
    if driver is not None:
        check_choice("driver", driver, ("gesvd", "gesvdj", "gesvda"), RuntimeError)
    sizes_of(A)
    checks_phase = can_check_phase(A, dtype_of(A).is_complex)
    common.check_finite(A)
    *factors, info = singular_spectrum(A, vectors=vectors, driver=driver, checks_phase=checks_phase)
    common.check_converged(info)
    return SVDResult(*factors)


@op
def svd(
    A: Tensor, full_matrices: bool = True, *, driver: str | None = None, out: Triple | None = None
) -> SVDResult:
    """Return orthonormal `U` and `Vh`, and descending `S`, with `U @ diag(S) @ Vh = A`.

    With `full_matrices`, `U` and `Vh` are square.

    >>> rushlight.linalg.svd(rushlight.tensor([[0.0, 2.0], [-3.0, 0.0]])).S
    tensor([3., 2.])
    """
    return _decomposed(A, "full" if full_matrices else "reduced", driver)


@op
def svdvals(A: Tensor, *, driver: str | None = None, out: Tensor | None = None) -> Tensor:
    """Return the singular values, in descending order.

    >>> rushlight.linalg.svdvals(rushlight.tensor([[0.0, 2.0], [-3.0, 0.0]]))
    tensor([3., 2.])
    """
    return _decomposed(A, "reduced" if is_followed(A) else "none", driver).S


def hermitian_eigen(input: Tensor, triangle: str, has_vectors: bool) -> EighResult:
    """Return ascending eigenvalues, and their vectors or else an empty tensor."""
    _, dtype = square_sizes_of(input), dtype_of(input)
    if triangle not in ("L", "U", "l", "u"):
        raise RuntimeError(f"UPLO must be 'L' or 'U', not {triangle!r}")
    upper = triangle.upper() == "U"
    common.check_finite(input.triu() if upper else input.tril())
    values, vectors, info = hermitian_spectrum(
        input,
        upper=upper,
        has_vectors=has_vectors or is_followed(input),
        checks_phase=can_check_phase(input, dtype.is_complex),
    )
    common.check_converged(info)
    return EighResult(values, vectors if has_vectors else common.absent(dtype))


@op
def eigh(input: Tensor, UPLO: str = "L", *, out: Pair | None = None) -> EighResult:
    """Return the ascending eigenvalues of a Hermitian matrix, and their vectors as columns.

    Only the lower triangle is read, or the upper one if `UPLO` is "U".

    >>> rushlight.linalg.eigh(rushlight.tensor([[2.0, 1.0], [1.0, 2.0]])).eigenvalues
    tensor([1., 3.])
    """
    return hermitian_eigen(input, UPLO, True)


@op
def eigvalsh(input: Tensor, UPLO: str = "L", *, out: Tensor | None = None) -> Tensor:
    """Return only the eigenvalues of `eigh`.

    >>> rushlight.linalg.eigvalsh(rushlight.tensor([[2.0, 1.0], [1.0, 2.0]]))
    tensor([1., 3.])
    """
    return hermitian_eigen(input, UPLO, False).eigenvalues


def _moderating_factors(input: Tensor) -> Tensor:
    """Return powers of two that bring matrices into the range in which LAPACK does not scale them.

    The `geev` of OpenBLAS 0.3.30 does not undo its own scaling, and so gives wrong eigenvalues.
    """
    numbers = as_pairs(input).abs().amax(-1) if input.dtype.is_complex else input.abs()
    limits, largest = np.finfo(numbers.dtype._numpy), numbers.amax((-2, -1), True)
    most = -limits.minexp // 2 - limits.nmant - 2
    _, exponents = largest.frexp()
    factors: Tensor = cast(exponents.clamp(-most, most) - exponents, numbers.dtype).exp2()
    return factors


def _eig_of_real_form(input: Tensor, *, has_vectors: bool) -> Triple:
    factors = _moderating_factors(input)
    values, vectors, info = linalg.geev(input * factors, has_vectors=has_vectors)
    side, spec = values.imag.unsqueeze(-2), by_columns(spec_of(values.dtype, vectors._spec.shape))
    values = (values * factors.reciprocal()[..., 0]).contiguous()
    if input.dtype.is_complex or not has_vectors:
        return values, vectors if has_vectors else empty(spec), info
    real = vectors.roll(1, -1).where(side < 0, vectors)
    imaginary = vectors.roll(-1, -1).where(side > 0, (-vectors).where(side < 0, 0))
    return values, join_parts(real, imaginary, spec), info


linalg.eig.composite = _eig_of_real_form


def general_eigen(input: Tensor, has_vectors: bool) -> EigenResult:
    """Return complex eigenvalues, and vectors if the caller or a derivative needs them."""
    square_sizes_of(input)
    dtype_of(input)
    common.check_finite(input)
    values, vectors, info = general_spectrum(
        input,
        has_vectors=has_vectors or is_followed(input),
        checks_phase=can_check_phase(input, has_vectors),
    )
    common.check_converged(info)
    return EigenResult(values, vectors)


@op
def eig(input: Tensor, *, out: Pair | None = None) -> EigenResult:
    """Return the complex eigenvalues, in no set order, and their unit vectors as columns.

    >>> rushlight.linalg.eig(rushlight.tensor([[0.0, -1.0], [1.0, 0.0]])).eigenvalues
    tensor([0.+1.j, 0.-1.j])
    """
    return general_eigen(input, True)


@op
def eigvals(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return only the eigenvalues of `eig`.

    >>> rushlight.linalg.eigvals(rushlight.tensor([[2.0, 1.0], [0.0, 3.0]]))
    tensor([2.+0.j, 3.+0.j])
    """
    return general_eigen(input, False).eigenvalues


def _tolerance(name: str, given: float | Tensor) -> Tensor:
    if not isinstance(given, Tensor):
        return from_array([float(given)])
    if given.dtype.is_complex:
        raise RuntimeError(f"{name} must be real, not {given.dtype}")
    return cast(given, float64).unsqueeze(-1)


def _are_significant(input: Tensor, values: Tensor, atol: Tolerance, rtol: Tolerance) -> Tensor:
    """Say which of a matrix's singular values or eigenvalues are not to be taken for zero."""
    absolute, sizes = _tolerance("atol", 0.0 if atol is None else atol), values.abs()
    if not sizes._spec.numel:
        return sizes > 0
    if rtol is None:
        usual = float(np.finfo(sizes.dtype._numpy).eps) * max(input._spec.shape[-2:])
        relative = (absolute > 0).logical_not().double() * usual
    else:
        relative = _tolerance("rtol", rtol)
    return (sizes > absolute.maximum(relative * sizes.amax(-1, True))).contiguous()


@op
def matrix_rank(
    input: Tensor,
    tol: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
    out: Tensor | None = None,
) -> Tensor:
    """Count the singular values above both `atol` and `rtol` times the largest.

    Without `atol`, `rtol` is the type's precision times the longer side. `tol` is `atol` alone.

    >>> rushlight.linalg.matrix_rank(rushlight.ones(3, 3))
    tensor(1)
    """
    if tol is not None:
        if atol is not None or rtol is not None:
            raise TypeError("give either tol, or atol and rtol, but not both")
        atol, rtol = tol, 0.0
    values = (eigvalsh if hermitian else svdvals)(detached(input))
    return _are_significant(input, values, atol, rtol).sum(-1)


@composite
def _pseudoinverse(a: Tensor, atol: Tolerance, rtol: Tolerance, *, is_hermitian: bool) -> Tensor:
    if is_hermitian:
        values, left = eigh(a)
        right = left
    else:
        left, values, adjoint = svd(a, full_matrices=False)
        right = adjoint.mH
    inverses = values.reciprocal().where(_are_significant(a, values, atol, rtol), 0.0)
    return product(right * inverses.unsqueeze(-2), left.mH)


@_pseudoinverse.derivative("a")
def _of_pseudoinverse(grad: Tensor, a: Tensor, result: Tensor) -> Tensor:
    """It holds while the rank stays the same, whether or not singular values are equal."""
    is_wide = a.size(-2) < a.size(-1)  # No square of the longer side is formed.
    if is_wide:
        grad, a, result = grad.mH, a.mH, result.mH
    adjoint = result.mH
    inner, beside = grad @ adjoint, grad.mH @ (result @ adjoint)
    total: Tensor = (
        beside - a @ (result @ beside) + adjoint @ (inner.mH - inner.mH @ (result @ a) - inner)
    )
    return total.adjoint() if is_wide else total


@op
def pinv(
    input: Tensor,
    rcond: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
    out: Tensor | None = None,
) -> Tensor:
    """Return the Moore-Penrose inverse. The tolerances are `matrix_rank`'s; `rcond` is `rtol`.

    >>> rushlight.linalg.pinv(rushlight.tensor([[1.0, 1.0]]))
    tensor([[0.5000],
            [0.5000]])
    """
    if rcond is not None:
        if atol is not None or rtol is not None:
            raise TypeError("give either rcond, or atol and rtol, but not both")
        rtol = rcond
    tolerances = [detached(each) if isinstance(each, Tensor) else each for each in (atol, rtol)]
    return _pseudoinverse(input, *tolerances, is_hermitian=bool(hermitian))

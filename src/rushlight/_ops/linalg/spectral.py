"""Singular values and eigenvalues, and the ranks and pseudoinverses that come from them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.dtypes import Array
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, array_of, empty, from_array
from ..._prims.legacy import is_on_gpu
from ..checks import check_choice
from . import gpu_solvers, lapack, routines
from .elimination import Pair, Triple
from .lapack import column_major, dtype_of, for_each, sizes_of, square_sizes_of, statuses
from .multiply import product

Tolerance = float | Tensor | None


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class EigenResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


def _finite_matrices(tensor: Tensor) -> list[Array]:
    lapack.check_finite(array := array_of(tensor))
    return [array]


def _check_driver(A: Tensor, driver: str | None) -> None:
    """On a GPU, PyTorch's drivers are accepted, but CuPy chooses."""
    if driver is not None and is_on_gpu(A):
        check_choice("driver", driver, ("gesvd", "gesvdj", "gesvda"), RuntimeError)
    elif driver is not None:
        raise RuntimeError(f"driver must be None on the CPU, not {driver!r}")


@op
def svd(
    A: Tensor, full_matrices: bool = True, *, driver: str | None = None, out: Triple | None = None
) -> SVDResult:
    """Return orthonormal `U` and `Vh`, and descending `S`, with `U @ diag(S) @ Vh = A`.

    With `full_matrices`, `U` and `Vh` are square.

    >>> rushlight.linalg.svd(rushlight.tensor([[0.0, 2.0], [-3.0, 0.0]])).S
    tensor([3., 2.])
    """
    _check_driver(A, driver)
    (batch, rows, columns), dtype = sizes_of(A), dtype_of(A)
    size = min(rows, columns)
    left = column_major(dtype, batch, rows, rows if full_matrices else size)
    right = column_major(dtype, batch, columns if full_matrices else size, columns)
    values = spec_of(dtype.to_real(), (*batch, size))
    if not size:
        return SVDResult(lapack.identities(left), empty(values), lapack.identities(right))
    if is_on_gpu(A) and A._spec.numel:
        return SVDResult(*gpu_solvers.svd(A, full_matrices))
    *factors, info = for_each(
        lambda a: routines.gesdd(a, True, full_matrices),
        batch,
        _finite_matrices(A),
        (left, values, right, statuses(batch)),
    )
    lapack.check_converged(info)
    return SVDResult(*factors)


@op
def svdvals(A: Tensor, *, driver: str | None = None, out: Tensor | None = None) -> Tensor:
    """Return the singular values, in descending order.

    >>> rushlight.linalg.svdvals(rushlight.tensor([[0.0, 2.0], [-3.0, 0.0]]))
    tensor([3., 2.])
    """
    _check_driver(A, driver)
    (batch, rows, columns), dtype = sizes_of(A), dtype_of(A)
    if is_on_gpu(A) and A._spec.numel:
        return gpu_solvers.svdvals(A)
    specs = spec_of(dtype.to_real(), (*batch, min(rows, columns))), statuses(batch)
    values, info = for_each(
        lambda a: routines.gesdd(a, False)[1::2], batch, _finite_matrices(A), specs
    )
    lapack.check_converged(info)
    return values


def hermitian_eigen(input: Tensor, triangle: str, has_vectors: bool) -> EigenResult:
    """Return ascending eigenvalues, and their vectors or else an empty tensor."""
    (batch, size), dtype = square_sizes_of(input), dtype_of(input)
    if triangle not in ("L", "U", "l", "u"):
        raise RuntimeError(f"UPLO must be 'L' or 'U', not {triangle!r}")
    if is_on_gpu(input) and input._spec.numel:
        found = gpu_solvers.hermitian_eigen(input, triangle.upper() == "L", has_vectors)
        return EigenResult(found[0], found[1] if has_vectors else lapack.absent(dtype))
    is_lower, matrices = triangle.upper() == "L", array_of(input)
    if not np.isfinite(matrices).all():
        lapack.check_finite(np.tril(matrices) if is_lower else np.triu(matrices))
    specs = (
        spec_of(dtype.to_real(), (*batch, size)),
        column_major(dtype, batch, size, size * has_vectors),
        statuses(batch),
    )
    values, vectors, info = for_each(
        lambda a: routines.syevd(a, has_vectors, not is_lower), batch, [matrices], specs
    )
    lapack.check_converged(info)
    return EigenResult(values, vectors if has_vectors else lapack.absent(dtype))


@op
def eigh(input: Tensor, UPLO: str = "L", *, out: Pair | None = None) -> EigenResult:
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


def general_eigen(input: Tensor, has_vectors: bool) -> EigenResult:
    """Return complex eigenvalues, and their vectors in the input's type or else an empty tensor.

    For a real matrix, two conjugate vectors are stored as the first one's two parts.
    """
    (batch, size), dtype = square_sizes_of(input), dtype_of(input)
    specs = (
        spec_of(dtype.to_complex(), (*batch, size)),
        column_major(dtype, batch, size, size * has_vectors),
        statuses(batch),
    )
    values, vectors, info = for_each(
        lambda a: routines.geev(a, has_vectors), batch, _finite_matrices(input), specs
    )
    lapack.check_converged(info)
    return EigenResult(values, vectors if has_vectors else lapack.absent(dtype))


@op
def eig(input: Tensor, *, out: Pair | None = None) -> EigenResult:
    """Return the complex eigenvalues, in no set order, and their unit vectors as columns.

    >>> rushlight.linalg.eig(rushlight.tensor([[0.0, -1.0], [1.0, 0.0]])).eigenvalues
    tensor([0.+1.j, 0.-1.j])
    """
    values, vectors = general_eigen(input, True)
    if vectors.dtype.is_complex:
        return EigenResult(values, vectors)
    packed, side = array_of(vectors), array_of(values).imag[..., None, :]
    first, second = packed + 1j * np.roll(packed, -1, -1), np.roll(packed, 1, -1) - 1j * packed
    unpacked = np.where(side > 0, first, np.where(side < 0, second, packed))
    return EigenResult(values, from_array(unpacked, values.dtype, vectors.stride()))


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
    return given.double().unsqueeze(-1)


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
    values = eigvalsh(input) if hermitian else svdvals(input)
    return _are_significant(input, values, atol, rtol).sum(-1)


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
    if hermitian:
        values, left = eigh(input)
        right = left
    else:
        left, values, adjoint = svd(input, full_matrices=False)
        right = adjoint.mH
    inverses = values.reciprocal().where(_are_significant(input, values, atol, rtol), 0.0)
    return product(right * inverses.unsqueeze(-2), left.mH)

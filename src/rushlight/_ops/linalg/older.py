"""The top-level forms of what `rushlight.linalg` does, which have their own arguments."""

from __future__ import annotations

from typing import NamedTuple

from ..._core.dtypes import bool_
from ..._core.spec import spec_of
from ..._dispatch import in_place, op
from ..._prims import Tensor, constant_in, copy
from ..._prims.matrices import column_major
from ..checks import check_rank
from . import (
    common,
    contractions,
    determinants,
    elimination,
    orthogonal,
    powers,
    scaled,
    spectral,
    triangular,
)
from .elimination import Pair, Triple


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    V: Tensor


class QRResult(orthogonal.QRResult): ...


class SlogdetResult(determinants.SlogdetResult): ...


class TriangularSolveResult(NamedTuple):
    solution: Tensor
    cloned_coefficient: Tensor


@op
def cross(
    input: Tensor, other: Tensor, dim: int | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Return the cross products along a dimension, by default the first of size 3.

    >>> rushlight.tensor([1, 0, 0]).cross(rushlight.tensor([0, 1, 0]))
    tensor([0, 0, 1])
    """
    shape = input._spec.shape
    if dim is None and 3 not in shape:
        raise RuntimeError(f"shape {list(shape)} must have a dimension of size 3")
    return contractions.cross(input, other, dim=shape.index(3) if dim is None else dim)


@op
def cholesky(input: Tensor, upper: bool = False, *, out: Tensor | None = None) -> Tensor:
    """Return the lower triangle `L` with `L @ L.mH = input`, or with `upper` its adjoint.

    >>> rushlight.tensor([[4.0, 2.0], [2.0, 10.0]]).cholesky()
    tensor([[2., 0.],
            [1., 3.]])
    """
    return triangular.cholesky(input, upper=upper)


@op
def det(input: Tensor) -> Tensor:
    """Return the determinant of each matrix.

    >>> rushlight.tensor([[1.0, 2.0], [3.0, 4.0]]).det()
    tensor(-2.)
    """
    return determinants.det(input)


@op
def slogdet(input: Tensor, *, out: Pair | None = None) -> SlogdetResult:
    """Return each determinant's sign, and the logarithm of its size.

    >>> rushlight.tensor([[1.0, 3.0], [2.0, 4.0]]).slogdet().sign
    tensor(-1.)
    """
    return SlogdetResult(*determinants.slogdet(input))


@op
def inverse(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse of each matrix.

    >>> rushlight.tensor([[4.0]]).inverse()
    tensor([[0.2500]])
    """
    return elimination.inv(input)


@op
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """Return the Moore-Penrose inverse, ignoring singular values up to `rcond` times the largest.

    >>> rushlight.tensor([[1.0], [1.0]]).pinverse()
    tensor([[0.5000, 0.5000]])
    """
    return spectral.pinv(input, rcond)


@op
def qr(input: Tensor, some: bool = True, *, out: Pair | None = None) -> QRResult:
    """Return orthonormal columns `Q` and an upper triangle `R`. Without `some`, `Q` is square.

    >>> rushlight.tensor([[3.0], [4.0]]).qr().R
    tensor([[-5.]])
    """
    return QRResult(*orthogonal.qr(input, "reduced" if some else "complete"))


@op
def orgqr(input: Tensor, input2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the first columns of `Q`, from the two results of `geqrf`.

    >>> rushlight.orgqr(*rushlight.tensor([[3.0], [4.0]]).geqrf()).T
    tensor([[-0.6000, -0.8000]])
    """
    return orthogonal.householder_product(input, input2)


@op
def svd(
    input: Tensor, some: bool = True, compute_uv: bool = True, *, out: Triple | None = None
) -> SVDResult:
    """Return `U`, `S` and `V`, with `U @ diag(S) @ V.mH = input`.

    Without `some`, `U` and `V` are square. Without `compute_uv`, they are square and zero.

    >>> rushlight.tensor([[0.0, 2.0], [-3.0, 0.0]]).svd().S
    tensor([3., 2.])
    """
    if compute_uv:
        left, values, right = spectral.svd(input, full_matrices=not some)
        return SVDResult(left, values, right.mH)
    batch, rows, columns = common.sizes_of(input)
    left = copy(0, spec_of(input.dtype, (*batch, rows, rows)))
    right = copy(0, column_major(input.dtype, batch, columns, columns))
    return SVDResult(left, spectral.svdvals(input), right)


@op
def triangular_solve(
    input: Tensor,
    A: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    *,
    out: Pair | None = None,
) -> TriangularSolveResult:
    """Return `X` with `A @ X = input`, or `A.mT @ X = input`, and a copy of the triangular `A`.

    >>> A = rushlight.tensor([[2.0, 1.0], [0.0, 4.0]])
    >>> rushlight.tensor([[4.0], [8.0]]).triangular_solve(A).solution.T
    tensor([[1., 2.]])
    """
    batch, size = triangular.system_batch(A, input), A.size(-1)
    solution = triangular.solve_triangular(
        A.mT if transpose else A, input, upper=upper != transpose, unitriangular=unitriangular
    )
    twin = copy(A, column_major(A.dtype, batch, size, size))
    return TriangularSolveResult(solution, constant_in(twin, input))


@op
def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """Return a row of `N` powers for each element of a vector, down to the power 0.

    >>> rushlight.vander(rushlight.tensor([2, 3]), 3)
    tensor([[4, 2, 1],
            [9, 3, 1]])
    """
    check_rank("x", x, 1)
    count = len(x) if N is None else N
    if count < 0:
        raise RuntimeError(f"N is {count}, but it must be 0 or more")
    rising = powers.vander(x if x.dtype is not bool_ else x.long(), N=max(count, 2))[:, :count]
    return (rising if increasing else rising.flip(1)).contiguous()


@op
def lu(
    A: Tensor, pivot: bool = True, get_infos: bool = False, *, out: Pair | Triple | None = None
) -> Pair | Triple:
    """Do `linalg.lu_factor`, but let a matrix be singular. `get_infos` adds a code for each.

    >>> rushlight.tensor([[1.0, 2.0], [2.0, 2.0]]).lu()[1]
    tensor([2, 2], dtype=torch.int32)
    """
    result = elimination.lu_factor_ex(A, pivot=pivot)
    return result if get_infos else result[:2]


@op
def lu_solve(
    input: Tensor, LU_data: Tensor, LU_pivots: Tensor, *, out: Tensor | None = None
) -> Tensor:
    """Return `X` with `A @ X = input`, given the results of `lu(A)`.

    >>> rushlight.ones(1, 2).T.lu_solve(*(rushlight.eye(2) * 4).lu()).flatten()
    tensor([0.2500, 0.2500])
    """
    return elimination.lu_solve(LU_data, LU_pivots, input)


@op
def chain_matmul(*matrices: Tensor, out: Tensor | None = None) -> Tensor:
    """Multiply matrices in the order that takes the least work.

    >>> rushlight.chain_matmul(rushlight.ones(1, 2), rushlight.ones(2, 3), rushlight.ones(3, 1))
    tensor([[6.]])
    """
    if not matrices:
        raise RuntimeError("expected at least one matrix")
    for matrix in matrices:
        check_rank("each matrix", matrix, 2)
    return contractions.multi_dot(matrices) if matrices[1:] else matrices[0].clone()


addmv_ = in_place(scaled.addmv)

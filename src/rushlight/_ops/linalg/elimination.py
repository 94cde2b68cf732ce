"""The LU factorisation, and the solutions and inverses that come from it."""

from __future__ import annotations

from typing import NamedTuple

from ..._core import dtypes
from ..._core.dtypes import Array
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import (
    Tensor,
    cast,
    check_none,
    composite,
    contiguous,
    copy,
    detached,
    gather,
    is_followed,
    linalg,
    positions,
)
from ..._prims.matrices import by_columns, column_copy, transposed
from ..._prims.products import product_like
from ..shaping import cat
from . import common
from .common import dtype_of, solved, square_sizes_of, stack_of
from .triangular import solve_triangular, system_batch

Pair = tuple[Tensor, Tensor]
Triple = tuple[Tensor, Tensor, Tensor]

_LARGEST_TO_FACTOR_TWICE = 16  # The factors of a larger matrix are kept for its gradient.


class LUFactorResult(NamedTuple):
    LU: Tensor
    pivots: Tensor


class LUFactorExResult(NamedTuple):
    LU: Tensor
    pivots: Tensor
    info: Tensor


class LUResult(NamedTuple):
    P: Tensor
    L: Tensor
    U: Tensor


class LUUnpackResult(LUResult): ...


class SolveResult(NamedTuple):
    result: Tensor
    info: Tensor


class InverseResult(NamedTuple):
    inverse: Tensor
    info: Tensor


@op
def lu_factor_ex(
    A: Tensor, *, pivot: bool = True, check_errors: bool = False, out: Triple | None = None
) -> LUFactorExResult:
    """Do `lu_factor`, but give the position from 1 of the first zero on the diagonal, or 0.

    >>> rushlight.linalg.lu_factor_ex(rushlight.ones(2, 2)).info
    tensor(2, dtype=torch.int32)
    """
    common.sizes_of(A)
    dtype_of(A)
    if not pivot:
        raise RuntimeError("pivot must be True, since LAPACK has no LU without pivoting")
    packed, pivots, info = solved(linalg.lu_factor, A)
    if check_errors:
        common.check_nonsingular(info)
    return LUFactorExResult(packed, pivots, common.unsaved(info, A))


@op
def lu_factor(A: Tensor, *, pivot: bool = True, out: Pair | None = None) -> LUFactorResult:
    """Return both triangles of `lu` in one matrix, and the row swaps, counted from 1.

    >>> rushlight.linalg.lu_factor(rushlight.tensor([[1.0, 3.0], [2.0, 4.0]])).LU
    tensor([[2.0000, 4.0000],
            [0.5000, 1.0000]])
    """
    return LUFactorResult(*lu_factor_ex(A, pivot=pivot, check_errors=True)[:2])


def _check_pivots(packed: Tensor, pivots: Tensor) -> None:
    batch, rows, columns = common.sizes_of(packed)
    spec, shape = pivots._spec, (*batch, min(rows, columns))
    if spec.dtype is not dtypes.int32 or spec.shape != shape:
        raise RuntimeError(f"pivots must be int32{list(shape)}, as from lu_factor, not {spec}")

    def explain(swaps: Array) -> None:
        worst = swaps.max() if swaps.max() > rows else swaps.min()
        raise RuntimeError(f"pivots must be from 1 to {rows}, but one is {worst}")

    check_none((pivots < 1) | (pivots > rows), explain, pivots)


def _row_order(pivots: Tensor, rows: int, is_undone: bool = False) -> Tensor:
    """Return which of the original rows each row is, after LAPACK's swaps or their reverse."""
    if not pivots._spec.numel:
        return positions(rows).expand(*pivots._spec.shape[:-1], rows)
    order: Tensor = linalg.row_order(contiguous(pivots), rows=rows, is_undone=is_undone)
    return order


def _rows_at(matrices: Tensor, order: Tensor) -> Tensor:
    """Return a column-major copy with the rows in this order, whose batch broadcasts."""
    if not matrices._spec.numel:
        return column_copy(matrices)
    turned = transposed(matrices)._spec
    layout = spec_of(turned.dtype, turned.shape, (*turned.strides[:-1], 0))
    return transposed(gather(matrices, layout, (order * turned.strides[-1]).unsqueeze(-2)))


def substituted(packed: Tensor, pivots: Tensor, B: Tensor, adjoint: bool) -> Tensor:
    """Solve with the two triangles, for right-hand sides that have the whole batch."""
    order = _row_order(pivots, packed._spec.shape[-1], adjoint)
    if not adjoint:
        B = solve_triangular(packed, _rows_at(B, order), upper=False, unitriangular=True)
        return solve_triangular(packed, B, upper=True)
    packed = packed.mH
    B = solve_triangular(packed, B, upper=False)
    return _rows_at(solve_triangular(packed, B, upper=True, unitriangular=True), order)


@linalg.lu_factor.derivative("a")
def _of_factors(grad: tuple[Tensor, None, None], result: Triple) -> Tensor:
    """The rows or columns outside the leading square solve a system with one of its triangles."""
    (packed, pivots, _), of_packed = result, grad[0]
    _, rows, columns = common.sizes_of(packed)
    size = min(rows, columns)
    adjoint, of_square = packed[..., :size, :size].mH, of_packed[..., :size, :size]

    def undo_lower(matrices: Tensor) -> Tensor:
        return solve_triangular(adjoint, matrices, upper=True, unitriangular=True)

    def undo_upper(matrices: Tensor) -> Tensor:
        return solve_triangular(adjoint, matrices, upper=False, left=False)

    if rows < columns:
        of_rest = undo_lower(of_packed[..., size:])
        of_square = of_square - (of_rest @ packed[..., size:].mH).tril(-1)
    elif rows > columns:
        of_rest = undo_upper(of_packed[..., size:, :])
        of_square = of_square - (packed[..., size:, :].mH @ of_rest).triu()
    below = (of_square + adjoint.triu(1) @ of_square).tril(-1)
    of_rows = undo_upper(undo_lower(below + (of_square @ adjoint.tril()).triu()))
    if rows != columns:
        of_rows = cat([of_rows, of_rest], -1 if rows < columns else -2)
    return _rows_at(of_rows, _row_order(pivots, rows, is_undone=True))


@op(has_second_pass=True)
def lu_unpack(
    LU_data: Tensor,
    LU_pivots: Tensor,
    unpack_data: bool = True,
    unpack_pivots: bool = True,
    *,
    out: Triple | None = None,
) -> LUUnpackResult:
    """Turn the results of `linalg.lu_factor` into those of `linalg.lu`.

    >>> rushlight.lu_unpack(*rushlight.linalg.lu_factor(rushlight.eye(2).flip(0))).P
    tensor([[0., 1.],
            [1., 0.]])
    """
    (_, rows, columns), dtype = common.sizes_of(LU_data), dtype_of(LU_data)
    permutation, lower, upper = (common.absent(dtype) for _ in range(3))
    if unpack_pivots:
        _check_pivots(LU_data, LU_pivots)
        order = _row_order(LU_pivots, rows).unsqueeze(-2)
        permutation = contiguous(cast(common.with_column(positions(rows)) == order, dtype))
    if unpack_data:
        size = min(rows, columns)
        lower = LU_data[..., :size].tril(-1) + common.identities(spec_of(dtype, (rows, size)))
        lower, upper = lower.contiguous(), LU_data[..., :size, :].triu().contiguous()
    return LUUnpackResult(detached(permutation), lower, upper)


@op
def lu(A: Tensor, *, pivot: bool = True, out: Triple | None = None) -> LUResult:
    """Return a permutation, a unit lower triangle and an upper one, with `P @ L @ U = A`.

    >>> rushlight.linalg.lu(rushlight.tensor([[1.0, 3.0], [2.0, 4.0]])).U
    tensor([[2., 4.],
            [0., 1.]])
    """
    return LUResult(*lu_unpack(*lu_factor_ex(A, pivot=pivot)[:2]))


@op
def lu_solve(
    LU: Tensor,
    pivots: Tensor,
    B: Tensor,
    *,
    left: bool = True,
    adjoint: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Do `solve` with the results of `lu_factor`. With `adjoint`, the matrix is `A.mH`.

    >>> factors = rushlight.linalg.lu_factor(rushlight.tensor([[1.0, 3.0], [2.0, 4.0]]))
    >>> rushlight.linalg.lu_solve(*factors, rushlight.tensor([[7.0], [10.0]]))
    tensor([[1.],
            [2.]])
    """
    batch, _ = system_batch(LU, B, left), dtype_of(LU)
    if not left:
        return lu_solve(LU, pivots, B.mH, adjoint=not adjoint).adjoint()
    _check_pivots(LU, pivots)
    return substituted(LU, pivots, stack_of(B, batch), bool(adjoint))


def holds_vectors(a: Tensor, b: Tensor) -> bool:
    """Say whether the right-hand side `b` is one vector, or one for each matrix in `a`."""
    return len(b._spec.shape) == 1 or b._spec.shape == a._spec.shape[:-1]


@composite
def _solve_factored(
    a: Tensor, b: Tensor, packed: Tensor, pivots: Tensor, *, adjoint: bool
) -> Tensor:
    """Solve a system whose matrix, or else its adjoint, has these constant factors."""
    return substituted(packed, pivots, b, adjoint)


@_solve_factored.derivative("a", "b")
def _of_factored_system(
    grad: Tensor,
    a: Tensor,
    packed: Tensor,
    pivots: Tensor,
    result: Tensor,
    needs: tuple[bool, bool],
    adjoint: bool,
) -> tuple[Tensor | None, Tensor]:
    of_b = _solve_factored(a.mH, grad, packed, pivots, adjoint=not adjoint)
    return product_like(-of_b, result.mH, a._spec) if needs[0] else None, of_b


def _factor_and_solve(A: Tensor, B: Tensor) -> Pair:
    packed, pivots, info = solved(linalg.lu_factor, detached(A))
    return _solve_factored(A, B, packed, pivots, adjoint=False), info


linalg.solve.composite = _factor_and_solve


@linalg.solve.derivative("a", "b")
def _of_system(
    grad: tuple[Tensor, None], a: Tensor, result: Pair, needs: tuple[bool, bool]
) -> tuple[Tensor | None, Tensor]:
    of_b, _ = linalg.solve(a.mH, grad[0])
    return -of_b @ result[0].mH if needs[0] else None, of_b


def _solve_matrices(A: Tensor, B: Tensor) -> SolveResult:
    batch, _ = system_batch(A, B), dtype_of(A)
    B = stack_of(B, batch)
    keeps_factors = A._spec.shape[-1] > _LARGEST_TO_FACTOR_TWICE and is_followed(A, B)
    if A._spec.shape[:-2] == batch and B._spec.numel and not keeps_factors:
        return SolveResult(*linalg.solve(A, B))
    return SolveResult(*_factor_and_solve(A, B))  # A matrix that is shared is factored once.


@op
def solve_ex(
    A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False, out: Pair | None = None
) -> SolveResult:
    """Do `solve`, but give a code for each matrix, which is 0 unless it is singular.

    >>> rushlight.linalg.solve_ex(rushlight.ones(2, 2), rushlight.ones(2)).info
    tensor(2, dtype=torch.int32)
    """
    is_vector = holds_vectors(A, B)
    matrices = common.with_column(B) if is_vector else B
    if left:
        solution, info = _solve_matrices(A, matrices)
    else:
        system_batch(A, matrices, left=False)
        solution, info = _solve_matrices(A.mT, matrices.mT)
        solution = solution.mT
    if check_errors:
        common.check_nonsingular(info)
    if is_vector:
        solution = solution.squeeze(-1)
        if solution.ndim > 1 and left:  # PyTorch lays a batch of vectors out as columns.
            solution = copy(solution, by_columns(solution._spec))
    return SolveResult(solution, common.unsaved(info, A, B))


@op
def solve(A: Tensor, B: Tensor, *, left: bool = True, out: Tensor | None = None) -> Tensor:
    """Return `X` with `A @ X = B`, or `X @ A = B`. `B` holds matrices or vectors.

    >>> A = rushlight.tensor([[1.0, 3.0], [2.0, 4.0]])
    >>> rushlight.linalg.solve(A, rushlight.tensor([7.0, 10.0]))
    tensor([1., 2.])
    """
    return solve_ex(A, B, left=left, check_errors=True).result


@composite
def _inverted(a: Tensor) -> Pair:
    solution, info = _solve_matrices(a, common.identities(spec_of(a.dtype, a._spec.shape[-2:])))
    return solution, info


@_inverted.derivative("a")
def _of_inverse(grad: tuple[Tensor, None], result: Pair) -> Tensor:
    adjoint = result[0].adjoint()
    return -(adjoint @ grad[0] @ adjoint)


@op
def inv_ex(A: Tensor, *, check_errors: bool = False, out: Pair | None = None) -> InverseResult:
    """Do `inv`, but give a code for each matrix, which is 0 unless it is singular.

    >>> rushlight.linalg.inv_ex(rushlight.ones(2, 2)).info
    tensor(2, dtype=torch.int32)
    """
    square_sizes_of(A)
    dtype_of(A)
    inverse, info = _inverted(A)
    if check_errors:
        common.check_nonsingular(info)
    return InverseResult(inverse, common.unsaved(info, A))


@op
def inv(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse of each matrix.

    >>> rushlight.linalg.inv(rushlight.tensor([[1.0, 3.0], [2.0, 4.0]]))
    tensor([[-2.0000,  1.5000],
            [ 1.0000, -0.5000]])
    """
    return inv_ex(A, check_errors=True).inverse

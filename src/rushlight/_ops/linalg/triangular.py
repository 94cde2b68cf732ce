"""Triangular systems, and the Cholesky factorisation."""

from __future__ import annotations

from typing import NamedTuple

from ..._core import layout
from ..._core.layout import Shape
from ..._dispatch import op
from ..._prims import Tensor, linalg
from ..._prims.matrices import by_columns
from ..checks import check_same_dtype
from . import common
from .common import dtype_of, solved, square_sizes_of, stack_of


class CholeskyResult(NamedTuple):
    L: Tensor
    info: Tensor


def system_batch(a: Tensor, b: Tensor, left: bool = True) -> Shape:
    """Check the operands of `a @ x = b`, or of `x @ a = b`, and return their common batch."""
    a_batch, size = square_sizes_of(a, "A")
    b_batch, rows, columns = common.sizes_of(b, "B")
    check_same_dtype(a._spec.dtype, b._spec.dtype)
    if size != (rows if left else columns):
        raise RuntimeError(
            f"A is {size} by {size}, so B must have {size} {'rows' if left else 'columns'}, but it "
            f"is {rows} by {columns}"
        )
    return a_batch if a_batch == b_batch else layout.broadcast_shapes(a_batch, b_batch)


@op
def solve_triangular(
    input: Tensor,
    B: Tensor,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """Return `X` with `input @ X = B`, or `X @ input = B`, reading one triangle of `input`.

    A zero on the diagonal gives infinities or NaNs.

    >>> A = rushlight.tensor([[2.0, 1.0], [0.0, 4.0]])
    >>> rushlight.linalg.solve_triangular(A, rushlight.tensor([[4.0], [8.0]]), upper=True)
    tensor([[1.],
            [2.]])
    """
    batch, _ = system_batch(input, B, left), dtype_of(input)
    operands = stack_of(input, batch), stack_of(B, batch)
    forms = {"upper": bool(upper), "left": bool(left), "is_unit": bool(unitriangular)}
    solution: Tensor = solved(linalg.triangular_solve, *operands, **forms)
    return solution


@op
def cholesky_ex(
    input: Tensor,
    *,
    upper: bool = False,
    check_errors: bool = False,
    out: tuple[Tensor, Tensor] | None = None,
) -> CholeskyResult:
    """Do `cholesky`, but give the order of the first minor that is not positive definite, or 0.

    >>> rushlight.linalg.cholesky_ex(rushlight.tensor([[1.0, 2.0], [2.0, 1.0]])).info
    tensor(2, dtype=torch.int32)
    """
    square_sizes_of(input)
    dtype_of(input)
    triangle, info = solved(linalg.cholesky, input, upper=bool(upper))
    if input._spec.numel:
        info = info.where(info != 0, common.first_place(triangle.diagonal(0, -2, -1).isnan()))
    if check_errors:
        common.check_status(info, "is not positive definite, from its leading minor of order {}")
    return CholeskyResult(triangle, info)


@op
def cholesky(input: Tensor, *, upper: bool = False, out: Tensor | None = None) -> Tensor:
    """Return the lower triangle `L` with `L @ L.mH = input`, or with `upper` its adjoint.

    >>> rushlight.linalg.cholesky(rushlight.tensor([[4.0, 2.0], [2.0, 10.0]]))
    tensor([[2., 0.],
            [1., 3.]])
    """
    return cholesky_ex(input, upper=upper, check_errors=True).L


@op
def cholesky_solve(
    input: Tensor, input2: Tensor, upper: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Return `X` with `A @ X = input`, where `input2` is the Cholesky factor of `A`.

    >>> L = rushlight.tensor([[2.0, 0.0], [1.0, 2.0]])
    >>> rushlight.tensor([[8.0], [12.0]]).cholesky_solve(L)
    tensor([[1.],
            [2.]])
    """
    system_batch(input2, input)
    lower = input2.mH if upper else input2
    return solve_triangular(lower.mH, solve_triangular(lower, input, upper=False), upper=True)


@op
def cholesky_inverse(input: Tensor, upper: bool = False, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse of the matrix whose Cholesky factor is `input`.

    >>> rushlight.tensor([[2.0]]).cholesky_inverse()
    tensor([[0.2500]])
    """
    square_sizes_of(input)
    dtype_of(input)
    if input._spec.numel:
        common.check_nonsingular(common.first_place(input.diagonal(0, -2, -1) == 0))
    inverse: Tensor = solved(linalg.cholesky_inverse, input, upper=bool(upper))
    return inverse


def _invert_by_solving(factor: Tensor, *, upper: bool) -> Tensor:
    return cholesky_solve(common.identities(by_columns(factor._spec)), factor, upper)


linalg.cholesky_inverse.composite = _invert_by_solving

"""Triangular systems, and the Cholesky factorisation."""

from __future__ import annotations

from typing import NamedTuple

from ..._core import layout
from ..._core.layout import Shape
from ..._dispatch import op
from ..._prims import Tensor, composite, linalg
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


@linalg.triangular_solve.derivative("a", "b")
def _of_triangular_system(
    grad: Tensor,
    a: Tensor,
    result: Tensor,
    needs: tuple[bool, bool],
    upper: bool,
    left: bool,
    is_unit: bool,
) -> tuple[Tensor | None, Tensor]:
    of_b = solve_triangular(a.mH, grad, upper=not upper, left=left, unitriangular=is_unit)
    if not needs[0]:
        return None, of_b
    of_a = -(of_b @ result.mH if left else result.mH @ of_b)
    return of_a.triu(int(is_unit)) if upper else of_a.tril(-int(is_unit)), of_b


@linalg.cholesky.derivative("a")
def _of_cholesky(grad: tuple[Tensor, None], result: tuple[Tensor, Tensor], upper: bool) -> Tensor:
    """It is Hermitian, like the changes that the matrix is allowed."""
    lower, of_lower = (result[0].mH, grad[0].mH) if upper else (result[0], grad[0])
    inner = (lower.mH @ of_lower).tril() * 0.5
    inner = solve_triangular(lower.mH, inner + inner.tril(-1).mH, upper=True)
    return solve_triangular(lower, inner, upper=False, left=False)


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
        # Pyro's samplers recover from an error that has these words.
        reason = "the input is not positive-definite, from its leading minor of order {}"
        common.check_status(info, f"has no factor: {reason}")
    return CholeskyResult(triangle, common.unsaved(info, input))


@op
def cholesky(input: Tensor, *, upper: bool = False, out: Tensor | None = None) -> Tensor:
    """Return the lower triangle `L` with `L @ L.mH = input`, or with `upper` its adjoint.

    >>> rushlight.linalg.cholesky(rushlight.tensor([[4.0, 2.0], [2.0, 10.0]]))
    tensor([[2., 0.],
            [1., 3.]])
    """
    return cholesky_ex(input, upper=upper, check_errors=True).L


@composite
def _solve_by_cholesky(b: Tensor, factor: Tensor, *, upper: bool) -> Tensor:
    lower = factor.mH if upper else factor
    return solve_triangular(lower.mH, solve_triangular(lower, b, upper=False), upper=True)


def _of_factor(of_product: Tensor, factor: Tensor, upper: bool) -> Tensor:
    """Return a factor's gradient from that of `L @ L.mH`. As in PyTorch, it is no triangle."""
    both = of_product + of_product.adjoint()
    return factor @ both if upper else both @ factor


@_solve_by_cholesky.derivative("b", "factor")
def _of_cholesky_system(
    grad: Tensor, factor: Tensor, result: Tensor, needs: tuple[bool, bool], upper: bool
) -> tuple[Tensor, Tensor | None]:
    of_b = _solve_by_cholesky(grad, factor, upper=upper)
    return of_b, _of_factor(-(of_b @ result.mH), factor, upper) if needs[1] else None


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
    return _solve_by_cholesky(input, input2, upper=bool(upper))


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


@linalg.cholesky_inverse.derivative("factor")
def _of_cholesky_inverse(grad: Tensor, factor: Tensor, result: Tensor, upper: bool) -> Tensor:
    return _of_factor(-(result @ grad @ result), factor, upper)


def _invert_by_solving(factor: Tensor, *, upper: bool) -> Tensor:
    return cholesky_solve(common.identities(by_columns(factor._spec)), factor, upper)


linalg.cholesky_inverse.composite = _invert_by_solving

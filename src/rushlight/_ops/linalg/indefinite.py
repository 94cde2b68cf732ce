"""The LDL factorisation of symmetric or Hermitian matrices, which need not be definite."""

from __future__ import annotations

from typing import NamedTuple

from ..._core.dtypes import Array, int32
from ..._dispatch import op
from ..._prims import Tensor, cast, check_none, linalg, positions
from . import common
from .elimination import Pair, Triple
from .triangular import system_batch


class LDLFactorResult(NamedTuple):
    LD: Tensor
    pivots: Tensor


class LDLFactorExResult(NamedTuple):
    LD: Tensor
    pivots: Tensor
    info: Tensor


@op(is_differentiable=False)
def ldl_factor_ex(
    input: Tensor, *, hermitian: bool = False, check_errors: bool = False, out: Triple | None = None
) -> LDLFactorExResult:
    """Do `ldl_factor`, but give the position from 1 of the first zero on the diagonal, or 0.

    >>> rushlight.linalg.ldl_factor_ex(rushlight.ones(2, 2)).info
    tensor(2, dtype=torch.int32)
    """
    common.square_sizes_of(input)
    is_hermitian = common.dtype_of(input).is_complex and bool(hermitian)
    result = LDLFactorExResult(*common.solved(linalg.ldl_factor, input, is_hermitian=is_hermitian))
    if check_errors:
        common.check_nonsingular(result.info)
    return result


@op(is_differentiable=False)
def ldl_factor(
    input: Tensor, *, hermitian: bool = False, out: Pair | None = None
) -> LDLFactorResult:
    """Return `L` and the block diagonal `D` in one triangle, and the swaps, as LAPACK packs them.

    >>> rushlight.linalg.ldl_factor(rushlight.tensor([[2.0, 1.0], [1.0, -3.0]])).LD
    tensor([[ 2.0000,  0.0000],
            [ 0.5000, -3.5000]])
    """
    return LDLFactorResult(*ldl_factor_ex(input, hermitian=hermitian, check_errors=True)[:2])


def _refuse_pivots(pivots: Array) -> None:
    raise RuntimeError(
        f"the pivots must be from 1 to {pivots.shape[-1]} in size, with negative ones in pairs, as "
        "ldl_factor gives them"
    )


@op
def ldl_solve(
    LD: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False, out: Tensor | None = None
) -> Tensor:
    """Do `solve` with the results of `ldl_factor`.

    >>> factors = rushlight.linalg.ldl_factor(rushlight.tensor([[0.0, 2.0], [2.0, 0.0]]))
    >>> rushlight.linalg.ldl_solve(*factors, rushlight.tensor([[2.0], [6.0]]))
    tensor([[3.],
            [1.]])
    """
    batch, dtype, size = system_batch(LD, B), common.dtype_of(LD), LD.size(-1)
    if not pivots.dtype._is_integer or pivots.shape != LD.shape[:-1]:
        raise RuntimeError(
            f"pivots must be integers of shape {list(LD.shape[:-1])}, not {pivots._spec}"
        )
    # LAPACK would follow a bad pivot outside the matrix.
    is_open = (pivots < 0).cumsum(-1) % 2 == 1
    is_unpaired = is_open & ((pivots > 0) | (positions(size) == size - 1))
    is_outside = (pivots == 0) | (pivots < -size) | (pivots > size)
    check_none(is_unpaired | is_outside, _refuse_pivots, pivots)
    swaps = cast(pivots, int32).expand(*batch, size)
    operands = common.stack_of(LD, batch), swaps, common.stack_of(B, batch)
    is_hermitian = bool(hermitian) and dtype.is_complex
    solution: Tensor = common.solved(linalg.ldl_solve, *operands, is_hermitian=is_hermitian)
    return solution

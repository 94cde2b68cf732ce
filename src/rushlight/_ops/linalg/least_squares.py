"""Least squares."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core import dtypes, layout
from ..._dispatch import op
from ..._prims import (
    Tensor,
    composite,
    copy,
    detached,
    is_followed,
    linalg,
    straight_through,
    view_with,
)
from ..checks import check_choice, check_same_dtype
from ..reductions.common import squared_magnitude
from . import common
from .common import dtype_of, sizes_of, solved, stack_of
from .elimination import holds_vectors
from .orthogonal import at_least
from .spectral import pinv

_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")


class LstsqResult(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


class Fit(NamedTuple):
    """What LAPACK's least-squares drivers give. Rows past the solution's hold the residuals."""

    padded: Tensor
    factors: Tensor
    rank: Tensor
    singular_values: Tensor
    info: Tensor


@op
def fit(A: Tensor, B: Tensor, driver: str, rcond: float | None = None) -> Fit:
    """Run a least-squares driver on batches. As an op, it is traced even if `lstsq` cannot be."""
    (a_batch, rows, columns), dtype = sizes_of(A), dtype_of(A)
    b_batch, b_rows, _ = sizes_of(B, "B")
    check_same_dtype(A._spec.dtype, B._spec.dtype)
    if b_rows != rows:
        raise RuntimeError(f"A has {rows} rows, so B must have as many, not {b_rows}")
    batch = layout.broadcast_shapes(a_batch, b_batch)
    cutoff = float(np.finfo(dtype._numpy).eps) * max(rows, columns) if rcond is None else rcond
    common.check_finite(A)
    if driver == "gelsd":  # The others only multiply B, but this one iterates on it.
        common.check_finite(B)
    operands = stack_of(A, batch), stack_of(at_least(B, -2, columns), batch)
    found = Fit(*solved(linalg.least_squares, *operands, driver=driver, cutoff=float(cutoff)))
    if driver == "gels":
        common.check_status(found.info, "does not have full rank, which the driver gels needs")
    common.check_converged(found.info)
    return found


def _fit_with_values(A: Tensor, B: Tensor, driver: str, rcond: float | None) -> Fit:
    """Do `fit`, but mind that one empty operand leaves something to find about the other."""
    *outer, count = B._spec.shape
    if not count:
        found = fit(A, B.new_zeros(*outer, 1), driver, rcond)
        return found._replace(padded=found.padded[..., :0])
    found = fit(A, B, driver, rcond)
    if A._spec.shape[-1]:
        return found
    return found._replace(padded=copy(B.expand_as(found.padded), found.padded._spec))


@composite
def _as_fitted(a: Tensor, b: Tensor, solution: Tensor, *, rcond: float | None) -> Tensor:
    """Give a constant solution the derivative of `pinv(a, rcond) @ b`."""
    return view_with(solution, solution._spec)


@_as_fitted.derivative("a", "b")
def _of_least_squares(
    grad: Tensor,
    a: Tensor,
    b: Tensor,
    result: Tensor,
    needs: tuple[bool, bool],
    rcond: float | None,
) -> tuple[Tensor | None, Tensor]:
    inverse = pinv(a, rcond)
    of_b = inverse.mH @ grad
    if not needs[0]:
        return None, of_b
    outside_range = (b - a @ result) @ (inverse @ of_b).mH
    in_null_space = (inverse.mH @ result) @ (grad - a.mH @ of_b).mH
    return outside_range + in_null_space - of_b @ result.mH, of_b


@op
def lstsq(
    input: Tensor,
    b: Tensor,
    rcond: float | None = None,
    *,
    driver: str | None = None,
    out: tuple[Tensor, Tensor, Tensor, Tensor] | None = None,
) -> LstsqResult:
    """Return the smallest `X` that minimises the norm of `input @ X - b`.

    The drivers "gelsd" and "gelss" give singular values, and all but "gels" give the rank. All but
    the default, "gelsy", give squared residuals for a tall matrix of full rank.

    >>> rushlight.linalg.lstsq(rushlight.ones(2, 1), rushlight.tensor([1.0, 2.0])).solution
    tensor([1.5000])
    """
    driver = "gelsy" if driver is None else driver.lower()
    check_choice("driver", driver, _DRIVERS, RuntimeError)
    _, rows, columns = sizes_of(input)
    if input.ndim - len(b._spec.shape) not in (0, 1):
        raise RuntimeError(
            f"b must be {input.ndim}-d or {input.ndim - 1}-d, but has shape {list(b.shape)}"
        )
    is_vector = holds_vectors(input, b)
    has_values = driver in ("gelsd", "gelss")
    b = common.with_column(b) if is_vector else b
    found = (_fit_with_values if has_values else fit)(detached(input), detached(b), driver, rcond)
    real, solution = input.dtype.to_real(), found.padded[..., :columns, :]
    if rcond is not None and rcond < 0:  # LAPACK takes that for the type's precision.
        rcond = float(np.finfo(real._numpy).eps)
    solution = _as_fitted(input, b, solution, rcond=0.0 if driver == "gels" else rcond)
    residuals = common.absent(real)
    if rows > columns and (driver == "gels" or (has_values and (found.rank == columns).all())):
        residuals = found.padded[..., columns:, :].abs().square().sum(-2)
        if is_followed(input, b):
            residuals = straight_through(residuals, squared_magnitude(input @ solution - b).sum(-2))
    return LstsqResult(
        solution.squeeze(-1) if is_vector else solution,
        residuals,
        common.absent(dtypes.int64) if driver == "gels" else found.rank,
        found.singular_values if has_values else detached(common.absent(real)),
    )

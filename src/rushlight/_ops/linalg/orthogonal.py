"""The QR factorisation, and least squares."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core import dtypes, layout
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import (
    Tensor,
    composite,
    constant_in,
    copy,
    detached,
    is_followed,
    linalg,
    straight_through,
    view_with,
)
from ..._prims.matrices import by_columns, column_copy, column_major, triangle
from ..checks import check_choice, check_same_dtype
from ..reductions.common import squared_magnitude
from ..shaping import cat
from . import common
from .common import dtype_of, sizes_of, solved, stack_of
from .elimination import Pair, holds_vectors
from .spectral import pinv
from .triangular import solve_triangular

_MODES = ("reduced", "complete", "r")
_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")


class GeqrfResult(NamedTuple):
    a: Tensor
    tau: Tensor


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class LstsqResult(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


@op
def geqrf(input: Tensor, *, out: Pair | None = None) -> GeqrfResult:
    """Return LAPACK's packed QR: `R` above the reflectors that make up `Q`, and their scales.

    >>> rushlight.tensor([[3.0], [4.0]]).geqrf().tau
    tensor([1.6000])
    """
    sizes_of(input)
    dtype_of(input)
    return GeqrfResult(*solved(linalg.geqrf, input))


def _check_scales(reflectors: Tensor, tau: Tensor) -> None:
    batch, shape = sizes_of(reflectors)[0], tau._spec.shape
    check_same_dtype(reflectors._spec.dtype, tau._spec.dtype)
    most = min(reflectors._spec.shape[-2:])
    if not shape or shape[:-1] != batch or shape[-1] > most:
        raise RuntimeError(
            f"tau must have the batch shape {list(batch)} and then at most {most} elements, but "
            f"has shape {list(shape)}"
        )


def _at_least(matrices: Tensor, dim: int, size: int) -> Tensor:
    """Pad matrices with zeros, if they are smaller than this in one dimension."""
    shape = list(matrices._spec.shape)
    shape[dim] = size - shape[dim]
    return cat([matrices, matrices.new_zeros(shape)], dim) if shape[dim] > 0 else matrices


def _reflected(reflectors: Tensor, tau: Tensor, other: Tensor, left: bool, adjoint: bool) -> Tensor:
    """Do `ormqr` in ops that have derivatives. `Q` is `I - V @ T @ V.mH`, for a triangle `T`."""
    shape = (reflectors.size(-2), tau.size(-1))
    vectors = reflectors[..., : shape[1]].tril(-1) + common.identities(spec_of(tau.dtype, shape))
    scaled = tau.unsqueeze(-1) * vectors.mH
    rest = solve_triangular(scaled @ vectors, scaled, upper=True, unitriangular=True)
    first, second = (rest.mH, vectors.mH) if adjoint else (vectors, rest)
    change = first @ (second @ other) if left else (other @ first) @ second
    return column_copy(other - change)


def _expand_reflectors(reflectors: Tensor, tau: Tensor, columns: int) -> Tensor:
    """Return this many columns of the reflectors' product."""
    (batch, rows, _), dtype = sizes_of(reflectors), dtype_of(reflectors)
    if not tau._spec.numel:
        identities = common.identities(column_major(dtype, batch, rows, columns))
        return constant_in(identities, reflectors, tau)
    if is_followed(reflectors, tau):
        identity = common.identities(spec_of(dtype, (rows, columns)))
        return _reflected(reflectors, tau, identity, True, False)
    product: Tensor = linalg.householder_product(
        _at_least(reflectors, -1, columns)[..., :columns], tau
    )
    return product


@op
def householder_product(input: Tensor, tau: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Return the first columns of `Q`, from the results of `geqrf`.

    >>> rushlight.linalg.householder_product(*rushlight.tensor([[3.0], [4.0]]).geqrf())
    tensor([[-0.6000],
            [-0.8000]])
    """
    _, rows, columns = sizes_of(input)
    if rows < columns:
        raise RuntimeError(
            f"the input must have no more columns than rows, but is {rows} by {columns}"
        )
    _check_scales(input, tau)
    return _expand_reflectors(input, tau, columns)


@op
def ormqr(
    input: Tensor,
    input2: Tensor,
    input3: Tensor,
    left: bool = True,
    transpose: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Multiply `input3` by `Q`, or by its adjoint, given the two results of `geqrf`.

    >>> x = rushlight.tensor([[3.0], [4.0]])
    >>> rushlight.ormqr(*x.geqrf(), x, transpose=True)[0]
    tensor([-5.])
    """
    (batch, size, _), _ = sizes_of(input), dtype_of(input)
    other_batch, rows, columns = sizes_of(input3, "the other matrix")
    _check_scales(input, input2)
    check_same_dtype(input._spec.dtype, input3._spec.dtype)
    if other_batch != batch or size != (rows if left else columns):
        raise RuntimeError(
            f"the other matrix must have the batch shape {list(batch)} and {size} "
            f"{'rows' if left else 'columns'}, but has shape {list(input3.shape)}"
        )
    if not input2._spec.numel:
        return constant_in(copy(input3, by_columns(input3._spec)), input, input2)
    if is_followed(input, input2, input3):
        return _reflected(input, input2, input3, left, transpose)
    forms = {"left": bool(left), "is_adjoint": bool(transpose)}
    product: Tensor = solved(linalg.ormqr, input, input2, input3, **forms)
    return product


def _qr_of_reflectors(A: Tensor, *, inner: int) -> Pair:
    packed, tau = geqrf(A)
    return _expand_reflectors(packed, tau, inner), triangle(packed[..., :inner, :], True)


linalg.qr.composite = _qr_of_reflectors


@linalg.qr.derivative("a")
def _of_qr(grad: tuple[Tensor | None, Tensor | None], result: Pair) -> Tensor:
    """A wide matrix's leading square decides `Q`, and the rest is `Q` times the rest of `R`."""
    q, r = result
    size, columns = r._spec.shape[-2:]
    if size > columns:
        raise NotImplementedError(
            "the derivative for a tall matrix's 'qr' is not implemented in the mode 'complete', "
            "since the extra columns of Q are not unique; use the mode 'reduced'"
        )
    of_q, of_r = grad
    inner = q.new_zeros(size, size) if of_q is None else -(q.mH @ of_q)
    if of_r is not None:
        inner = inner + of_r[..., :size] @ r[..., :size].mH
        if size < columns:
            of_rest = of_r[..., size:]
            through_rest = r[..., size:] @ of_rest.mH
            inner = inner - through_rest
            of_q = q @ through_rest if of_q is None else of_q + q @ through_rest
    upper = inner.triu()
    mirrored = upper + upper.mH
    total = q @ (mirrored * 0.5).where(common.on_diagonal(size, size), mirrored)
    total = total if of_q is None else total + of_q
    of_square = solve_triangular(r[..., :size].mH, total, upper=False, left=False)
    if size == columns:
        return of_square
    return _at_least(of_square, -1, columns) if of_r is None else cat([of_square, q @ of_rest], -1)


@op
def qr(A: Tensor, mode: str = "reduced", *, out: Pair | None = None) -> QRResult:
    """Return orthonormal columns `Q` and an upper triangle `R`, with `Q @ R = A`.

    `Q` is square in the mode "complete", and is left out in the mode "r".

    >>> rushlight.linalg.qr(rushlight.tensor([[3.0], [4.0]])).R
    tensor([[-5.]])
    """
    check_choice("mode", mode, _MODES, RuntimeError)
    (_, rows, columns), dtype = sizes_of(A), dtype_of(A)
    inner = rows if mode == "complete" else min(rows, columns)
    if mode == "r" and is_followed(A):  # The derivative needs `Q`.
        return QRResult(common.absent(dtype), linalg.qr(A, inner=inner)[1])
    if mode == "r":
        return QRResult(common.absent(dtype), triangle(geqrf(A).a[..., :inner, :], True))
    return QRResult(*linalg.qr(A, inner=inner))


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
    operands = stack_of(A, batch), stack_of(_at_least(B, -2, columns), batch)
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

"""The QR factorisation."""

from __future__ import annotations

from typing import NamedTuple

from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import (
    Tensor,
    constant_in,
    copy,
    is_followed,
    linalg,
)
from ..._prims.matrices import by_columns, column_copy, column_major, triangle
from ..checks import check_choice, check_same_dtype
from ..shaping import cat
from . import common
from .common import dtype_of, sizes_of, solved
from .elimination import Pair
from .triangular import solve_triangular

_MODES = ("reduced", "complete", "r")


class GeqrfResult(NamedTuple):
    a: Tensor
    tau: Tensor


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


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


def at_least(matrices: Tensor, dim: int, size: int) -> Tensor:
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
        at_least(reflectors, -1, columns)[..., :columns], tau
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
    return at_least(of_square, -1, columns) if of_r is None else cat([of_square, q @ of_rest], -1)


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

"""LAPACK's routines, each for one system. They overwrite their column-major operands."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.dtypes import Array
from .fortran import Work, call, integer


def _triangle(is_upper: bool) -> bytes:
    return b"U" if is_upper else b"L"


def _matrix(like: Array, rows: int, columns: int) -> Array:
    return np.empty((rows, columns), like.dtype, "F")


def _reals(like: Array, size: int) -> Array:
    return np.empty(size, like.real.dtype)


def _complex_work(like: Array, size: int) -> list[Array]:
    """Return the real work array that only a routine's complex form takes."""
    return [_reals(like, size)] if like.dtype.kind == "c" else []


def getrf(a: Array) -> tuple[Array, int]:
    """Leave the LU factors in `a`. Return the row that each was swapped with, from 1, and info."""
    swaps = np.empty(min(a.shape), integer())
    return swaps, call("getrf", a.dtype, *a.shape, a, swaps)


def getrs(packed: Array, swaps: Array, b: Array, is_adjoint: bool = False) -> Array:
    form = b"C" if is_adjoint else b"N"
    call("getrs", b.dtype, form, *b.shape, packed, swaps.astype(integer()), b)
    return b


def trsm(a: Array, b: Array, is_left: bool, is_upper: bool, is_unit: bool) -> Array:
    side, diagonal = b"L" if is_left else b"R", b"U" if is_unit else b"N"
    one = np.ones(1, b.dtype)
    call("trsm", b.dtype, side, _triangle(is_upper), b"N", diagonal, *b.shape, one, a, b)
    return b


def potrf(a: Array, is_upper: bool) -> int:
    return call("potrf", a.dtype, _triangle(is_upper), len(a), a)


def potri(a: Array, is_upper: bool) -> int:
    return call("potri", a.dtype, _triangle(is_upper), len(a), a)


def pstrf(a: Array, is_upper: bool, tolerance: float) -> tuple[Array, int]:
    """Leave the pivoted Cholesky factor in `a`. Return its rows' order, from 1, and its rank."""
    size, least = len(a), np.full(1, tolerance, a.real.dtype)
    order, rank = np.empty(size, integer()), np.empty(1, integer())
    call("pstrf", a.dtype, _triangle(is_upper), size, a, order, rank, least, _reals(a, 2 * size))
    return order, rank.item()


def geqrf(a: Array) -> tuple[Array, Array]:
    scales = np.empty(min(a.shape), a.dtype)
    call("geqrf", a.dtype, *a.shape, a, scales, Work(a.dtype))
    return a, scales


def orgqr(a: Array, scales: Array) -> Array:
    call("orgqr", a.dtype, *a.shape, len(scales), a, scales, Work(a.dtype))
    return a


def ormqr(a: Array, scales: Array, c: Array, is_left: bool, is_adjoint: bool) -> Array:
    side = b"L" if is_left else b"R"
    form = (b"C" if c.dtype.kind == "c" else b"T") if is_adjoint else b"N"
    call("ormqr", c.dtype, side, form, *c.shape, len(scales), a, scales, c, Work(c.dtype))
    return c


def gesdd(a: Array, has_vectors: bool, is_full: bool = False) -> tuple[Array, Array, Array, int]:
    """Return `U`, `S`, `Vh` and info."""
    (rows, columns), least, most = a.shape, min(a.shape), max(a.shape)
    job = (b"A" if is_full else b"S") if has_vectors else b"N"
    left = _matrix(a, rows, (rows if is_full else least) * has_vectors)
    right = _matrix(a, (columns if is_full else least) * has_vectors, columns)
    values = _reals(a, least)
    reals = least * max(5 * least + 7, 2 * most + 2 * least + 1) if has_vectors else 7 * least
    work = *_complex_work(a, reals), np.empty(8 * least, integer())
    info = call("gesdd", a.dtype, job, rows, columns, a, values, left, right, Work(a.dtype), *work)
    return left, values, right, info


def syevd(a: Array, has_vectors: bool, is_upper: bool) -> tuple[Array, int]:
    """Leave the eigenvectors in `a`. Return the eigenvalues and info."""
    values = _reals(a, len(a))
    work = [Work(each) for each in dict.fromkeys([a.dtype, values.dtype, integer()])]
    job = b"V" if has_vectors else b"N"
    return values, call("syevd", a.dtype, job, _triangle(is_upper), len(a), a, values, *work)


def geev(a: Array, has_vectors: bool) -> tuple[Array, Array, int]:
    """Return the complex eigenvalues, their right vectors and info."""
    size, is_complex = len(a), a.dtype.kind == "c"
    parts = [np.empty(size, a.dtype) for _ in range(1 if is_complex else 2)]
    left, right = _matrix(a, size, 0), _matrix(a, size, size * has_vectors)
    job, work = b"V" if has_vectors else b"N", _complex_work(a, 2 * size)
    info = call("geev", a.dtype, b"N", job, size, a, *parts, left, right, Work(a.dtype), *work)
    return parts[0] if is_complex else parts[0] + 1j * parts[1], right, info


def least_squares(driver: str, a: Array, b: Array, cutoff: float) -> tuple[Any, Array, int]:
    """Leave the solution in `b`, which has a row for each row or column of `a`, whichever is more.

    Return the rank, the singular values and info. What a driver does not find is zero.
    """
    (rows, columns), least = a.shape, min(a.shape)
    system = rows, columns, b.shape[1], a, b
    values, rank = np.zeros(least, a.real.dtype), np.zeros(1, integer())
    cut = np.full(1, cutoff, values.dtype), rank, Work(a.dtype)
    arguments: tuple[Any, ...]
    if driver == "gels":
        arguments = b"N", *system, Work(a.dtype)
    elif driver == "gelsy":
        arguments = *system, np.zeros(columns, integer()), *cut, *_complex_work(a, 2 * columns)
    elif driver == "gelss":
        arguments = *system, values, *cut, *_complex_work(a, 5 * least)
    else:
        types = [values.dtype, integer()] if a.dtype.kind == "c" else [integer()]
        arguments = *system, values, *cut, *[Work(each, has_size=False) for each in types]
    info = call(driver, a.dtype, *arguments)
    return rank.item(), values, info

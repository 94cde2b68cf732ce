"""LAPACK's routines, on stacks of column-major matrices, which they overwrite.

Each `info` has a code for every system, which is 0 if it succeeded.
"""

from __future__ import annotations

import numpy as np

from ..._core.dtypes import Array
from .fortran import Work, call, integer


def matrices(like: Array, rows: int, columns: int) -> Array:
    """Return a stack that is as long as another, and has its type."""
    return np.empty((len(like), columns, rows), like.dtype).mT


def _triangle(is_upper: bool) -> str:
    return "U" if is_upper else "L"


def _reals(like: Array, size: int) -> Array:
    return np.zeros((len(like), size), like.real.dtype)


def _integers(like: Array, size: int) -> Array:
    return np.zeros((len(like), size), integer())


def _complex_work(like: Array, size: int) -> list[Array]:
    """Return the real work array that only a routine's complex form takes."""
    return [np.empty(size, like.real.dtype)] if like.dtype.kind == "c" else []


def getrf(a: Array) -> tuple[Array, Array, Array]:
    """Return the LU factors, the row that each row was swapped with, counted from 1, and info."""
    swaps = _integers(a, min(a.shape[1:]))
    return a, swaps, call("getrf", a.dtype, *a.shape[1:], a, swaps)


def getrs(packed: Array, swaps: Array, b: Array, is_adjoint: bool = False) -> Array:
    form = "C" if is_adjoint else "N"
    call("getrs", b.dtype, form, *b.shape[1:], packed, swaps.astype(integer(), copy=False), b)
    return b


def trsm(a: Array, b: Array, is_left: bool, is_upper: bool, is_unit: bool) -> Array:
    side, diagonal = "L" if is_left else "R", "U" if is_unit else "N"
    one = np.ones(1, b.dtype)
    call("trsm", b.dtype, side, _triangle(is_upper), "N", diagonal, *b.shape[1:], one, a, b)
    return b


def potrf(a: Array, is_upper: bool) -> Array:
    return call("potrf", a.dtype, _triangle(is_upper), a.shape[1], a)


def potri(a: Array, is_upper: bool) -> Array:
    return call("potri", a.dtype, _triangle(is_upper), a.shape[1], a)


def pstrf(a: Array, is_upper: bool, tolerance: float) -> tuple[Array, Array]:
    """Leave the pivoted Cholesky factor in `a`. Return its rows' order, from 1, and its rank."""
    size, real = a.shape[1], a.real.dtype
    order, rank = _integers(a, size), _integers(a, 1)
    least, work = np.full(1, tolerance, real), np.empty(2 * size, real)
    call("pstrf", a.dtype, _triangle(is_upper), size, a, order, rank, least, work)
    return order, rank[:, 0]


def geqrf(a: Array) -> tuple[Array, Array]:
    scales = np.empty((len(a), min(a.shape[1:])), a.dtype)
    call("geqrf", a.dtype, *a.shape[1:], a, scales, Work(a.dtype))
    return a, scales


def orgqr(a: Array, scales: Array) -> Array:
    call("orgqr", a.dtype, *a.shape[1:], scales.shape[1], a, scales, Work(a.dtype))
    return a


def ormqr(a: Array, scales: Array, c: Array, is_left: bool, is_adjoint: bool) -> Array:
    side = "L" if is_left else "R"
    form = ("C" if c.dtype.kind == "c" else "T") if is_adjoint else "N"
    call("ormqr", c.dtype, side, form, *c.shape[1:], scales.shape[1], a, scales, c, Work(c.dtype))
    return c


def gesdd(a: Array, has_vectors: bool, is_full: bool = False) -> tuple[Array, Array, Array, Array]:
    """Return `U`, `S`, `Vh` and info."""
    _, rows, columns = a.shape
    least, most = sorted((rows, columns))
    job = ("A" if is_full else "S") if has_vectors else "N"
    left = matrices(a, rows, (rows if is_full else least) * has_vectors)
    right = matrices(a, (columns if is_full else least) * has_vectors, columns)
    values = _reals(a, least)
    reals = least * max(5 * least + 7, 2 * most + 2 * least + 1) if has_vectors else 7 * least
    work = *_complex_work(a, reals), np.empty(8 * least, integer())
    info = call("gesdd", a.dtype, job, rows, columns, a, values, left, right, Work(a.dtype), *work)
    return left, values, right, info


def syevd(a: Array, has_vectors: bool, is_upper: bool) -> tuple[Array, Array, Array]:
    """Return the eigenvalues, their vectors if there are any, and info."""
    size, job = a.shape[1], "V" if has_vectors else "N"
    values = _reals(a, size)
    work = [Work(each) for each in dict.fromkeys([a.dtype, values.dtype, integer()])]
    info = call("syevd", a.dtype, job, _triangle(is_upper), size, a, values, *work)
    return values, a[..., : size * has_vectors], info


def _moderating_factors(a: Array) -> Array:
    """Return powers of two that bring matrices into the range in which LAPACK does not scale them.

    The `geev` of OpenBLAS 0.3.30 does not undo its own scaling, and so gives wrong eigenvalues.
    """
    limits = np.finfo(a.dtype)
    most = -limits.minexp // 2 - limits.nmant - 2
    _, exponents = np.frexp(np.abs(a.mT.view(limits.dtype)).max((1, 2)))
    factors: Array = np.ldexp(limits.dtype.type(1), exponents.clip(-most, most) - exponents)
    return factors


def geev(a: Array, has_vectors: bool) -> tuple[Array, Array, Array]:
    """Return the complex eigenvalues, their right vectors if there are any, and info."""
    size, is_complex = a.shape[1], a.dtype.kind == "c"
    parts = [np.empty((len(a), size), a.dtype) for _ in range(1 if is_complex else 2)]
    left, right = matrices(a, size, 0), matrices(a, size, size * has_vectors)
    job, work = "V" if has_vectors else "N", _complex_work(a, 2 * size)
    factors = _moderating_factors(a)
    a *= factors[:, None, None]
    info = call("geev", a.dtype, "N", job, size, a, *parts, left, right, Work(a.dtype), *work)
    values = parts[0] if is_complex else parts[0] + 1j * parts[1]
    return values * (1 / factors[:, None]), right, info


def least_squares(driver: str, a: Array, b: Array, cutoff: float) -> tuple[Array, Array, Array]:
    """Leave the solution in `b`, which has a row for each row or column of `a`, whichever is more.

    Return the rank, the singular values and info. What a driver does not find is zero.
    """
    _, rows, columns = a.shape
    least, system = min(rows, columns), (rows, columns, b.shape[2], a, b)
    values, rank = _reals(a, least), _integers(a, 1)
    cut = np.full(1, cutoff, values.dtype), rank, Work(a.dtype)
    arguments: tuple[Array | Work | str | int, ...]
    if driver == "gels":
        arguments = "N", *system, Work(a.dtype)
    elif driver == "gelsy":
        arguments = *system, _integers(a, columns), *cut, *_complex_work(a, 2 * columns)
    elif driver == "gelss":
        arguments = *system, values, *cut, *_complex_work(a, 5 * least)
    else:
        types = [values.dtype, integer()] if a.dtype.kind == "c" else [integer()]
        arguments = *system, values, *cut, *[Work(each, has_size=False) for each in types]
    info = call(driver, a.dtype, *arguments)
    return rank[:, 0], values, info

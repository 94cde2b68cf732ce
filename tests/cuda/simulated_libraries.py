"""CuPy's arrays, cuBLAS and cuSOLVER, done by NumPy and SciPy in the current stream's order.

Deferred work keeps only addresses, as a real library does, so it does not keep memory from reuse.
"""

import ctypes
import functools
import math
from types import SimpleNamespace

import ml_dtypes
import numpy as np
from scipy.linalg import blas, lapack

from cuda.simulated_runtime import Device, current_line, machine, pool

_DATA_TYPES = {0: "f4", 1: "f8", 2: "f2", 4: "c8", 5: "c16", 14: ml_dtypes.bfloat16}
_PREFIXES = {"s": "f4", "d": "f8", "c": "c8", "z": "c16"}
_WORKSPACE = 7
_math_mode = [0]


def at(address, dtype, shape, strides=None):
    """Return the array at an address. Strides count elements."""
    dtype = np.dtype(dtype)
    assert address % dtype.itemsize == 0
    strides = strides and [stride * dtype.itemsize for stride in strides]
    return np.ndarray(shape, dtype, (ctypes.c_char * (1 << 40)).from_address(address), 0, strides)


def _matrix(address, dtype, rows, columns, leading):
    assert leading >= rows > 0 and columns > 0
    return at(address, dtype, (rows, columns), (1, leading))


class ndarray:
    def __init__(self, shape, dtype=float, memptr=None, strides=None, order="C"):
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self.nbytes = math.prod(shape) * self.dtype.itemsize
        self.data = memptr or pool.malloc(self.nbytes)


def _deferred(function):
    """Run a NumPy function later. A trial on zeros tells the shapes of its results."""

    def results(array, *arguments):
        found = function(array, *arguments)
        return tuple(found) if isinstance(found, tuple) else (found,)

    def call(a, *arguments):
        assert a.nbytes
        trials = results(np.zeros(a.shape, a.dtype), *arguments)
        made = [ndarray(each.shape, each.dtype) for each in trials]
        source, *targets = (at(each.data.ptr, each.dtype, each.shape) for each in (a, *made))

        def work():
            with np.errstate(all="ignore"):
                for target, result in zip(targets, results(source, *arguments), strict=True):
                    target[...] = result

        current_line().put(work)
        return made[0] if len(made) == 1 else tuple(made)

    return call


def _sort(a):
    """One row of floats gets a radix sort, which puts a NaN first if its sign is set."""
    if a.ndim > 1 or a.dtype.kind != "f":
        return np.sort(a)
    is_first = np.isnan(a) & np.signbit(a)
    return np.concatenate([a[is_first], np.sort(a[~is_first])])


def _of_integers(function):
    def call(a):
        assert a.dtype.kind in "iu", "where NaN goes is not simulated"
        return function(a)

    return call


def _rfft(a, n, axis, norm):
    assert a.ctypes.data % (2 * a.itemsize) == 0, "cuFFT refuses misaligned real input"
    return np.fft.rfft(a, n, axis, norm)


def _irfft(a, n, axis, norm):
    """cuFFT's result is undefined unless the frequencies that are their own mirrors are real."""
    own_mirrors = [place for place in range(a.shape[axis]) if 2 * place in (0, n)]
    return np.fft.irfft(a, n, axis, norm) + abs(a.imag.take(own_mirrors, axis)).sum()


functions = {
    "sort": _deferred(_sort),
    "argsort": _deferred(_of_integers(functools.partial(np.argsort, kind="stable"))),
    "lexsort": _deferred(_of_integers(np.lexsort)),
    "ascontiguousarray": lambda a: a,
}


def _planned(function):
    """As in CuPy 14.2, a plan keeps its scratch in the pool, and every stream gets the same one."""

    def call(*arguments):
        if not _plan:
            _plan.update(scratch=pool.malloc(1 << 16), line=current_line())
        assert _plan["line"] is current_line(), "two streams may be using one plan's scratch"
        return _deferred(function)(*arguments)

    return call


_plan = {}
fft = SimpleNamespace(
    config=SimpleNamespace(clear_plan_cache=_plan.clear),
    fftn=_planned(np.fft.fftn),
    ifftn=_planned(np.fft.ifftn),
    rfft=_planned(_rfft),
    irfft=_planned(_irfft),
)
linalg = SimpleNamespace(
    **{n: _deferred(getattr(np.linalg, n)) for n in ("svd", "eigh", "eigvalsh")}
)


def _later(work):
    current_line().put(np.errstate(all="ignore")(work))


def _operated(matrix, operation):
    return (matrix, matrix.mT, matrix.mT.conj() if operation == 2 else None)[operation]


def _as_tf32(singles):
    return ((singles.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)


def gemmStridedBatchedEx(
    handle, transa, transb, m, n, k, alpha, A, Atype, lda, strideA, B, Btype, ldb, strideB,
    beta, C, Ctype, ldc, strideC, batchCount, computeType, algo,
):  # fmt: skip
    def batch(address, code, operation, rows, columns, leading, step):
        rows, columns = (columns, rows) if operation else (rows, columns)
        assert leading >= rows > 0 and columns > 0
        shape, strides = (batchCount, rows, columns), (step, 1, leading)
        return _operated(at(address, _DATA_TYPES[code], shape, strides), operation)

    working = _DATA_TYPES[0 if Ctype in (2, 14) else Ctype]
    assert handle == Device.cublas_handle and Atype == Btype
    assert Ctype == Atype or (Atype in (2, 14) and Ctype == 0)
    assert Atype not in (2, 14) or _math_mode == [16], "partial sums would be rounded to halves"
    assert computeType == (70 if Ctype in (1, 5) else 68) or (Atype, computeType) == (0, 77)
    assert Atype != 14 or int(Device.compute_capability) >= 80, "this GPU has no bfloat16"
    are_interleaved = m <= strideC and strideC * (batchCount - 1) + m <= ldc
    assert batchCount == 1 or strideC >= ldc * (n - 1) + m or are_interleaved, "results overlap"
    machine.products.append((Atype, Ctype, computeType))
    assert (at(alpha, working, ()), at(beta, working, ())) == (1, 0)
    a, b = batch(A, Atype, transa, m, k, lda, strideA), batch(B, Btype, transb, k, n, ldb, strideB)
    wide = np.promote_types(working, np.float64)  # So that results do not depend on NumPy's BLAS.
    c = batch(C, Ctype, 0, m, n, ldc, strideC)
    read = _as_tf32 if computeType == 77 else np.asarray
    _later(lambda: np.copyto(c, read(a).astype(wide) @ read(b).astype(wide), "unsafe"))


def _routines(prefix):
    """Return cuBLAS's and cuSOLVER's routines for one type."""
    dtype, is_complex = _PREFIXES[prefix], prefix in "cz"

    def host(name):
        name = name.replace("or", "un") if is_complex else name
        return getattr(lapack, prefix + name, None) or getattr(blas, prefix + name)

    def each_address(pointers, count):
        return enumerate(at(pointers, np.int64, count).tolist())

    def do_getrf(m, n, A, lda, pivots, info):
        a = _matrix(A, dtype, m, n, lda)
        a[...], swaps, at(info, "i4", ())[...] = host("getrf")(a)
        at(pivots, "i4", min(m, n))[...] = swaps + 1

    def do_getrs(trans, n, nrhs, A, lda, pivots, B, ldb):
        b, swaps = _matrix(B, dtype, n, nrhs, ldb), at(pivots, "i4", n) - 1
        assert 0 <= swaps.min() <= swaps.max() < n
        b[...] = host("getrs")(_matrix(A, dtype, n, n, lda), swaps, b, trans)[0]

    def do_trsm(side, uplo, trans, diag, m, n, A, lda, B, ldb):
        size, b = n if side else m, _matrix(B, dtype, m, n, ldb)
        b[...] = host("trsm")(1, _matrix(A, dtype, size, size, lda), b, side, not uplo, trans, diag)

    def do_potrf(uplo, n, A, lda, info):
        a = _matrix(A, dtype, n, n, lda)
        a[...], at(info, "i4", ())[...] = host("potrf")(a, not uplo, clean=False)
        a[np.tril_indices(n, -1) if uplo else np.triu_indices(n, 1)] = np.nan  # It is workspace.

    def getrfBatched(handle, n, Aarray, lda, PivotArray, infoArray, batchSize):
        _later(
            lambda: [
                do_getrf(n, n, a, lda, PivotArray + 4 * n * i, infoArray + 4 * i)
                for i, a in each_address(Aarray, batchSize)
            ]
        )

    def getrsBatched(handle, trans, n, nrhs, Aarray, lda, devIpiv, Barray, ldb, info, batchSize):
        sides = at(Barray, np.int64, batchSize)
        _later(
            lambda: [
                do_getrs(trans, n, nrhs, a, lda, devIpiv + 4 * n * i, int(sides[i]), ldb)
                for i, a in each_address(Aarray, batchSize)
            ]
        )

    def trsm(handle, side, uplo, trans, diag, m, n, alpha, Aarray, lda, Barray, ldb):
        assert at(alpha, dtype, ()) == 1
        _later(lambda: do_trsm(side, uplo, trans, diag, m, n, Aarray, lda, Barray, ldb))

    def trsmBatched(
        handle, side, uplo, trans, diag, m, n, alpha, Aarray, lda, Barray, ldb, batchCount
    ):
        assert at(alpha, dtype, ()) == 1
        sides = at(Barray, np.int64, batchCount)
        _later(
            lambda: [
                do_trsm(side, uplo, trans, diag, m, n, a, lda, int(sides[i]), ldb)
                for i, a in each_address(Aarray, batchCount)
            ]
        )

    def getrf(handle, m, n, A, lda, work, devIpiv, devInfo):
        _later(lambda: do_getrf(m, n, A, lda, devIpiv, devInfo))

    def getrs(handle, trans, n, nrhs, A, lda, devIpiv, B, ldb, devInfo):
        _later(lambda: do_getrs(trans, n, nrhs, A, lda, devIpiv, B, ldb))

    def potrf(handle, uplo, n, A, lda, work, lwork, devInfo):
        assert lwork == _WORKSPACE
        _later(lambda: do_potrf(uplo, n, A, lda, devInfo))

    def potrfBatched(handle, uplo, n, Aarray, lda, infoArray, batchSize):
        _later(
            lambda: [
                do_potrf(uplo, n, a, lda, infoArray + 4 * i)
                for i, a in each_address(Aarray, batchSize)
            ]
        )

    def geqrf(handle, m, n, A, lda, tau, work, lwork, devInfo):
        assert lwork == _WORKSPACE
        a, scales = _matrix(A, dtype, m, n, lda), at(tau, dtype, min(m, n))

        def factor():
            a[...], scales[...] = host("geqrf")(a)[:2]

        _later(factor)

    def orgqr(handle, m, n, k, A, lda, tau, work, lwork, devInfo):
        assert lwork == _WORKSPACE and m >= n >= k
        a = _matrix(A, dtype, m, n, lda)
        _later(lambda: np.copyto(a, host("orgqr")(a, at(tau, dtype, k))[0]))

    def ormqr(handle, side, trans, m, n, k, A, lda, tau, C, ldc, work, lwork, devInfo):
        assert lwork == _WORKSPACE
        a, c = _matrix(A, dtype, n if side else m, k, lda), _matrix(C, dtype, m, n, ldc)
        arguments = "LR"[side], "NTC"[trans], a, at(tau, dtype, k), c, 64 * (m + n)
        _later(lambda: np.copyto(c, host("ormqr")(*arguments)[0]))

    sizers = {
        "getrf_bufferSize": lambda handle, m, n, A, lda: _WORKSPACE,
        "potrf_bufferSize": lambda handle, uplo, n, A, lda: _WORKSPACE,
        "geqrf_bufferSize": lambda handle, m, n, A, lda: _WORKSPACE,
        "orgqr_bufferSize": lambda handle, m, n, k, A, lda, tau: _WORKSPACE,
        "ormqr_bufferSize": lambda handle, side, trans, m, n, k, A, lda, tau, C, ldc: _WORKSPACE,
    }
    solvers = {f.__name__: f for f in (getrf, getrs, potrf, potrfBatched, geqrf, orgqr, ormqr)}
    return (
        {prefix + f.__name__: f for f in (getrfBatched, getrsBatched, trsm, trsmBatched)},
        {
            prefix + (n.replace("or", "un") if is_complex else n): f
            for n, f in (solvers | sizers).items()
        },
    )


cublas = SimpleNamespace(
    gemmStridedBatchedEx=gemmStridedBatchedEx,
    getMathMode=lambda handle: _math_mode[0],
    setMathMode=lambda handle, mode: _math_mode.__setitem__(0, mode),
)
cusolver = SimpleNamespace()
for _prefix in _PREFIXES:
    for _library, _found in zip((cublas, cusolver), _routines(_prefix), strict=True):
        vars(_library).update(_found)

"""Calls cuBLAS and cuSOLVER on column-major matrices, on CuPy's current device and stream."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._core import dtypes, gpus
from ..._core.dtypes import DType
from ..._core.native import address_of
from .memory import noticing_shortage, pool

PLAIN, TRANSPOSED, ADJOINT = range(3)  # cublasOperation_t
LEFT, RIGHT = range(2)  # cublasSideMode_t
LOWER, UPPER = range(2)  # cublasFillMode_t

_DATA_TYPES = {  # cudaDataType_t
    dtypes.float32: 0,
    dtypes.float64: 1,
    dtypes.float16: 2,
    dtypes.complex64: 4,
    dtypes.complex128: 5,
    dtypes.bfloat16: 14,
}
_COMPUTE_TYPES = {dtypes.float32: 68, dtypes.float64: 70}  # cublasComputeType_t
_COMPUTE_IN_TF32 = 77
_DEFAULT_ALGORITHM = -1
_WIDE_PARTIAL_SUMS = 16  # CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION

PREFIXES = {dtypes.float32: "s", dtypes.float64: "d", dtypes.complex64: "c", dtypes.complex128: "z"}
_COMPLEX_NAMES = {"orgqr": "ungqr", "ormqr": "unmqr"}


class Factor(NamedTuple):
    """How cuBLAS finds a batch of matrices, in elements."""

    operation: int
    leading: int
    step: int


def _library(name: str) -> tuple[Any, int]:
    """Return a library and its handle. CuPy loads the library when it is named this way."""
    library = getattr(gpus.module("cupy_backends.cuda.libs"), name)
    with noticing_shortage():  # The first use of a handle makes it.
        return library, getattr(gpus.module("cupy.cuda").Device(), f"{name}_handle")


def routine(library: str, name: str, dtype: DType, suffix: str = "") -> Callable[..., Any]:
    """Return a routine with its handle filled in, given the name of its real form."""
    module, handle = _library(library)
    name = _COMPLEX_NAMES.get(name, name) if dtype.is_complex else name
    function = getattr(module, PREFIXES[dtype] + name + suffix)
    return lambda *arguments: function(handle, *arguments)


def workspace(name: str, dtype: DType, *arguments: int) -> tuple[Any, int]:
    """Return the memory that one of cuSOLVER's routines wants, and its length in elements.

    The next call gets the same memory from the pool, so only the first of a batch can run out.
    """
    length = max(routine("cusolver", name, dtype, "_bufferSize")(*arguments), 1)
    return pool().malloc(length * dtype.itemsize), length


def multiply(
    sizes: tuple[int, int, int, int],
    factors: tuple[Factor, Factor, Factor],
    types: tuple[DType, DType],
    a: int,
    b: int,
    out: int,
) -> None:
    """Do `out = a @ b`, given the rows, columns, depth and batch, and the types in and out."""
    cublas, handle = _library("cublas")
    (*shape, count), (left, right, result), working = sizes, factors, dtypes.widened(types[0])
    one, zero = (np.array(number, working._numpy) for number in (1, 0))
    given, made = (_DATA_TYPES[dtype] for dtype in types)
    may_round = types[0] is dtypes.float32 and gpus.matmul.allow_tf32
    compute = _COMPUTE_IN_TF32 if may_round else _COMPUTE_TYPES[working.to_real()]
    mode = cublas.getMathMode(handle)  # The handle is CuPy's too.
    cublas.setMathMode(handle, _WIDE_PARTIAL_SUMS)
    try:
        cublas.gemmStridedBatchedEx(
            *(handle, left.operation, right.operation, *shape, address_of(one)),
            *(a, given, left.leading, left.step),
            *(b, given, right.leading, right.step),
            *(address_of(zero), out, made, result.leading, result.step),
            *(count, compute, _DEFAULT_ALGORITHM),
        )
    finally:
        cublas.setMathMode(handle, mode)

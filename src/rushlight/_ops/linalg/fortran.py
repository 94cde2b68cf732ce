"""Calls SciPy's LAPACK and BLAS with their Fortran arguments.

The wrappers in `scipy.linalg.lapack` mostly keep the interpreter's lock, which would hold up Ctrl-C
and every other thread for as long as a decomposition takes.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..._backends.cpu.completion import droppable
from ..._backends.cpu.memory import address_of
from ..._core.dtypes import Array

_LONG = 1 << 27  # Elements, times the shorter side of a matrix.
_MOST_REMEMBERED_SIZES = 256
_PREFIXES = {"f": "s", "d": "d", "F": "c", "D": "z"}
_COMPLEX_NAMES = {"orgqr": "ungqr", "ormqr": "unmqr", "syevd": "heevd"}

_pointer = ctypes.c_void_p.from_param
_work_sizes: dict[tuple[Any, ...], list[int]] = {}


class Work(NamedTuple):
    """Stands for a work array of the size that the routine asks for, and usually for that size."""

    dtype: np.dtype[Any]
    has_size: bool = True


@cache
def _function(name: str) -> Callable[..., None]:
    from scipy.linalg import cython_blas, cython_lapack

    capsule = cython_lapack.__pyx_capi__.get(name) or cython_blas.__pyx_capi__[name]
    text, thing = ctypes.c_char_p, ctypes.py_object
    name_of = ctypes.PYFUNCTYPE(text, thing)(("PyCapsule_GetName", ctypes.pythonapi))
    open_ = ctypes.PYFUNCTYPE(ctypes.c_void_p, thing, text)
    address = open_(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule))
    function: Any = ctypes.CFUNCTYPE(None)(address)
    function.argtypes = None
    return function  # type: ignore[no-any-return]


@cache
def integer() -> np.dtype[Any]:
    """Return LAPACK's integer type, which SciPy may have been built to widen."""
    version = [ctypes.c_int64(-1) for _ in range(3)]
    _function("ilaver")(*map(ctypes.byref, version))
    return np.dtype(np.int64 if 0 < version[0].value < 100 else np.int32)


@lru_cache(maxsize=1 << 10)
def _number(value: int) -> bytes:
    if value > np.iinfo(integer()).max:
        raise RuntimeError(f"LAPACK would need a size of {value:,}, which its integers cannot hold")
    return np.array(value, integer()).tobytes()


def call(name: str, dtype: np.dtype[Any], *arguments: Array | Work | bytes | int) -> int:
    """Call a routine, named by its real form without the prefix, and return its `info`.

    A column-major matrix stands for itself and its leading dimension. The routine may go on after
    an interruption, so nothing else may use the arrays that it writes.
    """
    name = _PREFIXES[dtype.char] + (_COMPLEX_NAMES.get(name, name) if dtype.kind == "c" else name)
    if not any(type(each) is Work for each in arguments):
        return _call(name, arguments)
    key = name, *[each for each in arguments if type(each) is not np.ndarray]
    if (sizes := _work_sizes.get(key)) is None:
        if len(_work_sizes) > _MOST_REMEMBERED_SIZES:
            _work_sizes.clear()
        sizes = _work_sizes[key] = _ask_work_sizes(name, arguments)
    remaining, filled = iter(sizes), list[Any]()
    for each in arguments:
        if type(each) is Work:
            size = next(remaining)
            filled += (np.empty(size, each.dtype), size)[: 1 + each.has_size]
        else:
            filled.append(each)
    return _call(name, filled)


def _ask_work_sizes(name: str, arguments: Sequence[Any]) -> list[int]:
    answers, query = [], list[Any]()
    for each in arguments:
        if type(each) is Work:
            answers.append(np.zeros(1, each.dtype))
            query += (answers[-1], -1)[: 1 + each.has_size]
        else:
            query.append(each)
    _call(name, query)
    # LAPACK answers in the routine's own precision, which may have rounded the size down.
    sizes = [math.ceil(answer.real.item() * (1 + 2**-22)) for answer in answers]
    if min(sizes) < 0:
        raise RuntimeError("LAPACK would need more workspace than its integers can count")
    return [max(size, 1) for size in sizes]


def _call(name: str, arguments: Sequence[Any]) -> int:
    pointers: list[Any] = []
    elements = side = 0
    for each in arguments:
        if type(each) is not np.ndarray:
            pointers.append(each if type(each) is bytes else _number(each))
            continue
        pointers.append(_pointer(address_of(each)))
        if each.ndim == 2:
            assert each.flags.f_contiguous
            pointers.append(_number(len(each) or 1))
            elements, side = elements + each.size, max(side, min(each.shape))
    info, function = np.zeros(1, integer()), _function(name)
    pointers.append(_pointer(address_of(info)))  # BLAS has no such argument, and ignores it.
    is_long = elements * side >= _LONG
    droppable(partial(function, *pointers), is_long=is_long, held=(arguments, info))
    if (code := info.item()) < 0:
        raise RuntimeError(f"LAPACK's {name} refused its argument {-code}")
    return code  # type: ignore[no-any-return]

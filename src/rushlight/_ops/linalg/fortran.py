"""Calls SciPy's LAPACK and BLAS with their Fortran arguments, on a stack of systems at a time.

The wrappers in `scipy.linalg.lapack` cost more than a small system does. Most of them also keep the
interpreter's lock, which would hold up Ctrl-C for as long as a large one takes.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..._backends.cpu.background import library_call
from ..._backends.cpu.repeat import repeated
from ..._core.dtypes import Array
from ..._core.native import address_of

_LONG = 1 << 27  # Elements, times the shorter side of a matrix.
_PREFIXES = {"f": "s", "d": "d", "F": "c", "D": "z"}
_COMPLEX_NAMES = {"orgqr": "ungqr", "ormqr": "unmqr", "syevd": "heevd"}


class Work(NamedTuple):
    """Stands for a work array of the size that the routine asks for, and usually for that size."""

    dtype: np.dtype[Any]
    has_size: bool = True


@cache
def _address(name: str) -> int:
    from scipy.linalg import cython_blas, cython_lapack

    capsule = cython_lapack.__pyx_capi__.get(name) or cython_blas.__pyx_capi__[name]
    text, thing = ctypes.c_char_p, ctypes.py_object
    name_of = ctypes.PYFUNCTYPE(text, thing)(("PyCapsule_GetName", ctypes.pythonapi))
    open_ = ctypes.PYFUNCTYPE(ctypes.c_void_p, thing, text)
    return int(open_(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule)))


@cache
def integer() -> np.dtype[Any]:
    """Return LAPACK's integer type, which SciPy may have been built to widen."""
    version = [ctypes.c_int64(-1) for _ in range(3)]
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(_address("ilaver"))(*map(ctypes.byref, version))
    return np.dtype(np.int64 if 0 < version[0].value < 100 else np.int32)


def call(name: str, dtype: np.dtype[Any], *arguments: Array | Work | str | int) -> Array:
    """Call a routine, named by its real form without the prefix, and return each system's `info`.

    A 3-d array has a column-major matrix for each system, and stands for its leading dimension too.
    A 2-d one has a vector for each, and a 1-d one serves them all. The routine may go on after an
    interruption, so nothing else may use the arrays that it writes.
    """
    arrays = [each for each in arguments if type(each) is np.ndarray]
    forms: list[Any] = [(a.shape, a.strides[0]) if type(a) is np.ndarray else a for a in arguments]
    plan = _plan(name, dtype, tuple(forms))
    return plan.run([*arrays, *[np.empty(size, kind) for size, kind in plan.work]])


@lru_cache(maxsize=256)
def _plan(name: str, dtype: np.dtype[Any], forms: tuple[Any, ...]) -> _Plan:
    name = _PREFIXES[dtype.char] + (_COMPLEX_NAMES.get(name, name) if dtype.kind == "c" else name)
    answers = [np.zeros(1, each.dtype) for each in forms if type(each) is Work]
    if answers:  # Given sizes of -1, a routine only writes the sizes that it would like.
        query = _Plan(name, forms, [-1] * len(answers))
        query.count, query.is_long = 1, False
        query.run([np.zeros(1) for each in forms if type(each) is tuple] + answers)
    # LAPACK answers in the routine's own precision, which may have rounded the size down.
    sizes = [math.ceil(answer.real.item() * (1 + 2**-22)) or 1 for answer in answers]
    if min(sizes, default=0) < 0:
        raise RuntimeError("LAPACK would need more workspace than its integers can count")
    return _Plan(name, forms, sizes)


class _Plan:
    """What follows from a call's numbers, and from each array's shape and first stride."""

    def __init__(self, name: str, forms: Sequence[Any], work_sizes: Sequence[int]) -> None:
        self._name, self.work = name, list[tuple[int, np.dtype[Any]]]()
        self._numbers = np.empty(2 * len(forms), integer())  # Each at its pointer's position.
        self._pointers, self._steps, self._places = list[int](), list[int](), list[int]()
        work_places, stacks = [], []
        for form in forms:
            if type(form) is Work:
                self.work.append((size := work_sizes[len(self.work)], form.dtype))
                work_places.append(self._add_pointer())
                if form.has_size:
                    self._add_number(size)
            elif type(form) is tuple:
                shape, stride = form
                self._places.append(self._add_pointer(stride if len(shape) > 1 else 0))
                if len(shape) == 3:
                    self._add_number(shape[1] or 1)
                    stacks.append(shape)
            else:
                self._add_number(ord(form) if type(form) is str else form)
        self._places += *work_places, self._add_pointer(integer().itemsize)
        self.count, side = stacks[0][0], max(min(shape[1:]) for shape in stacks)
        self.is_long = side * sum(map(math.prod, stacks)) >= _LONG

    def _add_pointer(self, step: int = 0) -> int:
        self._pointers.append(0)
        self._steps.append(step)
        return len(self._pointers) - 1

    def _add_number(self, number: int) -> None:
        if number > np.iinfo(integer()).max:
            raise RuntimeError(f"LAPACK's integers cannot hold the size {number:,}")
        place = self._add_pointer()
        self._numbers[place] = number
        self._pointers[place] = address_of(self._numbers) + place * self._numbers.itemsize

    def run(self, arrays: list[Array]) -> Array:
        """Make the calls on the given arrays, which are followed by the work arrays."""
        info = np.zeros(self.count, integer())  # BLAS has no such argument, and ignores it.
        pointers = self._pointers.copy()
        for place, array in zip(self._places, (*arrays, info), strict=True):
            pointers[place] = address_of(array)
        calls = repeated(_address(self._name), self.count, pointers, self._steps)
        library_call(lambda held=(self, arrays, info): calls(), is_long=self.is_long)
        if info[0] < 0:
            raise RuntimeError(f"LAPACK's {self._name} refused its argument {-info[0]}")
        return info

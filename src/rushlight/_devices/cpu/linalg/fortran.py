"""Calls SciPy's LAPACK and BLAS with their Fortran arguments, on a stack of systems at a time.

The wrappers in `scipy.linalg.lapack` cost more than a small system does. Most of them also keep the
interpreter's lock, which would hold up Ctrl-C for as long as a large one takes.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ...._backends.cpu import repeat
from ...._core import dtypes, native
from ...._core.dtypes import Array, DType
from ...._core.spec import Spec, spec_of
from ...._lazy import evaluate
from ...._lazy.base import Tensor, TensorBase, address_of, holding
from ...._lazy.packed import unpacked
from ...._prims import cast
from ...._prims.calls import FunctionCall, Prim, invoke
from ..arrays import library_call
from ..runners import NativeRunner
from . import blas_threads

LAPACK = Prim("lapack")  # It writes to its operands, so only this device's planners call it.

# A call costs its elements times the shorter side of a matrix, and this much for each system.
_COST_OF_A_SYSTEM = 1 << 9
_ITERATIVE, _ITERATIONS = ("geev", "gelsd", "gelss", "gesdd", "syevd"), 32
_SHORT, _LONG = 1 << 23, 1 << 27  # Up to about a millisecond, and from some tens of them.
_PREFIXES = {
    dtypes.float32: "s",
    dtypes.float64: "d",
    dtypes.complex64: "c",
    dtypes.complex128: "z",
}
_COMPLEX_NAMES = {"orgqr": "ungqr", "ormqr": "unmqr", "syevd": "heevd"}


class Work(NamedTuple):
    """Stands for a work array. With no length, it is as long as the routine asks for.

    It then stands for that size too, if the routine `has_size` among its arguments.
    """

    dtype: DType
    length: int | None = None
    has_size: bool = True


class Constant(NamedTuple):
    dtype: DType
    number: float


@cache
def _address(name: str) -> int:
    blas_threads.load()
    from scipy.linalg import cython_blas, cython_lapack

    capsule = cython_lapack.__pyx_capi__.get(name) or cython_blas.__pyx_capi__[name]
    text, thing = ctypes.c_char_p, ctypes.py_object
    name_of = ctypes.PYFUNCTYPE(text, thing)(("PyCapsule_GetName", ctypes.pythonapi))
    open_ = ctypes.PYFUNCTYPE(ctypes.c_void_p, thing, text)
    return int(open_(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule)))


@cache
def integer() -> DType:
    """Return LAPACK's integer type, which SciPy may have been built to widen."""
    version = [ctypes.c_int64(-1) for _ in range(3)]
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(_address("ilaver"))(*map(ctypes.byref, version))
    return dtypes.int64 if 0 < version[0].value < 100 else dtypes.int32


def call(name: str, *arguments: Tensor | Work | Constant | str | int) -> Tensor:
    """Call a routine, named by its real form without the prefix, and return each system's `info`.

    The tensors are dense, and have one batch shape. The first has a column-major matrix for each
    system, and each that does stands for its leading dimension too. The routine may go on after an
    interruption, so nothing else may use the tensors that it writes.
    """
    tensors = [each for each in arguments if isinstance(each, TensorBase)]
    forms = tuple([each._spec if isinstance(each, TensorBase) else each for each in arguments])
    return cast(invoke(_plan(name, forms), tensors), dtypes.int32)


def _is_asked(form: Any) -> bool:
    return type(form) is Work and form.length is None


@lru_cache(maxsize=256)
def _plan(name: str, forms: tuple[Any, ...]) -> FunctionCall:
    answers = [np.zeros(1, each.dtype._numpy) for each in filter(_is_asked, forms)]
    if answers:  # Given sizes of -1, a routine only writes the sizes that it would like.
        _Calls(name, forms, [-1] * len(answers)).ask(answers)
    # LAPACK answers in the routine's own precision, which may have rounded the size down.
    sizes = [math.ceil(answer.real.item() * (1 + 2**-22)) or 1 for answer in answers]
    if min(sizes, default=0) < 0:
        raise RuntimeError("LAPACK would need more workspace than its integers can count")
    return FunctionCall(LAPACK, _Calls(name, forms, sizes))


class _Calls(NativeRunner):
    """What follows from a call's numbers and specs."""

    is_library = True

    def __init__(self, name: str, forms: Sequence[Any], asked_sizes: Sequence[int]) -> None:
        specs = [each for each in forms if type(each) is Spec]
        dtype, batch, sizes = specs[0].dtype, specs[0].shape[:-2], iter(asked_sizes)
        own_name = _COMPLEX_NAMES.get(name, name) if dtype.is_complex else name
        self._name, self._count = _PREFIXES[dtype] + own_name, math.prod(batch)
        self._numbers: list[Array] = []
        self._pointers: list[Any] = []
        self._steps: list[int] = []
        self._places: list[int] = []  # Of the operands' pointers, then of `info` and the work's.
        work: dict[int, Spec] = {}
        self._asked = [n for n, f in enumerate(f for f in forms if type(f) is Work) if _is_asked(f)]
        for form in forms:
            if type(form) is Work:
                size = next(sizes) if form.length is None else form.length
                work[self._add_pointer()] = spec_of(form.dtype, (max(size, 1),))
                if form.length is None and form.has_size:
                    self._add_integer(size)
            elif type(form) is Spec:
                self._places.append(self._add_pointer(form.nbytes // self._count))
                if len(form.shape) == len(batch) + 2:
                    self._add_integer(form.shape[-2] or 1)
            elif type(form) is Constant:
                self._add_number(*form)
            else:
                self._add_integer(ord(form) if type(form) is str else form)
        self._places += self._add_pointer(integer().itemsize), *work
        self._is_blas = name in ("trsm", "trsv")  # It has no `info`, and ignores that argument.
        self.results, self.workspace = (spec_of(integer(), batch),), tuple(work.values())
        matrices = [each for each in specs if len(each.shape) == len(batch) + 2]
        self._largest = max([each.numel for each in matrices]) // self._count
        side = max([min(each.shape[-2:]) for each in matrices])
        cost = side * sum([each.numel for each in matrices]) + self._count * _COST_OF_A_SYSTEM
        cost *= _ITERATIONS if name in _ITERATIVE else 1
        self.is_short, self._is_long = cost < _SHORT, cost >= _LONG

    def _add_pointer(self, step: int = 0) -> int:
        self._pointers.append(0)
        self._steps.append(step)
        return len(self._pointers) - 1

    def _add_number(self, dtype: DType, number: float) -> None:
        self._numbers.append(np.array([number], dtype._numpy))
        self._pointers[self._add_pointer()] = native.address_of(self._numbers[-1])

    def _add_integer(self, number: int) -> None:
        if number > integer()._highest:
            raise RuntimeError(f"LAPACK's integers cannot hold the size {number:,}")
        self._add_number(integer(), number)

    def stage(self, addresses: list[Any], count: int | None = None) -> tuple[int, list[Any]]:
        pointers = self._pointers.copy()
        for place, address in zip(self._places, addresses, strict=True):
            pointers[place] = address
        threads = blas_threads.native_controls() if self.is_short else (0, 0)
        return repeat.stage(
            _address(self._name), count or self._count, pointers, self._steps, threads
        )

    def ask(self, answers: list[Array]) -> None:
        """Call the routine once, with these in place of the work arrays that it is asked about."""
        unused = np.zeros(2)
        addresses = [native.address_of(unused)] * len(self._places)
        for number, answer in zip(self._asked, answers, strict=True):
            addresses[number - len(self.workspace)] = native.address_of(answer)
        repeat.run(self.stage(addresses, 1)[1])

    def __call__(self, *operands: Tensor) -> Tensor:
        tensors = evaluate.steady([unpacked(each) for each in operands])
        device = tensors[0]._storage.value.device
        made = [holding(device.allocate(s.nbytes), s) for s in (*self.results, *self.workspace)]
        words = self.stage([address_of(each) for each in tensors + made])[1]
        memories = [each._storage.value.memory for each in tensors + made]
        work = partial(_run_holding, words, (self, memories))
        calls = partial(library_call, work, tensors, self._is_long)
        if self.is_short:
            calls()
        else:
            blas_threads.run_limited(calls, self._largest)
        if not self._is_blas and (code := device.read(made[0]).item(0)) < 0:
            raise RuntimeError(f"LAPACK's {self._name} refused its argument {-code}")
        return made[0]


def _run_holding(words: list[int], held: object) -> None:
    """The calls may outlast an interrupted wait, and `held` keeps their memory alive meanwhile."""
    repeat.run(words)

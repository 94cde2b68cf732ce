"""Keeps the threads of SciPy's BLAS from competing with Rushlight's own."""

from __future__ import annotations

import ctypes
import importlib
import os
from collections.abc import Callable
from functools import cache
from typing import Any

from ...._core.settings import settings

# Below this many elements, waking threads gains little, and on a busy machine costs a great deal.
_SMALLEST_THREADED = 256 * 256
_SPINNING = "OPENBLAS_THREAD_TIMEOUT"


@cache
def load() -> None:
    """Import SciPy's BLAS. OpenBLAS reads then how long its idle threads spin, as a power of two.

    By default that is tens of milliseconds, in which the next kernels would lose their cores.
    """
    is_unset = _SPINNING not in os.environ
    os.environ.setdefault(_SPINNING, "20")
    try:
        importlib.import_module("scipy.linalg.cython_blas")
    finally:
        if is_unset:
            os.environ.pop(_SPINNING, None)


@cache
def _libraries() -> Any:
    """Return the controller of the BLAS libraries, which finds only those that are loaded."""
    import threadpoolctl

    load()
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@cache
def native_controls() -> tuple[int, int]:
    """Return the addresses of the functions that get and set OpenBLAS's thread count, or zeros.

    It is the library that wakes its threads for tiny work, which `run_limited` would slow down too.
    """
    for library in _libraries().select(internal_api="openblas").lib_controllers:
        for prefix in ("scipy_openblas", "openblas"):  # NumPy's own has a suffix.
            names = f"{prefix}_get_num_threads", f"{prefix}_set_num_threads"
            if hasattr(library.dynlib, names[0]):
                get, put = (ctypes.cast(library.dynlib[name], ctypes.c_void_p) for name in names)
                return get.value or 0, put.value or 0
    return 0, 0


def run_limited(work: Callable[[], None], elements: int) -> None:
    """Run LAPACK on matrices of this size, with no more threads than suit it and the settings."""
    most = settings.threads if elements >= _SMALLEST_THREADED else 1
    counts = [(library, library.num_threads) for library in _libraries().lib_controllers]
    lowered = [(library, count) for library, count in counts if count > most]
    try:
        for library, _ in lowered:
            library.set_num_threads(most)
        work()
    finally:
        for library, count in lowered:
            if library.num_threads < count:  # Another thread may have put back a larger one.
                library.set_num_threads(count)

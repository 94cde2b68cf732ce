"""Keeps the threads of SciPy's OpenBLAS from competing with Rushlight's own."""

from __future__ import annotations

import ctypes
import importlib
from collections.abc import Callable
from functools import cache
from typing import Any

from ..._core.settings import settings

# Below this many elements, waking threads gains little, and on a busy machine costs a great deal.
_SMALLEST_THREADED = 256 * 256


@cache
def _controls() -> tuple[Any, Any] | None:
    """Return the functions that get and set the thread count, if SciPy's BLAS is OpenBLAS."""
    library = ctypes.CDLL(importlib.import_module("scipy.linalg.cython_blas").__file__)
    for prefix in ("scipy_openblas", "openblas"):
        if hasattr(library, f"{prefix}_set_num_threads"):
            return library[f"{prefix}_get_num_threads"], library[f"{prefix}_set_num_threads"]
    return None


def run_limited(work: Callable[[], None], elements: int) -> None:
    """Run LAPACK on matrices of this size, with no more threads than suit it and the settings."""
    controls = _controls()
    if controls is None:
        work()
        return
    get_count, set_count = controls
    before = get_count()
    try:
        set_count(min(before, settings.threads) if elements >= _SMALLEST_THREADED else 1)
        work()
    finally:
        set_count(before)

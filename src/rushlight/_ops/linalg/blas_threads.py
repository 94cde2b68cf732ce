"""Keeps the threads of SciPy's BLAS from competing with Rushlight's own."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import cache
from typing import Any

from ..._core.settings import settings

# Below this many elements, waking threads gains little, and on a busy machine costs a great deal.
_SMALLEST_THREADED = 256 * 256


@cache
def _libraries() -> Any:
    """Return the controller of the BLAS libraries, which finds only those that are loaded."""
    import threadpoolctl

    importlib.import_module("scipy.linalg.cython_blas")
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def run_limited(work: Callable[[], None], elements: int) -> None:
    """Run LAPACK on matrices of this size, with no more threads than suit it and the settings."""
    most = settings.threads if elements >= _SMALLEST_THREADED else 1
    counts = [library.num_threads for library in _libraries().lib_controllers]
    if all(count <= most for count in counts):
        work()
        return
    with _libraries().limit(limits=min(most, *counts)):
        work()

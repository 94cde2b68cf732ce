"""Finds CuPy and the GPUs, and says what is missing if there are none."""

from __future__ import annotations

import importlib
from functools import cache
from types import SimpleNamespace
from typing import Any

from .extras import require

_NO_DEVICE = 100  # cudaErrorNoDevice

matmul = SimpleNamespace(allow_tf32=False)  # `backends.cuda.matmul`


@cache
def module(name: str) -> Any:
    """Return one of CuPy's modules. Every use of a GPU finds its module here."""
    return importlib.import_module(name)


def runtime() -> Any:
    return module("cupy.cuda.runtime")


def capability(index: int | None) -> int:
    """Return a GPU's compute capability, such as 90."""
    return int(module("cupy.cuda").Device(index).compute_capability)


@cache
def survey() -> tuple[int, str]:
    """Return how many GPUs there are and, if none, the reason."""
    try:
        api = runtime()
    except ImportError as error:
        return 0, _why_cupy_is_absent(error)
    try:
        if not api.driverGetVersion():
            return 0, "no NVIDIA driver is installed"
        count = api.getDeviceCount()
    except api.CUDARuntimeError as error:
        if error.status != _NO_DEVICE:
            return 0, f"the NVIDIA driver cannot be used ({error})"
        count = 0
    return count, "" if count else "the NVIDIA driver finds no GPU"


def _why_cupy_is_absent(failure: ImportError) -> str:
    try:
        require("cupy", "cuda12")
    except ModuleNotFoundError as error:
        return f"{error} (for CUDA 13, the extra is cuda13)"
    except ImportError:
        pass
    return f"CuPy is installed, but cannot be loaded ({' '.join(str(failure).split())})"

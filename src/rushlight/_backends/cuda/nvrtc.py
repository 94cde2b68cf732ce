"""Compiles CUDA C to a cubin. That needs CuPy and NVRTC, but neither a driver nor a GPU."""

from __future__ import annotations

from typing import Any

from ..._core.extras import require
from ..._core.settings import counters
from .. import disk_cache

# Each operation rounds once, as on the CPU, and subnormal numbers are kept.
_OPTIONS = ("--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true")


def _library() -> Any:
    return require("cupy", "cuda12").cuda.nvrtc


def compile_cubin(source: str, architecture: int) -> bytes:
    """Return machine code for a compute capability, such as 90."""
    nvrtc = _library()
    program = nvrtc.createProgram(source, "kernel.cu", (), ())
    try:
        nvrtc.compileProgram(program, (*_OPTIONS, f"--gpu-architecture=sm_{architecture}"))
        # CuPy drops the last byte, which it takes for the zero that ends a string.
        return bytes(nvrtc.getCUBIN(program)) + b"\0"
    except nvrtc.NVRTCError as error:
        log = nvrtc.getProgramLog(program)
        raise RuntimeError(f"NVRTC cannot compile a kernel for sm_{architecture}: {log}") from error
    finally:
        nvrtc.destroyProgram(program)


def cached_cubin(source: str, architecture: int) -> bytes:
    """Return what `compile_cubin` does, from the disk if it has been compiled before."""
    key = disk_cache.key_for(source, f"sm_{architecture}", str(_library().getVersion()), *_OPTIONS)
    code = disk_cache.load(key)
    if code is None:
        code = compile_cubin(source, architecture)
        counters.kernels_compiled += 1
        disk_cache.save(key, code)
    return code

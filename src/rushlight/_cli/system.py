"""`rushlight info` and `rushlight cache`."""

from __future__ import annotations

import argparse
import contextlib
import os
import platform
import re
import textwrap
from importlib import metadata
from pathlib import Path
from typing import Any

from .. import __version__, cuda
from .._backends import disk_cache
from .._backends.cpu.machine import host
from .._core.native import IS_COMPILED
from .._core.settings import settings
from .amounts import counted, in_units
from .failures import reporting

_LIBRARIES = ("numpy", "llvmlite", "scipy", "ml_dtypes")
_OPTIONAL_LIBRARIES = ("cupy-cuda12x", "cupy-cuda13x", "cupy", "dask", "pyspark")
_VECTOR_FEATURE = re.compile(r"\+(s?sse|avx|fma|f16c|amx|neon|sve|dotprod|fullfp16|bf16|i8mm)")


def _cached_kernels() -> dict[Path, int]:
    """Return the cache's files, with their sizes."""
    folder = settings.cache_dir
    if folder is None or not (os.path.isdir(folder) and os.access(folder, os.R_OK)):
        return {}
    return {folder / name: size for _, size, name in disk_cache.entries(folder)}


def _cache_place() -> str:
    return str(settings.cache_dir or "nowhere: there is no home folder, and no RUSHLIGHT_CACHE_DIR")


def _amount(kernels: dict[Path, int]) -> str:
    return f"{counted(len(kernels), 'kernel')}, {in_units(sum(kernels.values()))}"


def _versions() -> dict[str, str]:
    import llvmlite.binding as llvm

    versions = {"rushlight": __version__, "python": platform.python_version()}
    for name in _LIBRARIES + _OPTIONAL_LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions | {"LLVM": ".".join(map(str, llvm.llvm_version_info))}


@reporting("info")
def _info(options: argparse.Namespace) -> None:
    machine = host()
    features = [name[1:] for name in machine.features.split(",") if _VECTOR_FEATURE.match(name)]
    gpus = range(cuda.device_count() if cuda.is_available() else 0)
    rows = _versions() | {
        "core": "compiled" if IS_COMPILED else "interpreted",
        "system": platform.platform(),
        "CPU": f"{machine.cpu}, with {8 * machine.target.vector_bytes}-bit vectors",
        "CPU features": textwrap.fill(" ".join(features), 64) or "not reported",
        "threads": str(settings.threads),
        "devices": "\n".join(["cpu", *(f"cuda:{n} ({cuda.get_device_name(n)})" for n in gpus)]),
        "cache": _cache_place(),
        "cache size": _amount(_cached_kernels()),
    }
    width = max(map(len, rows)) + 2
    for name, value in rows.items():
        print(name.ljust(width) + value.replace("\n", "\n" + " " * width))


@reporting("cache clear")
def _clear_cache(options: argparse.Namespace) -> None:
    kernels = _cached_kernels()
    for path in kernels:
        path.unlink(missing_ok=True)
    print(f"Removed {_amount(kernels)}, from {_cache_place()}")


def add_commands(commands: Any) -> None:
    about = "print versions, CPU features, threads, devices, and the cache's place and size"
    commands.add_parser("info", help=about, description=about).set_defaults(command=_info)
    about = "manage the cache of compiled kernels"
    cache = commands.add_parser("cache", help=about, description=about)
    actions = cache.add_subparsers(title="actions", metavar="ACTION", required=True)
    about = "remove every compiled kernel, and leave any other file in the folder"
    actions.add_parser("clear", help=about, description=about).set_defaults(command=_clear_cache)

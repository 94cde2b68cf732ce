"""What the system allows this process: cores and memory."""

from __future__ import annotations

import contextlib
import math
import os
from pathlib import Path

_ROOT = Path("/")


def _numbers(*files: Path) -> list[int]:
    """Return the numbers in some files, or none if a file is missing or says "max"."""
    try:
        return [int(word) for file in files for word in file.read_text().split()]
    except (OSError, ValueError):
        return []


def _cgroups(controller: str, root: Path) -> list[Path]:
    """Return the folders of the enclosing cgroups, of either version."""
    mount = root / "sys/fs/cgroup"
    folders = [mount, mount / controller]
    with contextlib.suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                top, own = mount / controller if controllers else mount, Path(path.lstrip("/"))
                folders += [top / group for group in (own, *own.parents)]
    return list(dict.fromkeys(folders))


def quota_cores(root: Path = _ROOT) -> float:
    """Return how many cores' worth of time the tightest enclosing cgroup allows."""
    cores = math.inf
    for folder in _cgroups("cpu", root):
        older = folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"
        match _numbers(folder / "cpu.max") or _numbers(*older):
            case [quota, period] if quota > 0 and period > 0:
                cores = min(cores, quota / period)
    return cores


def usable_cores(root: Path = _ROOT) -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(allowed or 1, quota_cores(root)))


def memory_ceiling(root: Path = _ROOT) -> float:
    """Return the most bytes that this process could ever fill, where Linux says.

    Linux may grant more than that, and then kills the process that uses it.
    """
    try:
        rows = [line.split() for line in (root / "proc/meminfo").read_text().splitlines()]
        sizes = {row[0]: 1024 * int(row[1]) for row in rows}
        limits, swap = [sizes["MemTotal:"]], sizes["SwapTotal:"]
    except (OSError, ValueError, LookupError):
        return math.inf
    for folder in _cgroups("memory", root):
        limits += _numbers(folder / "memory.max") or _numbers(folder / "memory.limit_in_bytes")
    return min(limits) + swap

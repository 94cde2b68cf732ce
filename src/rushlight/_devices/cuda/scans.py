"""Scans on a GPU."""

from __future__ import annotations

from typing import Any

from ..._core.dtypes import DType
from ..._core.spec import Spec
from ..._kernel.scan import Scan, plan_scan
from ..._prims.routines import Runner
from .runners import kernel_runner


def cumulative(source: Spec, *, scan: Scan, dim: int, dtype: DType, result: Any) -> Runner:
    return kernel_runner(scan.name, plan_scan(scan, source, dim, dtype), result)

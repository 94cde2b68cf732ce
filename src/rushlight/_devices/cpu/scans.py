"""Scans with a kernel, or with NumPy where that gives the kernel's bits."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..._core.dtypes import Array, DType, float64
from ..._core.quiet import quietly
from ..._core.settings import settings
from ..._core.spec import Spec
from ..._kernel.casts import cast_array
from ..._kernel.recurrence import plan_recurrence
from ..._kernel.scan import CUMPROD, CUMSUM, SEQUENTIAL_BELOW, Scan, plan_scan
from ..._prims.routines import Runner
from .runners import KernelRunner
from .stand_in_runners import StandInRunner

_UFUNCS: dict[Scan, Any] = {CUMSUM: np.add, CUMPROD: np.multiply}


def cumulative(source: Spec, *, scan: Scan, dim: int, dtype: DType, result: Any) -> Runner:
    def kernel() -> KernelRunner:
        return KernelRunner(scan.name, plan_scan(scan, source, dim, dtype), (source,), result)

    is_small = source.numel < min(settings.small, SEQUENTIAL_BELOW)
    if not (is_small and scan in _UFUNCS and source.shape) or dtype._is_half:
        return kernel()
    ufunc, wide = _UFUNCS[scan], scan.accumulator(dtype)

    def fill(array: Array, out: Array) -> None:
        totals = ufunc.accumulate(cast_array(array, source.dtype, dtype), dim, wide._numpy)
        # The kernel starts from the identity, which turns a leading -0.0 into 0.0 in a sum.
        out[...] = ufunc(totals, ufunc.identity) if wide is float64 else totals

    return StandInRunner(partial(quietly, fill), result, kernel)


def linear_recurrence(
    links: Spec, terms: Spec, *, dim: int, is_reversed: bool, result: Spec
) -> Runner | None:
    if result.dtype.is_complex:
        return None
    routine = plan_recurrence(links, terms, dim, is_reversed)
    return KernelRunner("recurrence", routine, (links, terms), result)

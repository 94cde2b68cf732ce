"""The prim for running totals, products and extremes."""

from __future__ import annotations

from .._core.dtypes import DType, int64
from .._core.spec import Spec, spec_of
from .._kernel.scan import Scan
from .routines import routine


@routine("scans")
def cumulative(source: Spec, *, scan: Scan, dim: int, dtype: DType) -> Spec | tuple[Spec, Spec]:
    """Scan a contiguous real tensor that has elements. Some scans also return positions."""
    values = spec_of(dtype, source.shape)
    return (values, spec_of(int64, source.shape)) if scan.has_positions else values

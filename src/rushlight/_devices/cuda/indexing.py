"""Checks indices, follows masks and searches on a GPU."""

from __future__ import annotations

from functools import partial

from ..._core.dtypes import DType, int64
from ..._core.spec import Spec
from ..._kernel.offsets import IS_OUTSIDE
from ..._kernel.primitives import WHERE
from ..._kernel.search import plan_search
from ..._prims import Tensor, apply, cast
from ..._prims.indexing import Bounds, out_of_bounds, valid_offsets
from ..._prims.ranges import Range, check_range
from ..._prims.routines import Composite, Runner
from ..compaction import can_compact, compacted
from .runners import kernel_runner


def index_offsets(index: Spec, *, bounds: Bounds, stride: int, result: Spec) -> Runner | None:
    """An empty dimension has no place to send a bad index to, so that check has to wait."""
    return Composite(_harmless_offsets, bounds, stride) if bounds.size else None


def _harmless_offsets(bounds: Bounds, stride: int, index: Tensor) -> Tensor:
    dim, lowest, size, error = bounds
    check_range(index, Range(lowest, size - 1, error, out_of_bounds("{}", dim, size)))
    wide = cast(index, int64)
    is_outside = apply(IS_OUTSIDE, wide, wide, lowest, size)
    return valid_offsets(apply(WHERE, is_outside, 0, wide), bounds, stride)


def true_positions(mask: Spec, *, result: None) -> Runner:
    return partial(compacted, None)


def compress(source: Spec, mask: Spec, *, result: None) -> Runner | None:
    return compacted if can_compact(source, mask) else None


def search(sequences: Spec, values: Spec, *, right: bool, dtype: DType, result: Spec) -> Runner:
    return kernel_runner("search", plan_search(sequences, values, dtype, right), result)

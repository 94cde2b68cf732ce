"""Follows masks and searches on a GPU."""

from __future__ import annotations

from functools import partial

from ..._core.dtypes import DType
from ..._core.spec import Spec
from ..._kernel.search import plan_search
from ..._prims.routines import Runner
from ..compaction import can_compact, compacted
from .runners import kernel_runner


def true_positions(mask: Spec, *, result: None) -> Runner:
    return partial(compacted, None)


def compress(source: Spec, mask: Spec, *, result: None) -> Runner | None:
    return compacted if can_compact(source, mask) else None


def search(sequences: Spec, values: Spec, *, right: bool, dtype: DType, result: Spec) -> Runner:
    return kernel_runner("search", plan_search(sequences, values, dtype, right), result)

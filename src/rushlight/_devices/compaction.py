"""Keeps what a mask selects, on any device that runs kernels."""

from __future__ import annotations

from functools import partial

from .._core.dtypes import DType, bool_, int64
from .._core.spec import Spec, spec_of
from .._kernel import compaction
from .._kernel.scan import CUMSUM
from .._lazy import claims, evaluate
from .._lazy.base import Tensor
from .._lazy.packed import unpacked
from .._prims import copy, empty, view
from .._prims.host import read
from .._prims.routines import run_routine
from .._prims.scans import cumulative


def can_compact(source: Spec, mask: Spec) -> bool:
    """Say whether the kernel needs no copy of every element, selected or not."""
    return source.shape == mask.shape and source.is_contiguous and source.itemsize <= 8


def compacted(source: Tensor | None, mask: Tensor) -> Tensor:
    """Return the elements that a mask selects or, with no source, their positions."""
    dtype = int64 if source is None else source._spec.dtype
    if not mask._spec.numel:
        return empty(spec_of(dtype, (0,)))
    # Both passes must see the same mask, whatever outside code or other threads do meanwhile.
    own = mask._storage.value
    if own.is_shared() or own.packed is not None or not mask._spec.is_contiguous:
        mask = copy(mask, spec_of(bool_, mask._spec.shape))
    source = None if source is None else unpacked(source)
    evaluate.make_ready(mask, mask if source is None else source)
    (mask,) = evaluate.steady([mask])
    return claims.while_reading([mask._storage.value], partial(_in_two_passes, source, mask, dtype))


def _in_two_passes(source: Tensor | None, mask: Tensor, dtype: DType) -> Tensor:
    length = mask._spec.numel
    chunks = compaction.chunks_in(length)
    counts = empty(spec_of(int64, (chunks,)))
    run_routine("count", compaction.plan_count(length), [mask, counts])
    ends = cumulative(counts, scan=CUMSUM, dim=0, dtype=int64)
    result = empty(spec_of(dtype, (int(read(view(ends, (), (), chunks - 1))),)))
    if result._spec.numel:
        routine = compaction.plan_compact(length, None if source is None else dtype.itemsize)
        run_routine("compact", routine, [mask, ends, result, result if source is None else source])
    return result

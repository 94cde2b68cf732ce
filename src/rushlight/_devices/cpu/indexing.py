"""Checks indices, follows masks and searches: with NumPy if the work is small."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..._core import native
from ..._core.dtypes import Array, DType, bool_, int64
from ..._core.quiet import quietly
from ..._core.settings import settings
from ..._core.spec import Spec, spec_of
from ..._kernel.offsets import plan_offsets
from ..._kernel.search import plan_search
from ..._lazy import evaluate
from ..._lazy.base import Tensor, address_in, holding
from ..._prims.host import read
from ..._prims.indexing import Bounds, check_repeats
from ..._prims.routines import Runner
from ..compaction import can_compact, compacted
from . import small
from .arrays import adopted, new_array
from .runners import KernelRunner
from .stand_in_runners import SlowStandInRunner, StandInRunner

_FLAG = spec_of(bool_, ())
_MOST_LISTED = 48  # Up to here, Python's `min` and `max` are quicker than NumPy's.
_SMALL_WORKS_PER_COMPACTION = 4  # NumPy follows a mask that long before two kernels catch up.
_FACTORS_BETWEEN_SIGNALS = 1 << 20


def _extremes(array: Array) -> tuple[int, int]:
    if array.size > _MOST_LISTED:
        return array.item(array.argmin()), array.item(array.argmax())  # Quicker than `min`.
    listed = array.ravel().tolist()
    return min(listed), max(listed)


class _Offsets(StandInRunner):
    """All sizes share one kernel, so it takes over from NumPy even if no size comes twice."""

    def __init__(self, index: Spec, bounds: Bounds, stride: int, result: Spec) -> None:
        routine = plan_offsets(index.dtype, index.numel, bounds.lowest, bounds.size, stride)
        twin = partial(KernelRunner, "offsets", routine, (index,), (result, _FLAG))
        super().__init__(partial(_fill_offsets, bounds, stride), result, twin)
        (builder, constants), self._integers = routine.recipes[0], routine.integers
        self._kernel = small.kernel_of((builder, *constants), "QQQqqqq")

    def __call__(self, *operands: Any) -> Tensor:
        kernel, (index,) = self._kernel, operands
        if kernel.function is None and not kernel.is_compiled():
            return super().__call__(index)
        given, flag = evaluate.ready(index), native.empty_bytes(1)
        made = given.device.allocate(self._result.nbytes)
        words = [address_in(given, index), made.address]
        kernel.function.call([*words, native.address_of(flag)], self._integers)  # type: ignore[union-attr]
        return super().__call__(index) if flag[0] else holding(made, self._result)


def _fill_offsets(bounds: Bounds, stride: int, array: Array, out: Array) -> None:
    least, greatest = _extremes(array)
    bounds.check(least, greatest)
    out[...] = array
    if least < 0:
        out += (out < 0) * bounds.size
    if stride != 1:
        out *= stride


def index_offsets(index: Spec, *, bounds: Bounds, stride: int, result: Spec) -> Runner | None:
    is_small = index.numel < settings.small and index.is_contiguous
    return _Offsets(index, bounds, stride, result) if is_small else None


def _is_few(count: int) -> bool:
    return count < _SMALL_WORKS_PER_COMPACTION * settings.small


def _few_positions(mask: Tensor) -> Tensor:
    found = read(mask).ravel().nonzero()[0]
    result, out = new_array(spec_of(int64, found.shape))
    out[...] = found
    return result


def true_positions(mask: Spec, *, result: None) -> Runner:
    return _few_positions if _is_few(mask.numel) else partial(compacted, None)


def _few_coordinates(mask: Tensor) -> Tensor:
    columns = read(mask).nonzero()
    count = len(columns[0])
    result, out = new_array(spec_of(int64, (count, len(columns)), (1, count)))
    for dim, column in enumerate(columns):
        out[:, dim] = column
    return result


def true_coordinates(mask: Spec, *, result: None) -> Runner | None:
    return _few_coordinates if mask.shape and mask.numel < settings.small else None


def compress(source: Spec, mask: Spec, *, result: None) -> Runner | None:
    if not _is_few(max(source.numel, mask.numel)):
        return compacted if can_compact(source, mask) else None
    dtype, rest = source.dtype, source.shape[len(mask.shape) :]
    slices = mask.numel, *rest

    def run(values: Tensor, chosen: Tensor) -> Tensor:
        found = read(chosen).ravel().nonzero()[0]
        kept, out = new_array(spec_of(dtype, found.shape + rest))
        read(values).reshape(slices).take(found, 0, out, "clip")  # Checking would cost a copy.
        return kept

    return run


def search(sequences: Spec, values: Spec, *, right: bool, dtype: DType, result: Spec) -> Runner:
    def kernel() -> KernelRunner:
        routine = plan_search(sequences, values, dtype, right)
        return KernelRunner("search", routine, (sequences, values), result)

    def fill(sequence: Array, array: Array, out: Array) -> None:
        out[...] = sequence.searchsorted(array, "right" if right else "left")

    is_small = values.numel < settings.small and len(sequences.shape) == 1
    return SlowStandInRunner(fill, result, kernel, values.numel) if is_small else kernel()


def repeated_positions(counts: Spec, *, total: int | None, result: Any) -> Runner:
    def run(repeats: Tensor) -> Tensor:
        array = read(repeats)
        least, greatest = _extremes(array)
        might_wrap = greatest * array.size >= 1 << 62
        check_repeats(least, np.add.reduce(array, 0, float if might_wrap else np.int64), total)
        found = np.arange(array.size, dtype=np.int64).repeat(array.astype(np.int64, copy=False))
        return adopted(found, spec_of(int64, found.shape))

    return run


def multiplied_at(values: Spec, places: Spec, factors: Spec, *, result: Spec) -> Runner:
    def fill(start: Array, chosen: Array, numbers: Array, out: Array) -> None:
        out[...] = start
        for first in range(0, numbers.size, _FACTORS_BETWEEN_SIGNALS):
            part = slice(first, first + _FACTORS_BETWEEN_SIGNALS)
            quietly(np.multiply.at, out, chosen.flat[part], numbers.flat[part])

    return StandInRunner(fill, result)

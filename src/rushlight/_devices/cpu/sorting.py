"""Puts rows in order.

NumPy has vectorised sorting and partitioning of plain integers, several times as fast as its stable
`argsort`. So a kernel packs each element's key and position into one integer for NumPy to order.
Short rows have a kernel of their own.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..._backends.cpu import launch
from ..._core.dtypes import Array, int64
from ..._core.settings import settings
from ..._core.spec import Spec, spec_of
from ..._kernel.leading import most_leading, plan_leading
from ..._kernel.order_keys import COARSENED, FALLS, MASKED, PACKED, SIDE, order_key
from ..._kernel.ranking import plan_ranking
from ..._kernel.reductions import MAX, MIN, Reduction
from ..._lazy import evaluate
from ..._lazy.base import Tensor
from ..._prims import apply, cast, contiguous, copy, from_array, positions, reduce, view
from ..._prims import sorting as prims
from ..._prims.host import read
from ..._prims.indexing import take_from_rows
from ..._prims.routines import Composite, Runner
from .arrays import library_call, new_array
from .partitioning import FEWEST_LONG, arrange
from .runners import KernelRunner
from .stand_in_runners import SlowStandInRunner, StandInRunner

_FEWEST_PACKED = 512  # Elements. Fewer do not repay the steps around NumPy's quicker sort.
_LONGEST_RANKED = 48  # Rows of this length are ranked about as fast as they are packed and sorted.
_LONGEST_RANKED_ALONE = 192
_LONGEST_SCANNED = 1 << 20  # By one thread, for its first few.
_MERGING_COST = 16  # How much slower a stable sort is.
_PACKED_BITS = 62  # Of an int64. One more is for the rounding of keys that lose their low bits.
_SMALLEST_GROUP = 8


def _is_tiny(rows: Spec) -> bool:
    return rows.numel < min(_FEWEST_PACKED, settings.small)


def _is_ranked(rows: Spec) -> bool:
    return _is_tiny(rows) or rows.shape[-1] <= _LONGEST_RANKED


def _are_few_wanted(rows: Spec, count: int) -> bool:
    length, most = rows.shape[-1], most_leading(launch.target(), rows.dtype)
    return 4 * count <= length <= _LONGEST_SCANNED and count <= most


def _ranking(rows: Spec, fill: Callable[..., None], result: Spec, *options: bool) -> Runner:
    """Plan for contiguous rows that are short or few. `fill` must sort stably."""

    def kernel() -> KernelRunner:
        return KernelRunner("sort", plan_ranking(rows, result.shape[-1], *options), (rows,), result)

    if rows.numel >= settings.small:
        return kernel()
    if rows.shape[-1] > _LONGEST_RANKED_ALONE:
        return StandInRunner(fill, result)
    return SlowStandInRunner(fill, result, kernel, rows.numel)


def argsort(rows: Spec, *, count: int, descending: bool, result: Spec) -> Runner:
    is_ranked = _is_ranked(rows)
    if not (is_ranked or _are_few_wanted(rows, count)):
        return lambda tensor: _with_spec(_leading(tensor, count, descending), result)
    if not rows.is_contiguous:
        return Composite(lambda x: prims.argsort(contiguous(x), count=count, descending=descending))
    if not is_ranked:
        return KernelRunner("leading", plan_leading(rows, count, descending), (rows,), result)

    def fill(array: Array, out: Array) -> None:
        if descending:
            backwards = array[..., ::-1].argsort(kind="stable")
            np.subtract(rows.shape[-1] - 1, backwards[..., : -count - 1 : -1], out)
        else:
            out[...] = array.argsort(kind="stable")[..., :count]

    return _ranking(rows, fill, result, descending, True)


def _sort_stably(array: Array, out: Array) -> None:
    out[...] = array
    out.sort(kind="stable")


def sort(rows: Spec, *, result: Spec) -> Runner:
    if not _is_tiny(rows):
        return _arranged
    if not rows.is_contiguous:
        return Composite(lambda x: prims.sort(contiguous(x)))
    return _ranking(rows, _sort_stably, result, False, False)


def _span_of(ranks: Tensor) -> range:
    array = read(ranks)
    return range(int(array.min()), int(array.max()) + 1)


def _argselect(rows: Tensor, ranks: Tensor) -> Tensor:
    span = _span_of(ranks)
    if len(span) > 1:
        return take_from_rows(_order(rows, False), ranks)
    found = _columns(_partial_order(rows, span[0], False), span[0], 1)
    return copy(found, spec_of(int64, (*rows._spec.shape[:-1], ranks._spec.shape[-1])))


def argselect(rows: Spec, ranks: Spec, *, result: Spec) -> Runner | None:
    return None if rows.numel < settings.small or _is_ranked(rows) else _argselect


def _select(rows: Tensor, ranks: Tensor) -> Tensor:
    span = _span_of(ranks)
    return take_from_rows(_arranged(rows, span if len(span) <= 2 else ()), ranks)


def select(rows: Spec, ranks: Spec, *, result: Spec) -> Runner | None:
    return _select if rows.numel >= settings.small and result.numel else None


def lexsort(matrix: Spec, *, result: Spec) -> Runner:
    return partial(_by_merging, np.lexsort)


def _with_spec(tensor: Tensor, spec: Spec) -> Tensor:
    return tensor if tensor._spec is spec else copy(tensor, spec)


def _columns(rows: Tensor, start: int, count: int) -> Tensor:
    *batch, _ = rows._spec.shape
    return view(rows, (*batch, count), rows._spec.strides, start * rows._spec.strides[-1])


def _arranged(rows: Tensor, ranks: Sequence[int] = ()) -> Tensor:
    """Return a contiguous copy that is sorted, or only partitioned at some ascending ranks."""
    result = copy(rows, spec_of(rows._spec.dtype, rows._spec.shape))
    arrange(read(result), ranks)
    return result


def _keys(rows: Tensor, descending: bool) -> Tensor:
    return apply(order_key(rows._spec.dtype, descending), rows)


def _reduced_fully(reduction: Reduction, tensor: Tensor) -> Tensor:
    return reduce(reduction, tensor, tuple(range(len(tensor._spec.shape))), False)


def _packed(keys: Tensor) -> tuple[Tensor, bool]:
    """Return each key above its position, and whether there was room to tell all keys apart."""
    length, dropped, wide = keys._spec.shape[-1], 0, cast(keys, int64)
    bits = (length - 1).bit_length()
    if keys._spec.dtype._bits + bits > _PACKED_BITS:
        ends = _reduced_fully(MIN, keys), _reduced_fully(MAX, keys)
        evaluate.make_ready(*ends)
        least, greatest = (int(read(each)) for each in ends)
        dropped = max((greatest - least).bit_length() + bits - _PACKED_BITS, 0)
        wide = apply(COARSENED, wide, dropped, least >> dropped)
    packed = apply(PACKED, wide, bits, positions(length))
    return _with_spec(packed, spec_of(int64, keys._spec.shape)), not dropped


def _arranged_positions(packed: Tensor, ranks: Sequence[int] = ()) -> Tensor:
    """Arrange new packed keys in place, and return where each came from."""
    arrange(read(packed), ranks)
    return apply(MASKED, packed, (1 << (packed._spec.shape[-1] - 1).bit_length()) - 1)


def _order(rows: Tensor, descending: bool) -> Tensor:
    packed, is_exact = _packed(_keys(rows, descending))
    found = _arranged_positions(packed)
    del packed  # So that the positions can take its memory.
    if is_exact:
        return found
    # Only keys that differ in their lost bits can be out of order, and a merge sort is quick then.
    keys, pairs = _keys(take_from_rows(rows, found), descending), rows._spec.shape[-1] - 1
    falls = apply(FALLS, _columns(keys, 0, pairs), _columns(keys, 1, pairs))
    if not read(_reduced_fully(MAX, falls)):
        return found
    return take_from_rows(found, _by_merging(partial(np.argsort, kind="stable"), keys))


def _by_merging(find_order: Callable[[Array], Array], keys: Tensor) -> Tensor:
    is_long = keys._spec.numel * _MERGING_COST >= FEWEST_LONG
    return from_array(library_call(partial(find_order, read(keys)), [keys], is_long), int64)


def _partial_order(rows: Tensor, rank: int, descending: bool) -> Tensor:
    """Return positions that agree with `_order` at `rank`, and as sets on each side of it."""
    if rows._spec.numel < settings.small:
        return _order(rows, descending)
    packed, is_exact = _packed(_keys(rows, descending))
    if not is_exact:
        pivots = _columns(_arranged(_keys(rows, descending), [rank]), rank, 1)
        packed, _ = _packed(apply(SIDE, _keys(rows, descending), pivots))
    return _arranged_positions(packed, [rank])


def _leading(rows: Tensor, count: int, descending: bool) -> Tensor:
    """Return the first `count` positions of `_order`."""
    length = rows._spec.shape[-1]
    if rows._spec.numel < settings.small or count >= length // 4:
        return _columns(_order(rows, descending), 0, count)
    group = 1 << math.isqrt(length // count).bit_length()
    if group > _SMALLEST_GROUP:
        candidates = _in_best_groups(rows, count, descending, group)
    else:
        candidates = _leading_by_position(rows, count, descending)
    best = prims.argsort(take_from_rows(rows, candidates), count=count, descending=descending)
    return take_from_rows(candidates, best)


def _leading_by_position(rows: Tensor, count: int, descending: bool) -> Tensor:
    return _arranged(_columns(_partial_order(rows, count - 1, descending), 0, count))


def _in_best_groups(rows: Tensor, count: int, descending: bool, group: int) -> Tensor:
    """Return ascending positions that include the leading ones.

    Those lie in the `count` groups of neighbours with the best members, or after the last group.
    """
    (*batch, length), (*strides, step) = rows._spec.shape, rows._spec.strides
    groups, rest = divmod(length, group)
    grouped = view(rows, (*batch, groups, group), (*strides, group * step, step))
    bests = reduce(MIN, _keys(grouped, descending), (len(batch) + 1,), False)
    winners = read(_leading_by_position(bests, count, False))
    result, out = new_array(spec_of(int64, (*batch, count * group + rest)))
    members = out[..., : count * group].reshape(*batch, count, group, copy=False)
    np.add(winners[..., None] * group, np.arange(group), members)
    out[..., count * group :] = np.arange(length - rest, length)
    return result

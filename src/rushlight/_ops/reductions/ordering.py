"""Puts the last dimension in order, with NaN as the greatest value and ties as they came.

NumPy has vectorised sorting and partitioning of plain integers, several times as fast as its stable
`argsort`. So a kernel packs each element's key and position into one integer for NumPy to order.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..._backends.cpu.background import library_call
from ..._core.dtypes import Array, int32, int64
from ..._core.layout import wrap_dim
from ..._core.settings import settings
from ..._core.spec import spec_of
from ..._kernel.order_keys import order_key
from ..._kernel.reductions import MIN
from ..._prims import Tensor, apply, array_of, cast, copy, from_array, positions, reduce, view
from ..._prims.legacy import gather, is_on_gpu
from ..cuda.sorting import column_order_on_gpu, order_on_gpu, sorted_on_gpu
from ..layouts import finish
from ..precision import widen
from ..shaping import cat
from .common import check_ordered
from .extremes import extreme_numbers

_FEWEST_THREADED = 1 << 17  # Elements. Starting threads takes about as long as sorting 20,000.
_FEWEST_LONG = 1 << 23  # From here on, Ctrl-C should not have to wait.
_MERGING_COST = 16  # How much slower a stable sort is.
_PACKED_BITS = 62  # Of an int64. One more is for the rounding of keys that lose their low bits.
_SMALLEST_GROUP = 8


def to_rows(input: Tensor, dim: int) -> tuple[Tensor, int]:
    """Return a view with `dim` last, and `dim` counted from the front. A 0-d tensor is one row."""
    check_ordered(input)
    spec = input._spec
    dim = wrap_dim(dim, len(spec.shape))
    if not spec.shape:
        return view(input, (1,), None), dim
    return input if dim == len(spec.shape) - 1 else input.movedim(dim, -1), dim


def take(rows: Tensor, chosen: Tensor) -> Tensor:
    """Read each row at its own positions, which are known to be in range."""
    *strides, step = rows._spec.strides
    source = view(rows, chosen._spec.shape, (*strides, 0))
    return gather(source, chosen if step == 1 else chosen * step)


def _in_threads(function: Callable[[Array], None], pieces: Sequence[Array]) -> None:
    """Call a NumPy function, which releases the interpreter's lock, on each piece."""
    if len(pieces) == 1:
        function(pieces[0])
        return
    from concurrent.futures import ThreadPoolExecutor

    try:
        with ThreadPoolExecutor(len(pieces) - 1) as executor:
            others = executor.map(function, pieces[1:])
            function(pieces[0])
            list(others)
    except RuntimeError:  # A thread could not start. Arranging a piece again does no harm.
        for piece in pieces:
            function(piece)


def _halved(row: Array, count: int) -> list[Array]:
    """Partition a row into pieces that can be sorted apart."""
    if count == 1:
        return [row]
    cut = len(row) * (count // 2) // count
    row.partition(cut)
    return _halved(row[:cut], count // 2) + _halved(row[cut:], count - count // 2)


def arranged(rows: Tensor, ranks: Sequence[int] = ()) -> Tensor:
    """Return a sorted copy; or one that is only partitioned, at each of some ascending ranks.

    Equal values may change places, so either zero may stand for the other. Half types are widened.
    """
    wide = widen(rows)
    return _arrange(copy(wide, spec_of(wide._spec.dtype, wide._spec.shape)), ranks)


def _arrange(result: Tensor, ranks: Sequence[int] = ()) -> Tensor:
    """Do `arranged` in place, to a contiguous tensor that nothing else has read."""
    if not result._spec.numel:
        return result
    if is_on_gpu(result):
        return sorted_on_gpu(result)
    matrix = array_of(result).reshape(-1, result._spec.shape[-1])
    count = min(settings.threads, 2 * matrix.size // _FEWEST_THREADED) or 1

    def partition(piece: Array) -> None:
        for start, rank in zip((0, *ranks), ranks, strict=False):
            piece[:, start:].partition(rank - start)

    def arrange() -> None:
        if count == 1:
            pieces = [matrix]
        elif len(matrix) > 1 or ranks:
            pieces = np.array_split(matrix, min(count, len(matrix)))
        else:
            pieces = _halved(matrix[0], count)
        _in_threads(partition if ranks else np.ndarray.sort, pieces)

    library_call(arrange, is_long=matrix.size >= _FEWEST_LONG)
    return result


def _keys(rows: Tensor, descending: bool) -> Tensor:
    return apply(order_key(rows._spec.dtype, bool(descending)), rows)


def _position_bits(rows: Tensor) -> int:
    return (rows._spec.shape[-1] - 1).bit_length()


def _packed(keys: Tensor) -> tuple[Tensor, bool]:
    """Return each key above its position, and whether there was room to tell all keys apart."""
    bits, dropped, wide = _position_bits(keys), 0, cast(keys, int64)
    if keys._spec.dtype._bits + bits > _PACKED_BITS:
        least, greatest = extreme_numbers(keys)
        dropped = max((greatest - least).bit_length() + bits - _PACKED_BITS, 0)
        wide = (wide >> dropped) - (least >> dropped)
    return finish((wide << bits) + positions(keys._spec.shape[-1]), int64), not dropped


def _arranged_positions(packed: Tensor, ranks: Sequence[int] = ()) -> Tensor:
    """Do `arranged` to packed keys, and return where each came from."""
    return _arrange(packed, ranks) & ((1 << _position_bits(packed)) - 1)


def _is_small(rows: Tensor) -> bool:
    return rows._spec.numel < settings.small or not rows._spec.numel


def order(rows: Tensor, descending: bool = False) -> Tensor:
    """Return the positions that sort each row."""
    if _is_small(rows):
        array = array_of(widen(rows))
        if not descending:
            return from_array(array.argsort(kind="stable"), int64)
        backwards = array[..., ::-1].argsort(kind="stable")
        return from_array(array.shape[-1] - 1 - backwards[..., ::-1], int64)
    if is_on_gpu(rows):
        return order_on_gpu(_keys(rows, descending))
    packed, is_exact = _packed(_keys(rows, descending))
    found = _arranged_positions(packed)
    del packed  # So that the positions can take its memory.
    if is_exact:
        return found
    # Only keys that differ in their lost bits can be out of order, and a merge sort is quick then.
    keys = _keys(take(rows, found), descending)
    if not (keys[..., 1:] < keys[..., :-1]).any():
        return found
    return take(found, _by_merging(partial(np.argsort, kind="stable"), keys))


def column_order(keys: Tensor) -> Tensor:
    """Return the positions that sort a matrix's columns, in which the last row counts most."""
    if is_on_gpu(keys) and keys._spec.numel:
        return column_order_on_gpu(_keys(keys, False))
    return _by_merging(np.lexsort, keys)


def _by_merging(find_order: Callable[[Array], Array], keys: Tensor) -> Tensor:
    is_long = keys._spec.numel * _MERGING_COST >= _FEWEST_LONG
    return from_array(library_call(partial(find_order, array_of(keys)), is_long=is_long), int64)


def partial_order(rows: Tensor, rank: int, descending: bool = False) -> Tensor:
    """Return positions that agree with `order` at `rank`, and as sets on each side of it."""
    if _is_small(rows) or is_on_gpu(rows):
        return order(rows, descending)
    packed, is_exact = _packed(_keys(rows, descending))
    if not is_exact:
        packed, _ = _packed(_sides(_keys(rows, descending), rank))
    return _arranged_positions(packed, [rank])


def _sides(keys: Tensor, rank: int) -> Tensor:
    """Return -1, 0 or 1 as each key is below, at or above the one at this rank in its row."""
    pivot = arranged(keys, [rank]).narrow(-1, rank, 1)
    return cast(keys > pivot, int32) - cast(keys < pivot, int32)


def leading(rows: Tensor, count: int, descending: bool) -> Tensor:
    """Return the first `count` positions of `order`."""
    length = rows._spec.shape[-1]
    if _is_small(rows) or not 0 < count < length // 4:
        return order(rows, descending).narrow(-1, 0, count)
    group = 1 << math.isqrt(length // count).bit_length()
    if group > _SMALLEST_GROUP:
        candidates = _in_best_groups(rows, count, descending, group)
    else:
        candidates = _leading_by_position(rows, count, descending)
    return take(candidates, leading(take(rows, candidates), count, descending))


def _leading_by_position(rows: Tensor, count: int, descending: bool) -> Tensor:
    spec = spec_of(int64, (*rows._spec.shape[:-1], count))
    return _arrange(copy(partial_order(rows, count - 1, descending).narrow(-1, 0, count), spec))


def _in_best_groups(rows: Tensor, count: int, descending: bool, group: int) -> Tensor:
    """Return ascending positions that include the leading ones.

    Those lie in the `count` groups of neighbours with the best members, or after the last group.
    """
    *batch, length = rows._spec.shape
    groups, rest = divmod(length, group)
    grouped = rows.narrow(-1, 0, length - rest).unflatten(-1, (groups, group))
    bests = reduce(MIN, _keys(grouped, descending), (len(batch) + 1,), False)
    winners = _leading_by_position(bests, count, False)
    members = (winners.unsqueeze(-1) * group + positions(group)).flatten(-2)
    if not rest:
        return members
    return cat([members, (positions(rest) + (length - rest)).expand(*batch, rest)], -1)

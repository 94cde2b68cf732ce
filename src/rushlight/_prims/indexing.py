"""The prims that check indices, follow masks and search."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from .._core.dtypes import Array, DType, float64, int32, int64
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._kernel.offsets import IS_OUTSIDE, OFFSET, QUOTIENT
from .._kernel.primitives import ADD, MUL
from .._kernel.reductions import MAX, MIN, SUM
from .._kernel.scan import CUMSUM
from .._lazy.base import Tensor
from .batches import expanded, take_batches
from .elementwise import apply, cast, contiguous
from .host import array_of, check, guard
from .memory import make_ready
from .routines import tensor_routine
from .scans import cumulative
from .structural import assemble, gather, positions, reduce
from .views import view


def out_of_bounds(index: int | str, dim: int, size: int) -> str:
    return f"index {index} is out of bounds for dimension {dim} with size {size}"


class Bounds(NamedTuple):
    """The indices that a dimension allows, and what the others raise."""

    dim: int
    lowest: int  # 0, or `-size` if negative indices count from the end.
    size: int
    error: type[Exception]

    def check(self, least: int, greatest: int) -> None:
        if least < self.lowest or greatest >= self.size:
            index = least if least < self.lowest else greatest
            raise self.error(out_of_bounds(index, self.dim, self.size))


def _check_ends(bounds: Bounds, least: Array, greatest: Array) -> None:
    bounds.check(int(least), int(greatest))


def _offsets_by_steps(index: Tensor, *, bounds: Bounds, stride: int) -> Tensor:
    dims = tuple(range(len(index._spec.shape)))
    ends = [reduce(each, index, dims, False) for each in (MIN, MAX)]
    make_ready(*ends)
    has_failed = apply(IS_OUTSIDE, *[cast(end, int64) for end in ends], bounds.lowest, bounds.size)
    guard(has_failed, partial(_check_ends, bounds), *ends)
    return valid_offsets(index, bounds, stride)


def valid_offsets(index: Tensor, bounds: Bounds, stride: int) -> Tensor:
    """Do `index_offsets` for indices that are known to be within their bounds."""
    wide = cast(index, int64)
    offsets = apply(OFFSET, wide, bounds.size, stride) if bounds.lowest else scaled(wide, stride)
    return view(contiguous(offsets), index._spec.shape, None)


@tensor_routine("indexing", composite=_offsets_by_steps)
def index_offsets(index: Spec, *, bounds: Bounds, stride: int) -> Spec:
    """Check some integers, count each from the front, and return it times `stride`.

    A device that raises later, as `check_range` may, gives 0 for those that are out of bounds.
    """
    return spec_of(int64, index.shape)


def scaled(index: Tensor, stride: int) -> Tensor:
    return index if stride == 1 else apply(MUL, index, stride)


def added(offsets: Sequence[Tensor]) -> Tensor:
    result = offsets[0]
    for each in offsets[1:]:
        result = apply(ADD, result, each)
    return result


def coordinates(flat: Tensor, shape: Sequence[int], numel: int) -> list[Tensor]:
    """Split row-major positions, from 0 to `numel - 1`, into one int64 tensor per dimension."""
    if len(shape) > 1 and numel <= int32._highest:
        flat = cast(flat, int32)  # Only narrow division uses vectors.
    found = []
    for size in reversed(shape[1:]):
        quotient = apply(QUOTIENT, flat, max(size, 1))
        found.append(apply(ADD, flat, apply(MUL, quotient, -size)))
        flat = quotient
    return [cast(each, int64) for each in (flat, *reversed(found))]


def flat_offsets(flat: Tensor, shape: Shape, strides: Sequence[int]) -> Tensor:
    """Return where the elements at these row-major positions lie."""
    sizes, steps, numel = [1], [1], 1
    for size, stride in zip(shape, strides, strict=True):
        if sizes[-1] == 1 or steps[-1] == size * stride:
            sizes[-1], steps[-1] = sizes[-1] * size, stride
        elif size != 1:
            sizes.append(size)
            steps.append(stride)
        numel *= size
    return added(list(map(scaled, coordinates(flat, sizes, numel), steps)))


def take_from_rows(rows: Tensor, chosen: Tensor) -> Tensor:
    """Read along the last dimension at positions that are in range, and whose rows broadcast."""
    spec = rows._spec
    shape, strides = (*spec.shape[:-1], chosen._spec.shape[-1]), (*spec.strides[:-1], 0)
    return gather(rows, spec_of(spec.dtype, shape, strides), scaled(chosen, spec.strides[-1]))


@tensor_routine("indexing", has_fixed_shape=False)
def true_positions(mask: Spec) -> None:
    """Return the row-major positions of a bool tensor's true elements."""


def _coordinates_of_positions(mask: Tensor) -> Tensor:
    found, spec = true_positions(mask), mask._spec
    count, rank = found._spec.numel, len(spec.shape)
    if rank > 1:
        columns = [(found._spec, dim * count) for dim in range(rank)]
        pieces = coordinates(found, spec.shape, spec.numel)
        found = assemble(spec_of(int64, (rank, count)), pieces, columns)
    return view(found, (count, rank), (1, count) if rank else None)


@tensor_routine("indexing", has_fixed_shape=False, composite=_coordinates_of_positions)
def true_coordinates(mask: Spec) -> None:
    """Return a row of coordinates for each true element. Each column is contiguous."""


def _gather_at_positions(source: Tensor, mask: Tensor) -> Tensor:
    spec, rank = source._spec, len(mask._spec.shape)
    offsets = flat_offsets(true_positions(mask), spec.shape[:rank], spec.strides[:rank])
    count, rest = offsets._spec.numel, spec.shape[rank:]
    layout = spec_of(spec.dtype, (count, *rest), (0, *spec.strides[rank:]))
    return gather(source, layout, view(offsets, (count, *[1] * len(rest)), None))


@tensor_routine("indexing", has_fixed_shape=False, composite=_gather_at_positions)
def compress(source: Spec, mask: Spec) -> None:
    """Return a contiguous copy of the slices that a bool mask of the leading dimensions selects."""


@tensor_routine("indexing")
def search(sequences: Spec, values: Spec, *, right: bool, dtype: DType) -> Spec:
    """Return where each value goes in its own sorted row, or in the only one.

    Both are contiguous, have elements, and are of one type, which is not a half type.
    """
    return spec_of(dtype, values.shape)


def check_repeats(least: int, total: float, wanted: int | None) -> None:
    if least < 0:
        raise RuntimeError(f"repeats cannot be negative, but got {least}")
    if total >= 2.0**62:
        raise RuntimeError("the repeats add up to more elements than memory can hold")
    if wanted is not None and wanted != total:
        raise RuntimeError(f"output_size is {wanted}, but the repeats add up to {int(total)}")


def _repeat_by_search(counts: Tensor, *, total: int | None) -> Tensor:
    least, found = reduce(MIN, counts, (0,), False), reduce(SUM, cast(counts, float64), (0,), False)
    size = int(array_of(found)) if total is None else total
    check(lambda *ends: check_repeats(int(ends[0]), float(ends[1]), total), least, found)
    if not size:
        return positions(0)
    ends = cumulative(contiguous(counts), scan=CUMSUM, dim=0, dtype=int64)
    return search(ends, positions(size), right=True, dtype=int64)


@tensor_routine("indexing", has_fixed_shape=False, composite=_repeat_by_search)
def repeated_positions(counts: Spec, *, total: int | None) -> Any:
    """Return each position of a vector, which has elements, as often as the integer there says."""
    return None if total is None else spec_of(int64, (total,))


@tensor_routine("indexing")
def multiplied_at(values: Spec, places: Spec, factors: Spec) -> Spec:
    """Return a complex vector with each factor in turn multiplied in at its place."""
    return spec_of(values.dtype, values.shape)


take_batches(index_offsets)


@search.batching  # type: ignore[attr-defined,untyped-decorator]
def _search_batches(batch: Shape, sequences: Tensor, values: Tensor, **options: Any) -> Tensor:
    shape, values = sequences._spec.shape, contiguous(expanded(values, batch))
    if shape[-1] == sequences._spec.numel:
        return search(contiguous(sequences).view(-1), values, **options)
    rows = values.view(*batch, -1) if len(shape) == len(batch) + 1 else values
    return search(contiguous(expanded(sequences, batch)), rows, **options).view(values._spec.shape)


@multiplied_at.batching  # type: ignore[attr-defined,untyped-decorator]
def _multiply_at_batches(batch: Shape, values: Tensor, places: Tensor, factors: Tensor) -> Tensor:
    values, rank = expanded(values, batch), len(places._spec.shape)
    starts = positions(math.prod(batch)).view(*batch, *[1] * (rank - len(batch)))
    places = places + starts * values._spec.shape[-1]
    products = multiplied_at(values.flatten(), places, expanded(factors, batch))
    return products.view(values._spec.shape)

"""Reads and writes through index tensors and masks, placed as PyTorch places them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ..._core import layout
from ..._core.device import CPU, NoDataError
from ..._core.dtypes import bool_, int64
from ..._core.spec import Spec, spec_of
from ..._dispatch import op
from ..._prims import (
    Operand,
    Tensor,
    assign,
    cast,
    check_distinct,
    copy,
    device_of,
    empty,
    gather,
    moved,
    scatter,
    view,
    view_with,
)
from ..._prims.indexing import compress, flat_offsets, true_positions
from ..checks import check_same_dtype
from ..shaping.reshaping import _reshaped
from .combining import combine
from .keys import MASK_TYPES, Pick
from .masks import replaced_where
from .offsets import Place, added, checked, padded, slices_at, unexpanded

_OF_MASK = -1  # In place of a pick's last member, once its mask has become row-major positions.

# Indices, and the first and past-the-last dimensions they stand for.
_Claim = tuple[Spec, int, int]


class _Placement(NamedTuple):
    source: Spec  # Has the result's shape, with stride 0 where the indices choose.
    result: Spec
    trailing: int  # How many dimensions follow those of the indices.
    order: tuple[int, ...]  # The result's dimensions, slowest in memory first.


@lru_cache(maxsize=1 << 10)
def _placement(base: Spec, claims: tuple[_Claim, ...]) -> _Placement:
    """Put the indices' dimensions where they stood if they were neighbours, and otherwise first."""
    try:
        chosen = layout.broadcast_shapes(*(index.shape for index, _, _ in claims))
    except RuntimeError:
        listed = ", ".join(str(list(index.shape)) for index, _, _ in claims)
        raise IndexError(f"index tensors of shapes {listed} do not broadcast together") from None
    taken = [dim for _, start, stop in claims for dim in range(start, stop)]
    kept = [dim for dim in range(len(base.shape)) if dim not in taken]
    leading = taken[0] if taken[-1] - taken[0] < len(taken) else 0
    trailing = len(kept) - leading
    sizes, steps = [base.shape[dim] for dim in kept], [base.strides[dim] for dim in kept]
    shape = (*sizes[:leading], *chosen, *sizes[leading:])
    strides = (*steps[:leading], *[0] * len(chosen), *steps[leading:])
    operands = [(shape, strides)]
    for index, _, _ in claims:
        # Even the strides of dimensions of size 1 bear on the order, and a reshape changes those.
        aligned, _ = _reshaped(
            index.broadcast_to(chosen), (1,) * leading + chosen + (1,) * trailing
        )
        operands.append((aligned.shape, aligned.strides))
    result = spec_of(base.dtype, shape, layout.elementwise_strides(shape, operands))
    order = tuple(sorted(range(len(shape)), key=lambda dim: -result.strides[dim]))
    return _Placement(spec_of(base.dtype, shape, strides), result, trailing, order)


def _beside(base: Tensor, index: Tensor) -> Tensor:
    """Return indices on the tensor's device. They may be there, or on the CPU."""
    device, own = device_of(base), device_of(index)
    if own is not device and own is not CPU:
        raise RuntimeError(
            f"the indices are on {own}, but must be on the CPU or on the same device as the "
            f"tensor, which is on {device}"
        )
    return moved(index, device)


def _mask_of(base: Tensor, pick: Pick) -> Tensor:
    mask, start, stop, dim = pick
    shape, expected = mask._spec.shape, base._spec.shape[start:stop]
    if shape != expected:
        raise IndexError(
            f"a mask of shape {list(shape)} does not match the indexed sizes {list(expected)}, "
            f"which start at dimension {dim}"
        )
    return cast(mask, bool_)


def _without_masks(base: Tensor, picks: Sequence[Pick]) -> list[Pick]:
    """Deal with all that depends on data, so that the rest of the work can be traced."""
    return [
        (true_positions(_mask_of(base, pick)), pick[1], pick[2], _OF_MASK)
        if pick[0]._spec.dtype in MASK_TYPES
        else pick
        for pick in picks
    ]


def _located(base: Tensor, picks: Sequence[Pick]) -> tuple[_Placement, Tensor]:
    """Check the picks, and return their placement and the offsets that go with it."""
    spec = base._spec
    placement = _placement(
        spec, tuple([(each._spec, start, stop) for each, start, stop, _ in picks])
    )
    are_used = all(pick[0]._spec.numel for pick in picks)
    offsets = []
    for given, start, stop, dim in picks:
        index, size = unexpanded(_beside(base, given)), spec.shape[start]
        if dim == _OF_MASK:
            offsets.append(flat_offsets(index, spec.shape[start:stop], spec.strides[start:stop]))
        elif placement.result.numel or (are_used and not size):
            offsets.append(checked(index, dim, size, spec.strides[start], wraps=True))
        else:
            offsets.append(cast(index, int64))
    return placement, padded(added(offsets), placement.trailing)


def _plain_place(base: Tensor, picks: Sequence[Pick]) -> Place | None:
    """Do `_located` the short way, if there is one index tensor and all is contiguous."""
    index, start, _, dim = picks[0]
    spec = base._spec
    if (
        len(picks) > 1
        or dim != start
        or not (spec.numel and spec.is_contiguous and index._spec.is_contiguous)
    ):
        return None
    return slices_at(base, start, _beside(base, index), wraps=True)


def _permuted(spec: Spec, order: Sequence[int]) -> Spec:
    shape, strides = (tuple([each[dim] for dim in order]) for each in (spec.shape, spec.strides))
    return spec_of(spec.dtype, shape, strides)


def read(base: Tensor, picks: Sequence[Pick]) -> Tensor:
    """Return a copy of what the picks choose."""
    first, start, stop, _ = picks[0]
    if len(picks) > 1:
        picks = _without_masks(base, picks)
    elif first._spec.dtype in MASK_TYPES:
        spec = base._spec
        if not start and (spec.is_contiguous or stop == len(spec.shape)):
            return compress(base, _beside(base, _mask_of(base, picks[0])))
        picks = _without_masks(base, picks)
    return _read(base, *picks)


@op(mixes_devices=True)
def _read(base: Tensor, *picks: Pick) -> Tensor:
    if (place := _plain_place(base, picks)) is not None:
        return gather(base, *place)
    placement, offsets = _located(base, picks)
    source, spec = placement.source, placement.result
    if not spec.numel:
        return empty(spec)
    if not spec.is_contiguous:
        offsets = view_with(
            offsets, _permuted(offsets._spec.broadcast_to(spec.shape), placement.order)
        )
        source = _permuted(source, placement.order)
    return view_with(gather(base, source, offsets), spec)


def write(base: Tensor, picks: Sequence[Pick], value: Operand, accumulate: bool) -> None:
    """Write a tensor that broadcasts, or a number that fits, to what the picks choose."""
    if len(picks) == 1 and picks[0][0]._spec.dtype not in MASK_TYPES:
        _write(base, value, accumulate, *picks)
    elif len(picks) == 1 and _is_constant(value) and not accumulate:
        _fill(base, value, *picks)
    else:
        with suppress(NoDataError):  # Then there is nothing to write to.
            _write(base, value, accumulate, *_without_masks(base, picks))


def _is_constant(value: Operand) -> bool:
    return not isinstance(value, Tensor) or value._spec.numel == 1


@op(writes=True, mixes_devices=True)
def _fill(base: Tensor, value: Operand, pick: Pick) -> None:
    spec = base._spec
    mask = padded(_beside(base, _mask_of(base, pick)), len(spec.shape) - pick[2])
    if isinstance(value, Tensor):
        value = cast(view(value, (), ()), spec.dtype)
    assign(base, replaced_where(base, mask, value), is_fresh=True)


@op(writes=True, mixes_devices=True)
def _write(base: Tensor, value: Operand, accumulate: bool, *picks: Pick) -> None:
    spec = base._spec
    if isinstance(value, Tensor):
        check_same_dtype(spec.dtype, value._spec.dtype, "source")
    else:
        value = copy(value, spec_of(spec.dtype, ()))
    if not spec.is_dense and (accumulate or not _is_constant(value)):
        check_distinct(base)
    if (place := _plain_place(base, picks)) is None:
        placement, offsets = _located(base, picks)
        place = placement.source, offsets
    if accumulate:
        combine(base, place, value, "sum")
    else:
        scatter(base, *place, value)

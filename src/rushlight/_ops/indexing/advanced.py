"""Reads and writes through index tensors and masks, placed as PyTorch places them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ..._core import layout
from ..._core.dtypes import int64
from ..._core.spec import Spec, spec_of
from ..._prims import (
    Operand,
    Tensor,
    assign,
    broadcast,
    cast,
    check_distinct,
    copy,
    device_of,
    empty,
    moved,
    view,
    view_with,
)
from ..._prims.legacy import gather, is_on_gpu, scatter
from ..checks import check_same_dtype
from ..shaping.reshaping import _reshaped
from .combining import combine
from .keys import MASK_TYPES, Pick
from .masks import replaced_where, selected, true_positions
from .offsets import added, checked, flat_offsets, padded, read_slices, scaled, unexpanded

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


def _check_mask_shape(base: Tensor, pick: Pick) -> None:
    mask, start, dim = pick
    shape = mask._spec.shape
    expected = base._spec.shape[start : start + len(shape)]
    if shape != expected:
        raise IndexError(
            f"a mask of shape {list(shape)} does not match the indexed sizes {list(expected)}, "
            f"which start at dimension {dim}"
        )


def _resolve(base: Tensor, picks: Sequence[Pick]) -> tuple[_Placement, list[Tensor], list[_Claim]]:
    """Turn each pick into checked row-major positions within the dimensions that it stands for."""
    indices, claims = [], []
    for pick in picks:
        index, start, _ = pick
        stop = start + 1
        if index._spec.dtype in MASK_TYPES:
            _check_mask_shape(base, pick)
            index, stop = true_positions(index), start + len(index._spec.shape)
        indices.append(index)
        claims.append((index._spec, start, stop))
    placement = _placement(base._spec, tuple(claims))
    are_used = all(index._spec.numel for index in indices)
    for number, (index, start, dim) in enumerate(picks):
        size = base._spec.shape[start]
        if index._spec.dtype not in MASK_TYPES:
            index = unexpanded(index)
            is_read = placement.result.numel or (are_used and not size)
            indices[number] = (
                checked(index, dim, size, wraps=True) if is_read else cast(index, int64)
            )
    return placement, indices, claims


def _offsets(base: Tensor, indices: Sequence[Tensor], claims: Sequence[_Claim]) -> Tensor:
    shape, strides = base._spec.shape, base._spec.strides
    return added(
        [
            scaled(index, strides[start])
            if stop == start + 1
            else flat_offsets(index, shape[start:stop], strides[start:stop])
            for index, (_, start, stop) in zip(indices, claims, strict=True)
        ]
    )


def _permuted(tensor: Tensor, order: Sequence[int]) -> Tensor:
    shape, strides = tensor._spec.shape, tensor._spec.strides
    return view(tensor, tuple([shape[d] for d in order]), tuple([strides[d] for d in order]))


def beside(base: Tensor, picks: Sequence[Pick]) -> list[Pick]:
    """Return the picks on the tensor's device. Indices may be there, or on the CPU."""
    device = device_of(base)
    for index, _, _ in picks:
        if is_on_gpu(index) and device_of(index) is not device:
            raise RuntimeError(
                f"the indices are on {device_of(index)}, but must be on the CPU or on the same "
                f"device as the tensor, which is on {device}"
            )
    return [(moved(index, device), start, dim) for index, start, dim in picks]


def getitem(base: Tensor, picks: Sequence[Pick]) -> Tensor:
    """Return a copy of what the picks choose."""
    picks = beside(base, picks)
    if (
        len(picks) == 1
        and picks[0][0]._spec.dtype in MASK_TYPES
        and picks[0][0]._spec.shape == base._spec.shape
    ):
        return selected(base, picks[0][0])
    placement, indices, claims = _resolve(base, picks)
    spec = placement.result
    if not spec.numel:
        return empty(spec)
    index_spec, start, stop = claims[-1]
    if stop - claims[0][1] == 1 and spec.is_contiguous and 0 not in index_spec.strides:
        return view_with(read_slices(base, start, indices[0]), spec)
    source = view_with(base, placement.source)
    offsets = padded(_offsets(base, indices, claims), placement.trailing)
    if not spec.is_contiguous:
        offsets = _permuted(broadcast(offsets, spec.shape), placement.order)
        source = _permuted(source, placement.order)
    return view_with(gather(source, offsets), spec)


def write(base: Tensor, picks: Sequence[Pick], value: Operand, accumulate: bool = False) -> None:
    """Write a tensor that broadcasts, or a number that fits, to what the picks choose."""
    spec = base._spec
    first, start, _ = picks[0]
    is_constant = not isinstance(value, Tensor) or value._spec.numel == 1
    if len(picks) == 1 and first._spec.dtype in MASK_TYPES and is_constant and not accumulate:
        _check_mask_shape(base, picks[0])
        if isinstance(value, Tensor):
            value = cast(view(value, (), ()), spec.dtype)
        mask = padded(first, len(spec.shape) - start - len(first._spec.shape))
        assign(base, replaced_where(base, mask, value), is_fresh=True)
        return
    if isinstance(value, Tensor):
        check_same_dtype(base._spec.dtype, value._spec.dtype, "source")
    else:
        value = copy(value, spec_of(spec.dtype, ()))
    if not spec.is_dense and (accumulate or not is_constant):
        check_distinct(base)
    placement, indices, claims = _resolve(base, picks)
    target = view_with(base, placement.source)
    offsets = padded(_offsets(base, indices, claims), placement.trailing)
    if accumulate:
        combine(base, target, offsets, value, "sum")
    else:
        scatter(target, offsets, value)

"""Scatters that combine what arrives at an element: sums, products, means and extremes."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial

from ..._core import dtypes
from ..._core.dtypes import DType, bool_, int64
from ..._core.spec import Spec, spec_of
from ..._kernel import reductions
from ..._kernel.primitives import MAXIMUM
from ..._prims import (
    Operand,
    Tensor,
    apply,
    assign,
    broadcast,
    cast,
    clone,
    contiguous,
    copy,
    empty,
    from_array,
    gather,
    is_followed,
    is_quantized,
    scatter,
    scatter_nothing,
    view,
)
from ..._prims.indexing import search
from ..._prims.sorting import sort
from .folding import extremes_at, products_at
from .offsets import Place, anywhere, element_offsets, flattened, unexpanded

_REDUCTIONS = {
    "sum": reductions.SUM,
    "prod": reductions.PROD,
    "mean": reductions.SUM,
    "amax": reductions.MAX,
    "amin": reductions.MIN,
}
_SORTING_COST = 64  # Of finding one element's slot, in elements copied.


def check_mode(mode: str, allowed: Collection[str] = _REDUCTIONS) -> None:
    if mode not in allowed:
        raise RuntimeError(f"reduce is {mode!r}, but must be one of {', '.join(allowed)}")


def combine(
    input: Tensor, place: Place, source: Tensor, mode: str, include_self: bool = True
) -> None:
    """Reduce `source` into some elements of `input`."""
    (layout, offsets), spec = place, input._spec
    dtype = spec.dtype
    if (dtype.is_complex and mode in ("amax", "amin")) or (dtype is bool_ and mode == "mean"):
        raise NotImplementedError(f"the reduction {mode!r} is not supported for {dtype}")
    source._spec.broadcast_to(layout.shape)
    if not layout.numel:
        scatter_nothing(input, source)
        return
    is_recorded = is_followed(input, source)
    needs_workspace = dtype._is_half or mode == "mean" or (dtype.is_complex and mode == "prod")
    needs_workspace |= is_recorded and mode != "sum"
    if not (needs_workspace or (is_quantized(input) and not include_self)):
        if not include_self:  # The first write must not change what the second one reads.
            source, offsets = clone(unexpanded(source)), clone(offsets)
            _forget(input, place, mode)
        scatter(input, layout, offsets, source, _REDUCTIONS[mode].combine)
    elif is_quantized(input) or (
        spec.high - spec.low > _SORTING_COST * layout.numel and not is_recorded
    ):
        _through_slots(input, place, source, mode, include_self)
    else:
        work = _laid_out_like(spec, input, dtypes.widened(dtype))
        assign(input, _reduced(work, place, source, mode, include_self))


def _laid_out_like(spec: Spec, source: Operand, dtype: DType) -> Tensor:
    """Return a copy with these strides, gaps and all, so that the same offsets serve for it."""
    if spec.is_dense:
        return copy(source, spec_of(dtype, spec.shape, spec.strides))
    span = empty(spec_of(dtype, (spec.high - spec.low,)))
    assign(result := view(span, spec.shape, spec.strides, -spec.low), source)
    return result


def _of_type(layout: Spec, dtype: DType) -> Spec:
    return spec_of(dtype, layout.shape, layout.strides)


def _forget(target: Tensor, place: Place, mode: str) -> None:
    (layout, offsets), dtype = place, target._spec.dtype
    identity = from_array(_REDUCTIONS[mode].identity(dtype), dtype)
    scatter(target, _of_type(layout, dtype), offsets, identity)


def _folded(fold: Callable[..., Tensor], work: Tensor, place: Place, source: Tensor) -> Tensor:
    """Apply a function that takes the span of memory, the places and the source as vectors."""
    spec, shape = work._spec, place[0].shape
    span = view(work, (spec.high - spec.low,), None, spec.low)
    places = flattened(broadcast(element_offsets(*place) - spec.low, shape))
    result = fold(span, places, flattened(broadcast(cast(source, spec.dtype), shape)))
    return view(result, spec.shape, spec.strides, -spec.low)


def _reduced(work: Tensor, place: Place, source: Tensor, mode: str, include_self: bool) -> Tensor:
    """Do `combine` to a new tensor, which is not of a half type, and return the result."""
    (layout, offsets), spec = place, work._spec
    dtype = spec.dtype
    if mode in ("amax", "amin") and is_followed(work, source):
        fold = partial(extremes_at, reduction=_REDUCTIONS[mode], include_self=include_self)
        return _folded(fold, work, place, source)
    if not include_self:
        _forget(work, place, mode)
    if mode == "prod" and (dtype.is_complex or is_followed(work, source)):
        return _folded(products_at, work, place, source)
    scatter(work, _of_type(layout, dtype), offsets, source, _REDUCTIONS[mode].combine)
    if mode != "mean":
        return work
    counts = _laid_out_like(spec, int(include_self), int64)
    scatter(counts, _of_type(layout, int64), offsets, from_array(1, int64), reductions.SUM.combine)
    counts = apply(MAXIMUM, counts, 1)
    if not dtype._is_integer:
        return work / counts
    return cast(work // (counts if dtype.is_signed else cast(counts, dtypes.uint64)), dtype)


def _through_slots(
    input: Tensor, place: Place, source: Tensor, mode: str, include_self: bool
) -> None:
    """Work on a copy of only the touched elements. Where one comes twice, its last slot serves."""
    shape = place[0].shape
    touched = contiguous(broadcast(element_offsets(*place), shape))
    homes = sort(flattened(touched))
    slots = search(homes, touched, right=True, dtype=int64) - 1
    layout = anywhere(input, homes._spec.shape)
    work = cast(gather(input, layout, homes), dtypes.widened(layout.dtype))
    result = _reduced(work, (anywhere(work, shape), slots), source, mode, include_self)
    scatter(input, layout, homes, result)  # The last write to an element wins.

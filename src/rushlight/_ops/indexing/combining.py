"""Scatters that combine what arrives at an element: sums, products, means and extremes."""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np

from ..._core import dtypes
from ..._core.device import CPU
from ..._core.dtypes import bool_, int64
from ..._core.quiet import quietly
from ..._core.spec import spec_of
from ..._devices.cpu.stand_ins import _elements
from ..._kernel import reductions
from ..._kernel.primitives import MAXIMUM
from ..._prims import (
    Tensor,
    apply,
    array_of,
    assign,
    assign_across,
    bytes_of,
    cast,
    clone,
    copy,
    from_array,
    make_ready,
    moved,
    over,
    view,
)
from ..._prims.legacy import gather, is_on_gpu, on, scatter
from .offsets import anywhere, may_alias, storage_positions

_REDUCTIONS = {
    "sum": reductions.SUM,
    "prod": reductions.PROD,
    "mean": reductions.SUM,
    "amax": reductions.MAX,
    "amin": reductions.MIN,
}
_FACTORS_BETWEEN_SIGNALS = 1 << 20
_SORTING_COST = 64  # Of finding one distinct offset, in elements copied.


def check_mode(mode: str, allowed: Collection[str] = _REDUCTIONS) -> None:
    if mode not in allowed:
        raise RuntimeError(f"reduce is {mode!r}, but must be one of {', '.join(allowed)}")


def combine(
    input: Tensor,
    target: Tensor,
    offsets: Tensor,
    source: Tensor,
    mode: str,
    include_self: bool = True,
) -> None:
    """Reduce `source` into `input`, at the view and the offsets that `scatter` would be given."""
    dtype = input._spec.dtype
    if (dtype.is_complex and mode in ("amax", "amin")) or (dtype is bool_ and mode == "mean"):
        raise NotImplementedError(f"the reduction {mode!r} is not supported for {dtype}")
    source._spec.broadcast_to(target._spec.shape)
    if not target._spec.numel:
        return
    needs_workspace = dtype._is_half or mode == "mean" or (dtype.is_complex and mode == "prod")
    if not (needs_workspace or (input.is_quantized and not include_self)):
        if not include_self:  # The first write must not change what the second one reads.
            offsets, source = _apart_from(input, offsets), _apart_from(input, source)
        _reduce(target, offsets, source, mode, include_self)
        return
    work, place, offsets, write_back = _workspace(input, target, offsets)
    _reduce(place, offsets, source, mode, include_self)
    if mode == "mean":
        counts = copy(int(include_self), spec_of(int64, work._spec.shape))
        counted = view(counts, place._spec.shape, place._spec.strides, place._offset)
        _reduce(counted, offsets, from_array(1, int64), "sum", True)
        counts = apply(MAXIMUM, counts, 1)
        if dtype._is_integer:
            work = cast(work // (counts if dtype.is_signed else cast(counts, dtypes.uint64)), dtype)
        else:
            work = work / counts
    write_back(work)


def _apart_from(input: Tensor, tensor: Tensor) -> Tensor:
    return clone(tensor) if may_alias(tensor, input) else tensor


def _reduce(target: Tensor, offsets: Tensor, source: Tensor, mode: str, include_self: bool) -> None:
    reduction, dtype = _REDUCTIONS[mode], target._spec.dtype
    if not include_self:
        scatter(target, offsets, from_array(reduction.identity(dtype), dtype))
    if dtype.is_complex and mode == "prod" and is_on_gpu(target):
        whole = moved(bytes_of(target._storage), CPU)
        with on(CPU):
            place = over(whole._storage, target._spec, target._offset)
            _reduce(place, moved(offsets, CPU), moved(source, CPU), mode, True)
        assign_across(bytes_of(target._storage), whole)
    elif dtype.is_complex and mode == "prod":
        # A kernel combines each part alone. The target is a workspace, which nothing else reads.
        factors = np.broadcast_to(array_of(source), target._spec.shape)
        make_ready(target, offsets)
        elements, chosen = _elements(target, target._spec, offsets)
        chosen = np.broadcast_to(chosen, factors.shape)
        for start in range(0, factors.size, _FACTORS_BETWEEN_SIGNALS):
            part = slice(start, start + _FACTORS_BETWEEN_SIGNALS)
            quietly(np.multiply.at, elements, chosen.flat[part], factors.flat[part])
    else:
        scatter(target, offsets, source, reduction.combine)


def _workspace(
    input: Tensor, target: Tensor, offsets: Tensor
) -> tuple[Tensor, Tensor, Tensor, Callable[[Tensor], None]]:
    """Copy the elements that a scatter touches to a flat tensor, in which half types are widened.

    Return it, the view and offsets that scatter into it, and a function that puts a result back.
    """
    spec, shape = input._spec, target._spec.shape
    wide, span = dtypes.widened(spec.dtype), spec.high - spec.low
    if span <= _SORTING_COST * target._spec.numel and not input.is_quantized:
        work = copy(view(input, (span,), None, spec.low), spec_of(wide, (span,)))
        place = view(work, shape, target._spec.strides, target._offset - input._offset - spec.low)

        def write_all(result: Tensor) -> None:
            assign(input, view(result, spec.shape, spec.strides, -spec.low))

        return work, place, offsets, write_all
    touched = (storage_positions(target, offsets) - input._offset).expand(shape)
    home_offsets, slots = touched.unique(return_inverse=True)
    home = anywhere(input, home_offsets._spec.shape)
    work = cast(gather(home, home_offsets), wide)

    def write_touched(result: Tensor) -> None:
        scatter(home, home_offsets, result)

    return work, anywhere(work, shape), view(slots, shape, None), write_touched

"""The prims that write into a tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core import layout as layouts
from .._core import spec as specs
from .._core.spec import Spec
from .._kernel.primitives import Primitive
from .._lazy import base, state, writes
from .._lazy.base import Tensor, TensorBase
from .._lazy.device import refuse_mix
from . import calls
from .calls import Call, Prim
from .composites import constant_in
from .elementwise import Operand, cast, clone, copy
from .structural import paired_offsets
from .views import as_pairs, view


class AssignCall(Call):
    def __init__(self, prim: Prim, is_fresh: bool) -> None:
        self.prim, self.is_fresh = prim, is_fresh

    def run(self, operands: list[Any]) -> None:
        target, context = operands[0], state.current()
        device = target._storage.value.device
        if device is context.device:
            _assign(target, operands[1], self.is_fresh)
        else:
            with state.on(device, target._storage):
                _assign(target, operands[1], self.is_fresh)


ASSIGN, SCATTER = Prim("assign"), Prim("scatter")
_ASSIGN, _ASSIGN_FRESH = AssignCall(ASSIGN, False), AssignCall(ASSIGN, True)


def assign(target: Tensor, source: Operand, *, is_fresh: bool = False) -> None:
    """Write a number, or a tensor that broadcasts, to `target`, converting to its type.

    A fresh source is one that the caller has just made, and gives up.
    """
    calls.invoke(_ASSIGN_FRESH if is_fresh else _ASSIGN, [target, source])


def _assign(target: Tensor, given: Operand, is_fresh: bool) -> None:
    spec, storage = target._spec, target._storage
    source = given if isinstance(given, TensorBase) else None
    if source is not None:
        if source._storage.value.device is not storage.value.device:
            refuse_mix(storage.value.device, source._storage.value.device)
        if source._spec is not spec:
            source._spec.broadcast_to(spec.shape)
        elif source._storage is storage and source._offset == target._offset:
            return
        is_fresh = is_fresh and source._storage is not storage
        if not spec.is_dense and (source._spec.numel > 1 or is_fresh):
            check_distinct(target)
    if not spec.numel:
        return
    if spec.is_dense and spec.nbytes == storage.value.nbytes and writes.may_replace(storage):
        if not (is_fresh and source._spec is spec and source._storage.value.nbytes == spec.nbytes):  # type: ignore[union-attr]
            source = copy(given, spec)
        writes.replace(storage, source)  # type: ignore[arg-type]
        return
    if source is None:
        source, is_fresh = copy(given, specs.spec_of(spec.dtype, ())), True
    if source._spec.numel == 1 and 0 in spec.strides:
        shape = tuple([size if spec.strides[dim] else 1 for dim, size in enumerate(spec.shape)])
        target = view(target, shape, spec.strides)
    _write(target, source, None, None, is_fresh)


def _write(
    target: Tensor,
    source: Tensor,
    offsets: Tensor | None,
    combine: Primitive | None,
    is_fresh: bool,
) -> None:
    dtype, packed = target._spec.dtype, target._storage.value.packed
    if packed is not None:
        packed.write(target, source, offsets, combine)
        return
    if source._spec.dtype is not dtype and (dtype.is_complex or source._spec.dtype.is_complex):
        source = cast(source, dtype)
    if dtype.is_complex:
        offsets = None if offsets is None else paired_offsets(offsets)
        target, source = as_pairs(target), as_pairs(source)
    writes.write(target, source, offsets, combine, is_fresh)


class ScatterCall(Call):
    def __init__(self, layout: Spec, combine: Primitive | None) -> None:
        self.prim, self.layout, self.combine = SCATTER, layout, combine

    def run(self, operands: list[Any]) -> None:
        target, offsets, source = operands
        place = base.over(target._storage, self.layout, target._offset)
        device = target._storage.value.device
        if device is state.current().device:
            _write(place, source, offsets, self.combine, False)
        else:
            with state.on(device, target._storage):
                _write(place, source, offsets, self.combine, False)


def scatter(
    target: Tensor, layout: Spec, offsets: Tensor, source: Tensor, combine: Primitive | None = None
) -> None:
    """Write each element of `source` to one of `target`'s, in row-major order.

    `layout` and `offsets` are as for `gather`, and `source` broadcasts. With `combine`, the element
    becomes `combine(old, new)`; for complex tensors it acts on each part.
    """
    source._spec.broadcast_to(layout.shape)
    if layout.numel:
        calls.invoke(ScatterCall(layout, combine), [target, offsets, cast(source, layout.dtype)])
    else:
        scatter_nothing(target, source)


def scatter_nothing(target: Tensor, source: Operand) -> None:
    """Stand for a scatter to no places, which still gives its source a gradient, of zero."""
    if calls.is_followed(source):
        assign(target, constant_in(clone(target), source), is_fresh=True)


def check_distinct(target: Tensor) -> None:
    """Refuse to write to a tensor whose own elements share memory."""
    spec = target._spec
    if not layouts.may_overlap_itself(spec.shape, spec.strides):
        return
    if spec.numel <= spec.high - spec.low:  # Unusual strides can interleave without overlapping.
        steps = [np.arange(size) * spec.strides[dim] for dim, size in enumerate(spec.shape)]
        if np.unique(sum(np.ix_(*steps))).size == spec.numel:
            return
    raise RuntimeError(
        f"several elements of the target (shape {list(spec.shape)}, strides {list(spec.strides)}) "
        "share one memory location; clone() it before writing"
    )

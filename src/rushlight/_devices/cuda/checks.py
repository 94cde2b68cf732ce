"""Checks ranges on a GPU, and does not wait for the answer."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..._backends.cuda import checks
from ..._core.spec import Spec
from ..._kernel.primitives import WHERE
from ..._kernel.reductions import MAX, MIN
from ..._lazy.base import address_of
from ..._lazy.state import calling_line
from ..._prims import Tensor, apply, make_ready, reduce
from ..._prims.ranges import Range
from ..._prims.routines import Runner


def verify_range(values: Spec, among: Spec | None, *, allowed: Range, result: Any) -> Runner:
    return partial(_start, allowed)


def _verify_ends(allowed: Range, least: float, greatest: float) -> None:
    if not least >= allowed.lowest:
        allowed.refuse(least)
    if greatest > allowed.highest:
        allowed.refuse(greatest)


def _start(allowed: Range, values: Tensor, among: Tensor | None) -> tuple[()]:
    dims, ends = tuple(range(len(values._spec.shape))), []
    for reduction, harmless in (MIN, allowed.lowest), (MAX, allowed.highest):
        counted = values if among is None else apply(WHERE, among, values, harmless)
        ends.append(reduce(reduction, counted, dims, False))
    del counted  # Or it would be stored.
    make_ready(*ends)
    places = [(end._storage.value.memory, address_of(end)) for end in ends]
    queue, dtype = values._storage.value.device.stream(), values._spec.dtype._numpy
    checks.start(queue, partial(_verify_ends, allowed), dtype, places, calling_line())
    return ()

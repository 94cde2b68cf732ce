"""The prim that picks among overlapping boxes, which must take them one after another."""

from __future__ import annotations

from .._core.dtypes import bool_
from .._core.spec import Spec, spec_of
from .routines import tensor_routine


@tensor_routine("boxes")
def unsuppressed(boxes: Spec, threshold: Spec) -> Spec:
    """Say which boxes overlap no earlier kept one by more than a float64 share of their union.

    They are contiguous rows of (x1, y1, x2, y2), at least one, in float32 or float64.
    """
    return spec_of(bool_, boxes.shape[:1])

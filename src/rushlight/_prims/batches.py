"""How a prim says what it does to a whole batch at once, for `vmap`.

A batching rule gets `batch`, which has the size of each level of `vmap`, and then the prim's
operands and keywords. Each tensor has one more leading dimension for each level, of size 1 where it
is the same for all samples. The rule's results start with those dimensions, in full.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from .._core import layout
from .._core.layout import Shape
from .._core.spec import Spec, spec_of
from .._lazy.base import Tensor, TensorBase
from .views import broadcast, view


def stacked(spec: Spec, batch: Shape) -> Spec:
    """Return the spec of a batch of dense tensors that lie one after another."""
    steps = [step * spec.numel for step in layout.contiguous_strides(batch)]
    return spec_of(spec.dtype, batch + spec.shape, (*steps, *spec.strides))


def over_batch(spec: Spec, batch: Shape, tensor: Spec) -> Spec:
    """Extend a view of one sample to all of them, which lie as those of `tensor` do."""
    count = len(batch)
    steps = layout.broadcast_strides(tensor.shape[:count], tensor.strides[:count], batch)
    return spec_of(spec.dtype, batch + spec.shape, steps + spec.strides)


def expanded(operand: Any, batch: Shape) -> Any:
    """Return a view that repeats a tensor along the levels that it lacks."""
    if not isinstance(operand, TensorBase):
        return operand
    return broadcast(operand, batch + operand._spec.shape[len(batch) :])  # type: ignore[arg-type]


def aligned(operand: Any, batch: Shape, rank: int) -> Any:
    """Return a view with `rank` or more dimensions, whose samples broadcast as each would alone."""
    if not isinstance(operand, TensorBase) or (added := rank - len(operand._spec.shape)) <= 0:
        return operand
    tensor: Tensor = operand  # type: ignore[assignment]
    shape, strides, count = tensor._spec.shape, tensor._spec.strides, len(batch)
    shape = shape[:count] + (1,) * added + shape[count:]
    return view(tensor, shape, strides[:count] + (0,) * added + strides[count:])


def _on_leading_dims(prim: Any, batch: Shape, *operands: Any, **options: Any) -> Any:
    return prim(*[expanded(each, batch) for each in operands], **options)


def take_batches(*prims: Any) -> None:
    """Give its rule to each of some prims whose operands all start with one batch shape anyway."""
    for prim in prims:
        prim.batching(partial(_on_leading_dims, prim))

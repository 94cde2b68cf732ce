"""`x[key]` and `x[key] = value`."""

from __future__ import annotations

from typing import Any

from ..._graph import Tensor, as_operand, assign, op, view
from .keys import as_items, split


def getitem(input: Tensor, key: Any) -> Tensor:
    """Return `input[key]`."""
    base, picks = split(input, as_items(key))
    if picks:
        raise NotImplementedError("index tensors")
    return base


@op
def setitem(input: Tensor, key: Any, value: Any) -> None:
    """Do `input[key] = value`."""
    target, value = getitem(input, key), as_operand(value)
    while isinstance(value, Tensor) and value._spec.shape[:1] == (1,):
        value = view(value, value._spec.shape[1:], value._spec.strides[1:])
    assign(target, value)

"""One primitive over flat arrays, for small work that NumPy would round differently."""

from __future__ import annotations

from .._core.dtypes import DType
from .builder import Builder
from .primitives import Primitive


def build_flat(k: Builder, primitive: Primitive, types: tuple[DType, ...], result: DType) -> None:
    """The arguments are the count, the result's address, and each operand's address."""
    operands = [k.pointer(word, dtype) for word, dtype in enumerate(types, 2)]
    width = k.target.lanes(max(types, key=lambda dtype: dtype.itemsize))
    for position, lanes, count in k.vector_loop(0, k.argument(0), width):
        values = [(operand + position).load(lanes, count) for operand in operands]
        (k.pointer(1, result) + position).store(primitive.emit(*values).splat(lanes), count)

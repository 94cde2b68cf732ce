"""Answers questions about type promotion."""

from __future__ import annotations

from ... import _prims
from ..._core import promotion
from ..._core.dtypes import DType
from ..._dispatch import op
from ..._prims import Operand
from ..creation.options import as_dtype

__all__ = ["can_cast", "promote_types", "result_type"]


def _checked(dtype: object) -> DType:
    if dtype is None:  # Elsewhere that stands for the default.
        raise TypeError("expected a dtype such as rushlight.float32, but got None")
    return as_dtype(dtype)


@op(mixes_devices=True)
def result_type(tensor: Operand, other: Operand) -> DType:
    """Return the type that arithmetic on two tensors or numbers gives.

    >>> rushlight.result_type(rushlight.tensor([1, 2]), 1.5)
    torch.float32
    """
    return _prims.result_type(tensor, other)


@op
def promote_types(type1: DType, type2: DType) -> DType:
    """Return the type that arithmetic on tensors of two types gives.

    >>> rushlight.promote_types(rushlight.uint8, rushlight.int8)
    torch.int16
    """
    return promotion.promote_types(_checked(type1), _checked(type2))


@op
def can_cast(from_: DType, to: DType) -> bool:
    """Say whether a result of one type may be written to a tensor of another.

    >>> rushlight.can_cast(rushlight.float32, rushlight.int64)
    False
    """
    return promotion.can_cast(_checked(from_), _checked(to))

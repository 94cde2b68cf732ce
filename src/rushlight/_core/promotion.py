"""PyTorch's rules for the type of a result."""

from __future__ import annotations

from enum import Enum
from functools import cache, lru_cache

from . import dtypes
from .dtypes import DType
from .settings import settings

_CATEGORY = {"bool": 0, "unsigned": 1, "signed": 1, "float": 2, "complex": 3}


class Promotion(Enum):
    """How an op's working type and result type follow from its operands' common type."""

    SAME = "the common type"
    INT_TO_FLOAT = "the common type, or the default float type in place of an integer or bool"
    TO_BOOL = "works in the common type and gives bool"


def category(dtype: DType) -> int:
    """Order the types as bool < integer < float < complex."""
    return _CATEGORY[dtype._kind]


def can_cast(source: DType, target: DType) -> bool:
    """Say whether a result of type `source` may be written to a tensor of type `target`."""
    return category(source) <= category(target)


@cache
def promote_types(first: DType, second: DType) -> DType:
    """Return the narrowest type of the higher category that suits both types."""
    low, high = sorted((first, second), key=lambda dtype: (category(dtype), dtype.itemsize))
    if low is high or low is dtypes.bool_:
        return high
    if high.is_complex:
        return dtypes.complex128 if low is dtypes.float64 else high
    if high.is_floating_point:
        return dtypes.float32 if low._is_half and high._is_half else high
    if low._kind == high._kind:
        return high
    signed, unsigned = (low, high) if low.is_signed else (high, low)
    return dtypes.integer(min(64, max(signed._bits, 2 * unsigned._bits)))


def scalar_dtype(kind: type) -> DType:
    """Return the type that a Python scalar of class `kind` has on its own."""
    if issubclass(kind, bool):
        return dtypes.bool_
    if issubclass(kind, int):
        return dtypes.int64
    default = settings.default_dtype
    return default if issubclass(kind, float) else default.to_complex()


@lru_cache(maxsize=1 << 12)
def common_dtype(operands: tuple[tuple[DType, int], ...]) -> DType:
    """Combine (type, rank) pairs, where a Python scalar has rank -1.

    Tensors with dimensions outvote 0-d tensors, which outvote scalars, unless the weaker operand
    is of a higher category.
    """
    votes: dict[int, DType] = {}
    for dtype, rank in operands:
        strength = min(rank, 1)
        votes[strength] = promote_types(votes.get(strength, dtype), dtype)
    result, *stronger = (votes[strength] for strength in sorted(votes))
    for dtype in stronger:
        if category(dtype) >= category(result):
            result = dtype
        elif result.is_complex and dtype.is_floating_point:
            result = dtype.to_complex()
    return result


def floating(dtype: DType) -> DType:
    """Return `dtype`, or the default float type in place of an integer or bool."""
    return dtype if category(dtype) >= _CATEGORY["float"] else settings.default_dtype

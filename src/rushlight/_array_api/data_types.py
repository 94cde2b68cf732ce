"""The standard's promotion, and its questions about types.

It differs from PyTorch's in one rule: a 0-d tensor's type counts as much as any other tensor's.
Where the standard is silent, as on an integer with a float, PyTorch's answer stands.
"""

from __future__ import annotations

from dataclasses import dataclass

from .._core import promotion
from .._core.device import DeviceLike
from .._core.dtypes import DType, Scalar
from .._dispatch import op
from .._ops import creation, traits
from .._ops.checks import check_choice
from .._prims import Operand, Tensor, as_operand, cast

Kind = DType | str

_KINDS = {
    "bool": ("bool",),
    "signed integer": ("signed",),
    "unsigned integer": ("unsigned",),
    "integral": ("signed", "unsigned"),
    "real floating": ("float",),
    "complex floating": ("complex",),
    "numeric": ("signed", "unsigned", "float", "complex"),
}


def _dtype_of(thing: Tensor | DType) -> DType:
    dtype = thing._spec.dtype if isinstance(thing, Tensor) else thing
    if not isinstance(dtype, DType):
        raise TypeError(f"expected a tensor or a dtype, but got {thing!r}")
    return dtype


def promoted(x1: Operand, x2: Operand) -> tuple[Tensor, Operand]:
    """Give two operands their common type. The second may stay a number, which is quicker."""
    x2 = as_operand(x2)
    if isinstance(x1, Tensor) and (not isinstance(x2, Tensor) or x1.dtype is x2.dtype):
        return x1, x2
    return promoted_tensors(x1, x2)


def promoted_tensors(x1: Operand, x2: Operand) -> tuple[Tensor, Tensor]:
    """Return two tensors of the common type, for an op that takes no numbers."""
    dtype = result_type(x1, x2)
    return creation.as_tensor(x1, dtype), creation.as_tensor(x2, dtype)


def inexact(x: Tensor) -> Tensor:
    """Cast integers and bools to the default float type."""
    return cast(x, promotion.floating(x.dtype))


@op
def result_type(*arrays_and_dtypes: Tensor | DType | Scalar) -> DType:
    """Return the type that these tensors, types and numbers promote to.

    >>> xp = rushlight.array_api
    >>> xp.result_type(xp.ones(2, dtype=xp.int8), xp.asarray(1, dtype=xp.int32), 5)
    torch.int32
    """
    if not arrays_and_dtypes:
        raise ValueError("expected at least one tensor or dtype")
    things = [each if isinstance(each, DType) else as_operand(each) for each in arrays_and_dtypes]
    votes = [
        (_dtype_of(each), 1)
        if isinstance(each, Tensor | DType)
        else (promotion.scalar_dtype(type(each)), -1)
        for each in things
    ]
    return promotion.common_dtype(tuple(votes))


@op
def astype(x: Tensor, dtype: DType, /, *, copy: bool = True, device: DeviceLike = None) -> Tensor:
    """Return a copy in another type. With `copy=False`, return `x` itself if it has that type.

    >>> xp = rushlight.array_api
    >>> xp.astype(xp.asarray([1.7]), xp.int32)
    tensor([1], dtype=torch.int32)
    """
    return x.to(device=x.device if device is None else device, dtype=dtype, copy=copy)


@op
def can_cast(from_: Tensor | DType, to: DType, /) -> bool:
    """Say whether `to` holds every value of a type, and is of its family: bool, integer or float.

    >>> xp = rushlight.array_api
    >>> xp.can_cast(xp.uint8, xp.int16), xp.can_cast(xp.int8, xp.float32)
    (True, False)
    """
    source, target = _dtype_of(from_), _dtype_of(to)
    if source._is_integer and target._is_integer:
        return target._lowest <= source._lowest and source._highest <= target._highest
    is_same_family = source.to_real()._kind == target.to_real()._kind
    return is_same_family and promotion.promote_types(source, target) is target


@op
def isdtype(dtype: DType, kind: Kind | tuple[Kind, ...]) -> bool:
    """Say whether a type is another type, is of a kind such as "integral", or is any of several.

    >>> xp = rushlight.array_api
    >>> xp.isdtype(xp.float32, ("bool", "real floating"))
    True
    """
    if not isinstance(dtype, DType):
        raise TypeError(f"expected a dtype, but got {dtype!r}")
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, DType):
        return dtype is kind
    check_choice("a kind that is not a dtype", kind, tuple(_KINDS))
    return dtype._kind in _KINDS[kind]


@dataclass(frozen=True)
class FloatLimits:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerLimits:
    bits: int
    max: int
    min: int
    dtype: DType


@op
def finfo(type: Tensor | DType, /) -> FloatLimits:
    """Return the limits of a floating-point type, or of a complex type's parts.

    >>> xp = rushlight.array_api
    >>> xp.finfo(xp.complex64).dtype
    torch.float32
    """
    dtype = _dtype_of(type).to_real()
    limits = traits.finfo(dtype)
    return FloatLimits(limits.bits, limits.eps, limits.max, limits.min, limits.tiny, dtype)


@op
def iinfo(type: Tensor | DType, /) -> IntegerLimits:
    """Return the limits of an integer type.

    >>> xp = rushlight.array_api
    >>> xp.iinfo(xp.int8).max
    127
    """
    dtype = _dtype_of(type)
    limits = traits.iinfo(dtype)
    return IntegerLimits(limits.bits, limits.max, limits.min, dtype)

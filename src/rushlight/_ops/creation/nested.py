"""Reads nested Python sequences into tensors, a whole level at a time."""

from __future__ import annotations

import math
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from ..._core import dtypes, layout, promotion
from ..._core.dtypes import Array, DType, float64, int64
from ..._core.layout import Shape
from ..._core.quiet import quietly
from ..._core.resources import memory_ceiling
from ..._core.spec import spec_of
from ..._prims import Tensor, cast, empty, from_array
from ..._prims.joining import from_arrays
from ..precision import values_of
from ..scalars import as_number, check_fits

_PLAIN_NUMBERS = frozenset((bool, int, float, complex))
_PLAIN_SEQUENCES = frozenset((list, tuple, range))
_MANY, _POINTER_BYTES = 1 << 24, 8  # Lists that hold one list many times can promise any number.


def from_plain(data: Any, dtype: DType | None) -> Tensor | None:
    """Do `from_nested` the short way, if given a Python number or a flat list of one kind."""
    is_flat = type(data) is list or type(data) is tuple
    kinds = set(map(type, data)) if is_flat else {type(data)}
    if len(kinds) != 1 or (kind := kinds.pop()) not in _PLAIN_NUMBERS:
        return None
    numbers, shape = (data, (len(data),)) if is_flat else ([data], ())
    return _from_numbers(numbers, kind, shape, dtype or promotion.scalar_dtype(kind))


def from_nested(data: Any, dtype: DType | None) -> Tensor:
    """Return a tensor of a number, or of nested sequences of numbers, arrays and 0-d tensors."""
    if isinstance(data, str | bytes):
        raise TypeError(f"the data must be numbers, not {type(data).__name__}")
    shape = leading_shape(data)
    level = [data]
    for dim, size in enumerate(shape):
        kinds = set(map(type, level))
        if kinds == {np.ndarray} and _are_alike(level, shape[dim:]):
            return _from_arrays(level, shape, dtype)
        if not kinds <= _PLAIN_SEQUENCES:
            _check_sequences(level, dim)
        if lengths := set(map(len, level)) - {size}:
            raise ValueError(
                f"the data is ragged: dimension {dim} has sequences of length {size} and "
                f"{min(lengths)}"
            )
        level = level[0] if len(level) == 1 else list(chain.from_iterable(level))
    kinds = set(map(type, level))
    if kinds <= _PLAIN_NUMBERS:
        dtype = dtype or promotion.scalar_dtype(_widest(kinds))
    else:
        level, dtype = _plain_numbers(level, dtype)
        kinds = set(map(type, level))
    return _from_numbers(level, _widest(kinds), shape, dtype)


def _is_sequence(thing: Any) -> bool:
    if isinstance(thing, Tensor | np.ndarray):
        return bool(thing.shape)
    is_indexable = hasattr(thing, "__len__") and hasattr(thing, "__getitem__")
    return is_indexable and not isinstance(thing, str | bytes | dict)


def leading_shape(data: Any) -> Shape:
    """Return the shape that the first element at each depth implies, if it could exist."""
    shape: list[int] = []
    while type(data) not in _PLAIN_NUMBERS:
        if type(data) not in _PLAIN_SEQUENCES:
            if isinstance(data, np.ndarray):
                return (*shape, *data.shape)
            if isinstance(data, Tensor) or not _is_sequence(data):
                break
        shape.append(len(data))
        if len(shape) > layout.MAX_RANK:
            raise ValueError(f"the data is nested more than {layout.MAX_RANK} deep")
        if not shape[-1]:
            break
        data = next(iter(data))
    if (count := math.prod(shape)) > _MANY and count * _POINTER_BYTES > memory_ceiling():
        raise MemoryError(f"cannot allocate room for the {count:,} numbers in the data")
    return tuple(shape)


def _check_sequences(level: list[Any], dim: int) -> None:
    for member in level:
        if not _is_sequence(member):
            raise TypeError(
                f"the data is ragged: dimension {dim} needs a sequence, but got {member!r}"
            )


def _are_alike(arrays: list[Array], shape: Shape) -> bool:
    return {(array.shape, array.dtype) for array in arrays} == {(shape, arrays[0].dtype)}


def _from_arrays(arrays: list[Array], shape: Shape, dtype: DType | None) -> Tensor:
    own = dtypes.from_numpy(arrays[0].dtype)
    return cast(from_arrays(arrays, spec_of(own, shape)), dtype or own)


def _widest(kinds: set[type]) -> type:
    for kind in (complex, float, int, bool):
        if kind in kinds:
            return kind
    return float


def _plain_number(member: Any) -> tuple[Any, DType]:
    """Return an element as a Python number, and the type that it asks for."""
    if isinstance(member, Tensor):
        if member._spec.numel != 1:
            raise ValueError(
                "a tensor among the data must have one element, but one has shape "
                f"{list(member._spec.shape)}; use stack() to join tensors"
            )
        return values_of(member).item(), member._spec.dtype
    if isinstance(member, np.generic | np.ndarray) and member.size == 1:
        return member.item(), dtypes.from_numpy(member.dtype)
    if isinstance(member, int | float | complex):
        number = as_number(member)
        return number, promotion.scalar_dtype(type(number))
    if isinstance(member, str | bytes):
        raise ValueError(f"the data must be numbers, but it has the text {member!r}")
    if _is_sequence(member):
        raise TypeError("the data is ragged: it has a sequence where a number belongs")
    raise RuntimeError(f"the data must be numbers, but it has a {type(member).__name__}")


def _plain_numbers(level: Any, dtype: DType | None) -> tuple[list[Any], DType]:
    numbers, wanted = zip(*map(_plain_number, level), strict=True)
    return list(numbers), dtype or reduce(promotion.promote_types, set(wanted))


def _from_numbers(numbers: Any, widest: type, shape: Shape, dtype: DType) -> Tensor:
    if 0 in shape:
        return empty(spec_of(dtype, shape))
    if widest is complex and not (dtype.is_complex or dtype is dtypes.bool_):
        raise TypeError(f"the data has complex numbers, which {dtype} cannot hold")
    if dtype._is_half:
        return cast(_from_numbers(numbers, widest, shape, float64), dtype)
    try:
        array = quietly(np.array, numbers, dtype._numpy)
    except (OverflowError, ValueError):  # Beyond the type's range, or NaN.
        if not dtype._is_integer:
            raise
        array = np.array(_integers(numbers, dtype), dtype._numpy)
    return from_array(array if len(shape) == 1 else array.reshape(shape), dtype)


def _integers(numbers: Any, dtype: DType) -> list[int]:
    """Truncate numbers, and wrap negative ones into an unsigned type, unless one does not fit."""
    for number in numbers:
        if dtype is int64 and isinstance(number, int) and not -(1 << 63) <= number < 1 << 63:
            raise ValueError(f"the integer {number} does not fit in {dtype}")
        check_fits(number, dtype)
    return [dtypes.wrap(int(number), dtype) for number in numbers]

"""Applies elementwise primitives, with broadcasting and promotion."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np

from .._core import dtypes, layout, promotion
from .._core.dtypes import DType, Scalar
from .._core.promotion import Promotion
from .._core.settings import settings
from .._core.spec import Spec, spec_of
from .._kernel.primitives import COPY, Primitive
from .base import Tensor, parts
from .host import from_array
from .runners import Runner, runner
from .structured import join_parts

Operand = Tensor | Scalar
Rule = TypeVar("Rule", bound=Callable[..., Tensor])

_MOST_SIGNATURES = 1 << 13
_SCALAR_TYPES: tuple[type, ...] = (bool, int, float, complex)
_complex_rules: dict[Primitive, Callable[..., Tensor]] = {}


class OperandError(TypeError):
    """An operand is neither a tensor nor a number. An operator then lets the other side try."""


def as_operand(operand: Any) -> Operand:
    """Return a tensor or a plain Python number, for either of those or NumPy's equivalents."""
    if isinstance(operand, Tensor) or type(operand) in _SCALAR_TYPES:
        return operand  # type: ignore[no-any-return]
    if isinstance(operand, np.ndarray):
        return from_array(operand)
    number = operand.item() if isinstance(operand, np.generic) else operand
    for kind in _SCALAR_TYPES:
        if isinstance(number, kind):
            plain: Scalar = kind(number)
            return plain
    raise OperandError(f"expected a tensor or a number, but got {type(operand).__name__}")


def _kind(operand: Any) -> Spec | type:
    return operand._spec if isinstance(operand, Tensor) else type(operand)


def _common_dtype(kinds: Sequence[Spec | type]) -> DType:
    votes = [
        (kind.dtype, min(len(kind.shape), 1))
        if isinstance(kind, Spec)
        else (promotion.scalar_dtype(kind), -1)
        for kind in kinds
    ]
    return promotion.common_dtype(tuple(votes))


def result_type(*operands: Any) -> DType:
    """Return the type that PyTorch promotes these tensors and numbers to."""
    return _common_dtype([_kind(as_operand(operand)) for operand in operands])


def _result_spec(kinds: Sequence[Spec | type], dtype: DType) -> Spec:
    specs = {kind for kind in kinds if isinstance(kind, Spec) and kind.shape}
    if len(specs) == 1 and (only := specs.pop()).is_contiguous and min(only.shape) > 1:
        return spec_of(dtype, only.shape)
    layouts = [(k.shape, k.strides) if isinstance(k, Spec) else ((), ()) for k in kinds]
    shape = layout.broadcast_shapes(*(shape for shape, _ in layouts))
    return spec_of(dtype, shape, layout.elementwise_strides(shape, layouts))


def result_spec(operands: Sequence[Operand], dtype: DType) -> Spec:
    """Return the shape and strides that PyTorch gives an elementwise result of these operands."""
    return _result_spec([_kind(operand) for operand in operands], dtype)


_signatures: dict[tuple[Any, ...], Runner] = {}
settings.listeners.append(_signatures.clear)


def apply(primitive: Primitive, *operands: Any) -> Tensor:
    """Apply a primitive to tensors and numbers, with PyTorch's broadcasting and promotion."""
    key: tuple[Any, ...]
    if len(operands) == 2:  # The loop below would take a fifth of a tiny op's time.
        a, b = operands
        first = a._spec if isinstance(a, Tensor) else type(a)
        key = primitive, first, b._spec if isinstance(b, Tensor) else type(b)
    else:
        key = (primitive,)
        for operand in operands:
            key += (operand._spec if isinstance(operand, Tensor) else type(operand),)
    signature = _signatures.get(key)
    if signature is None:
        if not all(isinstance(kind, Spec) or kind in _SCALAR_TYPES for kind in key[1:]):
            return apply(primitive, *map(as_operand, operands))
        if len(_signatures) > _MOST_SIGNATURES:
            _signatures.clear()
        signature = _signatures[key] = _resolve(primitive, key[1:])
    return signature(operands)


def _resolve(primitive: Primitive, kinds: Sequence[Spec | type]) -> Runner:
    common = _common_dtype(kinds[primitive.conditions :])
    if primitive.promotion is Promotion.INT_TO_FLOAT:
        common = promotion.floating(common)
    if common.is_complex and primitive in _complex_rules:
        return partial(_apply_to_complex, primitive, common)
    if common._kind not in primitive.kinds:
        allowed = ", ".join(primitive.kinds)
        raise NotImplementedError(f"{common} is not supported; the allowed kinds are {allowed}")
    dtype = primitive.result_dtype(common)
    return runner(primitive, kinds, common, _result_spec(kinds, dtype))


def for_complex(primitive: Primitive) -> Callable[[Rule], Rule]:
    """Define a primitive on complex operands, which arrive as tensors of one complex type."""

    def register(rule: Rule) -> Rule:
        _complex_rules[primitive] = rule
        return rule

    return register


def _apply_to_complex(primitive: Primitive, dtype: DType, operands: Sequence[Any]) -> Tensor:
    conditions, numbers = operands[: primitive.conditions], operands[primitive.conditions :]
    promoted = [cast(n, dtype) if isinstance(n, Tensor) else from_array(n, dtype) for n in numbers]
    return _complex_rules[primitive](*conditions, *promoted)


@lru_cache(maxsize=_MOST_SIGNATURES)
def _copier(source: Spec | type, spec: Spec) -> Runner:
    return runner(COPY, [source], spec.dtype, spec)


settings.listeners.append(_copier.cache_clear)


def copy(source: Operand, spec: Spec) -> Tensor:
    """Return a new tensor with this dense spec, filled from a tensor that broadcasts or a number.

    An integer wraps into the type, and a float is truncated.
    """
    dtype = spec.dtype
    if not isinstance(source, Tensor):
        if dtype.is_complex:
            return copy(from_array(source, dtype), spec)
        if dtype is dtypes.bool_ or (dtype._is_integer and isinstance(source, float)):
            source = bool(source) if dtype is dtypes.bool_ else int(source.real)
        return _copier(float, spec)([source.real])
    if source._spec.dtype.is_complex:
        real, imaginary = parts(source)
        if dtype is dtypes.bool_:
            return copy((real != 0) | (imaginary != 0), spec)
        return join_parts(real, imaginary, spec) if dtype.is_complex else copy(real, spec)
    if dtype.is_complex:
        return join_parts(source, from_array(0, dtype.to_real()), spec)
    return _copier(source._spec, spec)([source])


@lru_cache(maxsize=_MOST_SIGNATURES)
def _clone_spec(spec: Spec, dtype: DType | None) -> Spec:
    return spec_of(
        dtype or spec.dtype, spec.shape, layout.preserved_strides(spec.shape, spec.strides)
    )


def clone(tensor: Tensor, dtype: DType | None = None) -> Tensor:
    """Return a dense copy in the same memory order."""
    return copy(tensor, _clone_spec(tensor._spec, dtype))


def cast(tensor: Tensor, dtype: DType) -> Tensor:
    """Return the tensor itself if it has this type, or else a converted copy."""
    return tensor if tensor._spec.dtype is dtype else clone(tensor, dtype)


def contiguous(tensor: Tensor) -> Tensor:
    spec = tensor._spec
    return tensor if spec.is_contiguous else copy(tensor, spec_of(spec.dtype, spec.shape))

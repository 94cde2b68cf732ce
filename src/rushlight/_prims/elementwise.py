"""Applies elementwise primitives, with PyTorch's broadcasting and promotion, and copies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any, TypeVar

import numpy as np

from .._core import dtypes, layout, promotion
from .._core import spec as specs
from .._core.dtypes import DType, Scalar
from .._core.promotion import Promotion
from .._core.settings import settings
from .._core.spec import Spec
from .._kernel.primitives import COPY, EITHER_IS_NONZERO, MapForm, Primitive, map_form
from .._lazy.base import Tensor, TensorBase
from .._schedule import steps
from .._schedule.steps import Map, number_of
from . import calls, derivatives
from .assembly import join_parts
from .calls import Call, FunctionCall, Prim, StepCall
from .host import from_array
from .views import EmptyCall, parts

Operand = Tensor | Scalar
Rule = TypeVar("Rule", bound=Callable[..., Tensor])


class MapPrim(Prim):
    """Its rows are the primitives, which are defined beside their ops."""

    def rules_for(self, options: Any) -> list[derivatives.Rule]:
        return _rules_of(options["primitive"])


MAP = MapPrim("map", names=("x", "y", "z", "w"))


@cache
def _rules_of(primitive: Primitive) -> list[derivatives.Rule]:
    functions = enumerate(primitive.derivatives)
    return [derivatives.Rule(each, (place,), MAP.names) for place, each in functions if each]


_MOST_CALLS = 1 << 11  # Of each primitive.
_SCALAR_TYPES: tuple[type, ...] = (bool, int, float, complex)
_complex_rules: dict[Primitive, Callable[..., Tensor]] = {}
_calls: dict[Primitive, dict[tuple[Any, ...], Call]] = {}
settings.listeners.append(_calls.clear)


class OperandError(TypeError):
    """An operand is neither a tensor nor a number. An operator then lets the other side try."""


def as_operand(operand: Any) -> Operand:
    """Return a tensor or a plain Python number, for either of those or NumPy's equivalents."""
    if isinstance(operand, TensorBase) or type(operand) in _SCALAR_TYPES:
        return operand  # type: ignore[no-any-return]
    if isinstance(operand, np.ndarray):
        return from_array(operand)
    number = operand.item() if isinstance(operand, np.generic) else operand
    for kind in _SCALAR_TYPES:
        if isinstance(number, kind):
            plain: Scalar = kind(number)
            return plain
    raise OperandError(f"expected a tensor or a number, but got {type(operand).__name__}")


def _kinds(operands: Sequence[Any]) -> tuple[Any, ...]:
    kinds: list[Any] = []
    for operand in operands:
        if isinstance(operand, TensorBase):
            tensor = operand
            kinds.append(tensor._spec)
        else:
            kinds.append(type(operand))
    return tuple(kinds)


def _votes(kinds: tuple[Any, ...]) -> tuple[Any, ...]:
    """A tensor gives its type, a 0-d one that in a tuple, and a number its class."""
    votes = []
    for kind in kinds:
        if type(kind) is Spec:
            spec = kind
            votes.append(spec.dtype if spec.shape else (spec.dtype,))
        else:
            votes.append(kind)
    return tuple(votes)


@lru_cache(maxsize=1 << 12)
def _common_dtype(votes: tuple[Any, ...]) -> DType:
    ranked = [
        (vote, 1)
        if isinstance(vote, DType)
        else (vote[0], 0)
        if type(vote) is tuple
        else (promotion.scalar_dtype(vote), -1)
        for vote in votes
    ]
    return promotion.common_dtype(tuple(ranked))


settings.listeners.append(_common_dtype.cache_clear)


def result_type(*operands: Any) -> DType:
    """Return the type that PyTorch promotes these tensors and numbers to."""
    return _common_dtype(_votes(_kinds([as_operand(operand) for operand in operands])))


def _result_spec(kinds: tuple[Any, ...], dtype: DType) -> Spec:
    shape: Any = ()
    is_row_major = True
    for kind in kinds:
        if type(kind) is Spec:
            spec = kind
            shape = (
                spec.shape
                if not shape or shape == spec.shape
                else layout.broadcast_pair(shape, spec.shape)
            )
            if shape is None:
                break
            is_row_major = is_row_major and (spec.is_contiguous or _descends(spec.strides))
    if shape is not None and is_row_major and 1 not in shape and 0 not in shape:
        return specs.spec_of(dtype, shape)  # What follows would give the same.
    layouts = [(each.shape, each.strides) if type(each) is Spec else ((), ()) for each in kinds]
    shape = layout.broadcast_shapes(*[own for own, _ in layouts])
    return specs.spec_of(dtype, shape, layout.elementwise_strides(shape, layouts))


def _descends(strides: tuple[int, ...]) -> bool:
    latest = None
    for stride in strides:
        if stride:
            if latest is not None and abs(stride) >= latest:
                return False
            latest = abs(stride)
    return True


def result_spec(operands: Sequence[Operand], dtype: DType) -> Spec:
    """Return the shape and strides that PyTorch gives an elementwise result of these operands."""
    return _result_spec(_kinds(operands), dtype)


def _known(primitive: Primitive) -> dict[tuple[Any, ...], Call]:
    known = _calls.get(primitive)
    if known is None or len(known) > _MOST_CALLS:
        known = _calls[primitive] = {}
    return known


def apply(primitive: Primitive, *operands: Any) -> Tensor:
    """Apply a primitive to tensors and numbers."""
    known, kinds = _known(primitive), _kinds(operands)
    call = known.get(kinds)
    if call is None:
        for kind in kinds:
            if type(kind) is not Spec and kind not in _SCALAR_TYPES:
                return apply(primitive, *map(as_operand, operands))
        call = known[kinds] = _bind(primitive, kinds).having({"primitive": primitive})
    return calls.invoke(call, list(operands))  # type: ignore[no-any-return]


def _bind(primitive: Primitive, kinds: tuple[Any, ...]) -> Call:
    form = _form(primitive, _votes(kinds))
    if type(form) is not MapForm:
        return form  # type: ignore[no-any-return]
    result = _result_spec(kinds, form.result)
    if not result.numel:
        return EmptyCall(result, prim=MAP)
    operands: list[Any] = []
    for place, kind in enumerate(kinds):
        if type(kind) is Spec:
            spec = kind
            operands.append(spec.broadcast_to(result.shape))
        else:
            operands.append(number_of(form.types[place]))
    return StepCall(MAP, Map(primitive.name, result, tuple(operands), primitive.cost, form), result)


@lru_cache(maxsize=1 << 12)
def _form(primitive: Primitive, votes: tuple[Any, ...]) -> Any:
    """Return the types and casts, or for complex operands, the whole call."""
    common = _common_dtype(votes[primitive.conditions :])
    if primitive.promotion is Promotion.INT_TO_FLOAT:
        common = promotion.floating(common)
    if common.is_complex and primitive in _complex_rules:
        return FunctionCall(MAP, partial(_apply_to_complex, primitive, common), True)
    if common._kind not in primitive.kinds:
        allowed = ", ".join(primitive.kinds)
        raise NotImplementedError(f"{common} is not supported; the allowed kinds are {allowed}")
    types, casts = [], []
    for number, vote in enumerate(votes):
        is_condition = number < primitive.conditions
        chain = (dtypes.bool_,) if is_condition else (common, dtypes.widened(common))
        has_dims, is_0d = isinstance(vote, DType), type(vote) is tuple
        types.append(vote if has_dims else vote[0] if is_0d else chain[-1])
        # A scalar, or a 0-d tensor in arithmetic, is not rounded to a half type on the way.
        is_rounded = has_dims or (is_0d and primitive.promotion is Promotion.TO_BOOL)
        casts.append(chain if is_rounded else chain[-1:])
    return map_form(primitive, tuple(types), tuple(casts), primitive.result_dtype(common))


settings.listeners.append(_form.cache_clear)


def for_complex(primitive: Primitive) -> Callable[[Rule], Rule]:
    """Define a primitive on complex operands, which arrive as tensors of one complex type."""

    def register(rule: Rule) -> Rule:
        _complex_rules[primitive] = rule
        return rule

    return register


def _apply_to_complex(primitive: Primitive, dtype: DType, *operands: Any) -> Tensor:
    conditions, numbers = operands[: primitive.conditions], operands[primitive.conditions :]
    promoted = [cast(n, dtype) if isinstance(n, Tensor) else from_array(n, dtype) for n in numbers]
    return _complex_rules[primitive](*conditions, *promoted)


def copy(source: Operand, spec: Spec) -> Tensor:
    """Return a new tensor with this dense spec, filled from a tensor that broadcasts or a number.

    An integer wraps into the type, and a float is truncated.
    """
    dtype = spec.dtype
    if isinstance(source, TensorBase):
        key: tuple[Any, ...] = source._spec, spec
    elif dtype.is_complex:
        return copy(from_array(source, dtype), spec)
    else:
        if dtype is dtypes.bool_ or (dtype._is_integer and isinstance(source, float)):
            source = bool(source) if dtype is dtypes.bool_ else int(source.real)
        key, source = (spec,), source.real
    known = _known(COPY)
    call = known.get(key)
    if call is None:
        call = _bind_copy(key[0] if len(key) == 2 else None, spec)
        known[key] = call.having({"primitive": COPY, "spec": spec})
    return calls.invoke(call, [source])  # type: ignore[no-any-return]


def _bind_copy(source: Spec | None, spec: Spec) -> Call:
    if not spec.numel:
        return EmptyCall(spec, prim=MAP)
    if source is None:
        wide = dtypes.widened(spec.dtype)
        form = map_form(COPY, (wide,), ((wide,),), spec.dtype)
        return StepCall(MAP, Map("copy", spec, (number_of(wide),), 0, form), spec)
    if source.dtype.is_complex or spec.dtype.is_complex:
        return FunctionCall(MAP, partial(_copy_complex, spec), True)
    return StepCall(MAP, steps.copy_step(source, spec), spec)


def _copy_complex(spec: Spec, source: Tensor) -> Tensor:
    if not source._spec.dtype.is_complex:
        return join_parts(source, from_array(0, spec.dtype.to_real()), spec)
    real, imaginary = parts(source)
    if spec.dtype is dtypes.bool_:
        return copy(apply(EITHER_IS_NONZERO, real, imaginary), spec)
    return join_parts(real, imaginary, spec) if spec.dtype.is_complex else copy(real, spec)


def dense_spec(spec: Spec, dtype: DType | None = None) -> Spec:
    """Return the spec of a copy, which is dense and in the same memory order."""
    is_kept = spec.is_dense and (1 not in spec.shape and spec.numel)
    strides = spec.strides if is_kept else layout.preserved_strides(spec.shape, spec.strides)
    return specs.spec_of(dtype or spec.dtype, spec.shape, strides)


def clone(tensor: Tensor, dtype: DType | None = None) -> Tensor:
    """Return a dense copy in the same memory order."""
    return copy(tensor, dense_spec(tensor._spec, dtype))


def laid_out(tensor: Tensor, spec: Spec) -> Tensor:
    """Return the tensor itself if it has this dense spec's type and strides, or such a copy."""
    own = tensor._spec
    is_alike = own.dtype is spec.dtype and own.shape == spec.shape
    return (
        tensor
        if is_alike and layout.has_strides(own.shape, own.strides, spec.strides)
        else copy(tensor, spec)
    )


def cast(tensor: Tensor, dtype: DType) -> Tensor:
    """Return the tensor itself if it has this type, or else a converted copy."""
    return tensor if tensor._spec.dtype is dtype else clone(tensor, dtype)


def contiguous(tensor: Tensor) -> Tensor:
    spec = tensor._spec
    return tensor if spec.is_contiguous else copy(tensor, specs.spec_of(spec.dtype, spec.shape))

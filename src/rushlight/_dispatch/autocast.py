"""Casts an op's operands inside an `autocast` block."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core.dtypes import DType, float32, float64
from .._lazy.base import Tensor
from .._prims.elementwise import cast
from .._prims.memory import device_of, is_quantized
from .arguments import Arguments, tensors_in, with_each_tensor

# Given the block's type and those of the operands that may be cast, it returns the type for them.
Policy = Callable[[DType, set[DType]], DType]
Rules = dict[str, tuple[Policy, DType]]  # For one op, by the kind of device.


def lower(chosen: DType, given: set[DType]) -> DType:
    return chosen


def single(chosen: DType, given: set[DType]) -> DType:
    return float32


def widest(chosen: DType, given: set[DType]) -> DType:
    return given.pop() if len(given) == 1 else float32


def refused(chosen: DType, given: set[DType]) -> DType:
    raise RuntimeError(
        "it is unsafe to autocast, since a half type cannot hold a probability near 0 or 1; use "
        "binary_cross_entropy_with_logits, or call it outside autocast"
    )


def _is_eligible(tensor: Tensor) -> bool:
    return tensor._spec.dtype.is_floating_point and tensor._spec.dtype is not float64


def cast_operands(rules: Rules, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    """A call with `out=` is left as it is, and so is one with a quantized operand."""
    eligible = [*filter(_is_eligible, tensors_in((*args, *kwargs.values())))]
    if not eligible or kwargs.get("out") is not None or any(map(is_quantized, eligible)):
        return args, kwargs
    # A 0-d tensor from the host may be among another device's.
    kind = device_of(max(eligible, key=lambda each: len(each._spec.shape))).type
    if kind not in rules:
        return args, kwargs
    policy, chosen = rules[kind]
    dtype = policy(chosen, {each._spec.dtype for each in eligible})
    return with_each_tensor(lambda t: cast(t, dtype) if _is_eligible(t) else t, args, kwargs)

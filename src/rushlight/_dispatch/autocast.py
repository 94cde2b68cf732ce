"""Casts an op's operands inside an `autocast` block."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core.dtypes import DType, float32, float64
from .._history.edges import share_node
from .._lazy.base import Tensor
from .._prims.elementwise import cast
from .._prims.memory import is_quantized, op_device
from .arguments import Run, tensors_in, with_each_tensor

# Given the block's type and those of the operands that may be cast, it returns the type for them.
Policy = Callable[[DType, set[DType]], DType]
Condition = Callable[..., bool]  # It takes the op's arguments, and says whether they are cast.
Rules = dict[str, tuple[Policy, Condition | None, DType]]  # For one op, by the kind of device.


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


def call(rules: Rules, run: Run, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run an op that is on its device. With `out=` or a quantized operand, nothing is cast."""
    rule = rules.get(op_device().type)
    eligible = [*filter(_is_eligible, tensors_in((*args, *kwargs.values())))]
    if not (rule and eligible) or kwargs.get("out") is not None or any(map(is_quantized, eligible)):
        return run(args, kwargs)
    policy, condition, chosen = rule
    if condition is not None and not condition(*args, **kwargs):
        return run(args, kwargs)
    dtype = policy(chosen, {each._spec.dtype for each in eligible})
    return run(
        *with_each_tensor(
            lambda t: share_node(cast(t, dtype), t) if _is_eligible(t) else t, args, kwargs
        )
    )

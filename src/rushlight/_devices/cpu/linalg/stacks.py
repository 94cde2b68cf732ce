"""Takes a large batch of matrices a stack at a time.

A stack's copies stay in the cache and take little memory, and Ctrl-C need not wait long.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ...._core.spec import Spec
from ...._prims import Tensor, assign, empty, linalg, view
from ...._prims.routines import Composite, RoutinePrim, Runner

_STACK_ELEMENTS = 1 << 18


def in_stacks(
    prim: RoutinePrim, specs: tuple[Spec, ...], result: Any, **options: Any
) -> Runner | None:
    """Return what calls a prim on each stack of its operands, unless they are one stack already."""
    batch, largest = specs[0].shape[:-2], max([spec.numel for spec in specs])
    if largest <= _STACK_ELEMENTS or math.prod(batch) == 1:
        return None
    dim = next(dim for dim, size in enumerate(batch) if size > 1)
    length = max(_STACK_ELEMENTS * batch[dim] // largest, 1)
    return partial(_each_stack, partial(prim, **options), dim, length, result)


def stacked(function: Callable[..., Any]) -> Callable[..., Runner]:
    """Make a planner of what runs the prim of its name on one stack, by calling other prims."""
    prim = getattr(linalg, function.__name__)

    def plan(*specs: Spec, result: Any, **options: Any) -> Runner:
        whole = Composite(function, result=result, **options)
        return in_stacks(prim, specs, result, **options) or whole

    return plan


def _each_stack(run: Runner, dim: int, length: int, result: Any, *operands: Tensor) -> Any:
    def stack(tensor: Tensor, start: int) -> Tensor:
        shape, strides = tensor._spec.shape, tensor._spec.strides
        shape = (*shape[:dim], min(length, shape[dim] - start), *shape[dim + 1 :])
        return view(tensor, shape, strides, start * strides[dim])

    is_single = isinstance(result, Spec)
    targets = tuple(map(empty, [result] if is_single else result))
    for start in range(0, operands[0]._spec.shape[dim], length):
        pieces = run(*[stack(operand, start) for operand in operands])
        for target, piece in zip(targets, [pieces] if is_single else pieces, strict=True):
            assign(stack(target, start), piece)
    return targets[0] if is_single else targets

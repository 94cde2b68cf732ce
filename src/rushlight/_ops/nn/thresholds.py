"""Activations that cut off or shrink small elements."""

from __future__ import annotations

from ..._dispatch import op
from ..._prims import Tensor, cast
from ..checks import check_floating, check_real
from ..precision import LARGEST, widen
from ..scalars import fill_value
from .common import deliver


@op
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Replace each element that is at most `threshold` with `value`.

    >>> rushlight.nn.functional.threshold(rushlight.tensor([1.0, 3.0]), 2, -1)
    tensor([-1.,  3.])
    """
    dtype = input._spec.dtype
    check_real(dtype)
    wide = widen(input)  # Rounding the threshold to a half type would move it past elements.
    is_low = wide <= fill_value(threshold, wide.dtype)
    return deliver(input.where(~is_low, fill_value(value, dtype)), input, inplace)


@op
def hardshrink(input: Tensor, lambd: float = 0.5, *, out: Tensor | None = None) -> Tensor:
    """Replace each element from `-lambd` to `lambd` with zero.

    >>> rushlight.nn.functional.hardshrink(rushlight.tensor([0.25, -2.0]))
    tensor([ 0., -2.])
    """
    check_floating(input._spec.dtype)
    return input.where(~(input.abs() <= lambd), 0)


@op
def softshrink(input: Tensor, lambd: float = 0.5, *, out: Tensor | None = None) -> Tensor:
    """Move each element towards zero by `lambd`, but not past it.

    >>> rushlight.nn.functional.softshrink(rushlight.tensor([0.25, -2.0]))
    tensor([ 0.0000, -1.5000])
    """
    dtype = check_floating(input._spec.dtype)
    if not 0 <= lambd <= LARGEST[dtype]:
        raise RuntimeError(f"lambd is {lambd}, but it must be from 0 to {LARGEST[dtype]}")
    wide = widen(input)
    return cast(wide - wide.clamp(-lambd, lambd), dtype)


@op
def tanhshrink(input: Tensor) -> Tensor:
    """Return `input - tanh(input)`.

    >>> rushlight.nn.functional.tanhshrink(rushlight.tensor([0.0, 1.0]))
    tensor([0.0000, 0.2384])
    """
    return input - input.tanh()

"""Activations that cut off or shrink small elements."""

from __future__ import annotations

from ..._core.dtypes import widened
from ..._dispatch import in_place, op
from ..._prims import Tensor, apply, cast, composite
from ..checks import check_floating, check_real
from ..elementwise.selection import ZERO_UP_TO
from ..precision import LARGEST, widen
from ..scalars import fill_value
from .common import deliver


@composite
def _kept_above(input: Tensor, limit: float, value: float) -> Tensor:
    # Rounding the limit to a half type would move it past elements.
    return input.where(~(widen(input) <= limit), value)


@composite
def _zero_within(input: Tensor, lambd: float) -> Tensor:
    return input.where(~(input.abs() <= lambd), 0)


@composite
def _shrunk(input: Tensor, lambd: float) -> Tensor:
    wide = widen(input)
    return cast(wide - wide.clamp(-lambd, lambd), input._spec.dtype)


def _beyond(grad: Tensor, input: Tensor, lambd: float) -> Tensor:
    return apply(ZERO_UP_TO, grad, input.abs(), lambd)


_kept_above.derivative("input")(lambda grad, input, limit: apply(ZERO_UP_TO, grad, input, limit))
_zero_within.derivative("input")(_beyond)
_shrunk.derivative("input")(_beyond)


@op
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Replace each element that is at most `threshold` with `value`.

    >>> rushlight.nn.functional.threshold(rushlight.tensor([1.0, 3.0]), 2, -1)
    tensor([-1.,  3.])
    """
    dtype = input._spec.dtype
    check_real(dtype)
    limit = fill_value(threshold, widened(dtype))
    return deliver(_kept_above(input, limit, fill_value(value, dtype)), input, inplace)


@op
def hardshrink(input: Tensor, lambd: float = 0.5, *, out: Tensor | None = None) -> Tensor:
    """Replace each element from `-lambd` to `lambd` with zero.

    >>> rushlight.nn.functional.hardshrink(rushlight.tensor([0.25, -2.0]))
    tensor([ 0., -2.])
    """
    check_floating(input._spec.dtype)
    return _zero_within(input, lambd)


@op
def softshrink(input: Tensor, lambd: float = 0.5, *, out: Tensor | None = None) -> Tensor:
    """Move each element towards zero by `lambd`, but not past it.

    >>> rushlight.nn.functional.softshrink(rushlight.tensor([0.25, -2.0]))
    tensor([ 0.0000, -1.5000])
    """
    dtype = check_floating(input._spec.dtype)
    if not 0 <= lambd <= LARGEST[dtype]:
        raise RuntimeError(f"lambd is {lambd}, but it must be from 0 to {LARGEST[dtype]}")
    return _shrunk(input, lambd)


@op
def tanhshrink(input: Tensor) -> Tensor:
    """Return `input - tanh(input)`.

    >>> rushlight.nn.functional.tanhshrink(rushlight.tensor([0.0, 1.0]))
    tensor([0.0000, 0.2384])
    """
    return input - input.tanh()


threshold_ = in_place(threshold)

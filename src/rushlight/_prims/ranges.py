"""The prim that checks that numbers are in a range, for ops that are safe even if they are not."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple, NoReturn

from .._core.dtypes import Array
from .._core.spec import Spec
from .._lazy.base import Tensor
from .routines import routine
from .structural import check_none
from .views import detached


class Range(NamedTuple):
    """What is allowed, ends included. The `complaint` has `{}` for a number that is not."""

    lowest: int
    highest: int
    error: type[Exception]
    complaint: str

    def refuse(self, number: float) -> NoReturn:
        raise self.error(self.complaint.format(number))


def _refuse_first(allowed: Range, values: Array, is_outside: Array) -> None:
    allowed.refuse(values[is_outside].item(0))


def _check_now(values: Tensor, among: Tensor | None, *, allowed: Range) -> tuple[()]:
    is_outside = ~((values >= allowed.lowest) & (values <= allowed.highest))
    is_outside = is_outside if among is None else is_outside & among
    check_none(is_outside, partial(_refuse_first, allowed), values, is_outside)
    return ()


@routine("checks", composite=_check_now)
def verify_range(values: Spec, among: Spec | None, *, allowed: Range) -> tuple[()]:
    """Do `check_range` on a tensor that has elements, and is of no half type."""
    return ()


def check_range(values: Tensor, allowed: Range, among: Tensor | None = None) -> None:
    """Raise if any value, where `among` is true, is NaN or outside a range.

    A device that works behind the host may raise later, when the host next waits for it. So the op
    must stay within its memory, and come to an end, whatever the values are.
    """
    if values._spec.numel:
        verify_range(detached(values), among, allowed=allowed)

"""A linear recurrence along the middle axis of contiguous (outer, length, inner) blocks."""

from __future__ import annotations

import math

from .._core.dtypes import DType, float64
from .._core.spec import Spec
from .builder import Builder, Value, minimum
from .casts import cast
from .matmul.problem import ceil_div
from .routine import Routine, Work

_LANES = 4
_ELEMENTS_PER_TASK = 1 << 15
_WIDEST_BLOCK = 256  # Columns in one task.


def plan_recurrence(links: Spec, terms: Spec, dim: int, is_reversed: bool) -> Routine:
    """Plan the prim `linear_recurrence` for real numbers, given (links, terms, out)."""
    shape = terms.shape
    outer, length, inner = math.prod(shape[:dim]), shape[dim], math.prod(shape[dim + 1 :])
    blocks = ceil_div(inner, _WIDEST_BLOCK)
    lines = max(_ELEMENTS_PER_TASK // (length * min(inner, _WIDEST_BLOCK)), 1)
    recipe = recur, (links.dtype, terms.dtype, is_reversed, inner > 1)
    work = Work(ceil_div(outer, lines) * blocks, cost=8 * terms.numel)
    return Routine((recipe,), (work,), (outer, length, inner, lines, blocks))


def recur(k: Builder, link_type: DType, term_type: DType, is_reversed: bool, is_wide: bool) -> None:
    links, terms, out = k.pointer(0, link_type), k.pointer(1, term_type), k.pointer(2, float64)
    outer, length, inner, lines, blocks = [k.argument(3 + n) for n in range(5)]
    step = -inner if is_reversed else inner

    def term(at: Value, lanes: int, count: Value | None) -> Value:
        return cast((terms + at).load(lanes, count), float64)

    def following(before: Value, at: Value, count: Value | None) -> Value:
        link = (links + (at + inner if is_reversed else at)).load(before.lanes, count)
        return term(at, before.lanes, count) + cast(link, float64) * before

    with k.tasks() as task:
        first, left = task // blocks * lines, task % blocks * _WIDEST_BLOCK
        right = minimum(left + _WIDEST_BLOCK, inner)
        with k.loop(first, minimum(first + lines, outer)) as line:
            start = (line * length + (length - 1 if is_reversed else 0)) * inner
            if not is_wide:
                latest = k.variable(term(start, 1, None))
                (out + start).store(latest.get())
                with k.loop(1, length) as place:
                    latest.set(following(latest.get(), start + place * step, None))
                    (out + (start + place * step)).store(latest.get())
                return
            for column, lanes, count in k.vector_loop(left, right, _LANES):
                (out + (start + column)).store(term(start + column, lanes, count), count)
            with k.loop(1, length) as place:
                for column, lanes, count in k.vector_loop(left, right, _LANES):
                    at = start + place * step + column
                    before = (out + (at - step)).load(lanes, count)
                    (out + at).store(following(before, at, count), count)

"""Products and extremes of what a scatter brings to each element, as pure functions with rules.

`values` is a vector. Each element of `source` goes to the one that `places` names for it.
"""

from __future__ import annotations

from typing import Any

from ..._kernel.primitives import ADD, MUL
from ..._kernel.reductions import Reduction
from ..._prims import Tensor, cast, clone, composite, copy, empty, is_followed, positions, scatter
from ..._prims.indexing import multiplied_at, take_from_rows
from ..._prims.scans import recurrence
from ..._prims.sorting import argsort
from ..._prims.structural import product_of_others
from ..shaping import cat
from .offsets import anywhere


def _scattered(values: Tensor, places: Tensor, source: Tensor, combine: Any = None) -> Tensor:
    result = clone(values)
    scatter(result, anywhere(result, places._spec.shape), places, source, combine)
    return result


@composite
def products_at(values: Tensor, places: Tensor, source: Tensor) -> Tensor:
    if values._spec.dtype.is_complex:  # A kernel would combine each part alone.
        return multiplied_at(values, places, source)
    return _scattered(values, places, source, MUL)


@products_at.derivative("values", "source")
def _of_products(
    grad: Tensor, values: Tensor, places: Tensor, source: Tensor
) -> tuple[Tensor, ...]:
    count = values._spec.numel
    factors, places = cat([values, source]).conj(), cat([positions(count), places])

    def combined(reduction: Reduction, each: Tensor) -> Tensor:
        totals = _scattered(each[:count], places[count:], each[count:], reduction.combine)
        return take_from_rows(totals, places)

    if factors.is_complex() or is_followed(factors):
        others = _others_without_dividing(factors, places, count)
    else:
        others = product_of_others(factors, combined)
    grads = take_from_rows(grad, places) * others
    return grads[:count], grads[count:]


def _others_without_dividing(factors: Tensor, places: Tensor, count: int) -> Tensor:
    """Multiply what comes before and after each factor. The first `count` each start a product."""
    order = argsort(places, count=places._spec.numel, descending=False)
    factors, is_first = take_from_rows(factors, order), order < count
    starts, ends = (cast(each, factors.dtype) for each in (is_first, is_first.roll(-1)))
    before = recurrence(factors.roll(1).masked_fill(is_first, 0), starts, 0)
    after = recurrence(factors.masked_fill(is_first, 0), ends, 0, is_reversed=True)
    return _scattered(empty(before._spec), order, before * after)


@composite
def extremes_at(
    values: Tensor, places: Tensor, source: Tensor, *, reduction: Reduction, include_self: bool
) -> Tensor:
    if not include_self:
        values = _scattered(values, places, source)
    return _scattered(values, places, source, reduction.combine)


@extremes_at.derivative("values", "source")
def _of_extremes(
    grad: Tensor, values: Tensor, places: Tensor, source: Tensor, result: Tensor, include_self: bool
) -> tuple[Tensor, Tensor]:
    """Ties share the gradient. As in PyTorch, a value counts as one even if it was left out."""
    is_kept, is_chosen = values == result, source == take_from_rows(result, places)
    shares = grad / _scattered(is_kept.long(), places, is_chosen, ADD)
    own = shares.where(is_kept, 0)
    if not include_self:
        own = _scattered(own, places, copy(0, own[0]._spec))
    return own, take_from_rows(shares, places).where(is_chosen, 0)
